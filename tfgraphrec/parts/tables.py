"""Embedding tables in the sizes that a graph asks for."""

from collections.abc import Iterable
from typing import Any

import tf_keras as keras

from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.schema import ATTRIBUTE, HAS, ITEM
from tfgraphrec.layers.basics import AttributeSum, NodeTable
from tfgraphrec.memory import check_memory


def node_table(graph: ModelGraph, nodes: str, width: int, seed: int, **options: Any) -> NodeTable:
    """A table for the node set `nodes`, named "<nodes>_table"."""
    size = int(graph.without_edges.node_sets[nodes].total_size)
    # Making a table holds it twice.
    check_memory(8 * size * width, f"A table of {size:,} by {width:,}", "Use narrower widths.")
    return NodeTable(nodes, size, width, seed=seed, name=f"{nodes}_table", **options)


def attribute_sum(
    graph: ModelGraph, side: str, width: int, seed: int, **options: Any
) -> AttributeSum:
    size, options = graph.vocabularies[side].size, {"name": f"{side}_attributes"} | options
    return AttributeSum(HAS[side], ATTRIBUTE[side], size, width, seed=seed, **options)


def tables_in(parts: Iterable[keras.layers.Layer]) -> list[NodeTable]:
    layers = {id(x): x for part in parts for x in part._flatten_layers()}
    return [layer for layer in layers.values() if isinstance(layer, NodeTable)]


def item_tables(parts: Iterable[keras.layers.Layer]) -> list[NodeTable]:
    return [table for table in tables_in(parts) if table.node_set_name == ITEM]
