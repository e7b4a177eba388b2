"""What tells one model from another: its settings, its recipes and its parts."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tfgraphrec.data import Data
from tfgraphrec.graph.model_graph import ModelGraph
from tfgraphrec.graph.schema import SIDES
from tfgraphrec.graph.vocabulary import Vocabulary
from tfgraphrec.layers.basics import seeds
from tfgraphrec.parts.assembly import Assembly, shared_parts
from tfgraphrec.parts.part import GraphPart, Part, Seeds
from tfgraphrec.parts.prior import Predicts, Prior, usual_prior
from tfgraphrec.recipes import needs
from tfgraphrec.recipes.settings import Settings, checked
from tfgraphrec.recipes.shared import list_recipe

# From the data to the settings that differ from the defaults of the model's `Settings`.
Recipe = Callable[[Data], dict[str, Any]]


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelSpec:
    """A model, as `Recommender` builds it.

    Attributes:
        parts: Builds the model's own parts from its graph and settings. The first is what
            `predict` asks, if it is a `GraphPart`.
        needs: The row of `recipes.needs` that says what data it needs and reads.
        predicts: What a pair's score is, or a function from the data to that.
        space: The settings that `gr.tune` searches, and by what factor each may differ from the
            recipe's value, up or down.
    """

    parts: Callable[[ModelGraph, Any, Seeds], Sequence[Part]]
    needs: str = "LightGCN"
    predicts: Predicts | Callable[[Data], Predicts] = "affinity"
    default: Recipe = lambda data: {}
    paper: Recipe | None = None
    prior: Callable[[ModelGraph, Any, Predicts], Prior] = usual_prior
    space: Mapping[str, float] = dataclasses.field(default_factory=dict)

    def settings(
        self, kind: type[Settings], data: Data, given: Mapping[str, Any], name: str
    ) -> Any:
        """The recipe's settings for `data`, with those that the caller has `given`."""
        given = {key: x for key, x in given.items() if key != "horizon" or x is not None}
        recipe = self.paper if given.get("recipe") == "paper" else self.default
        if recipe is None:
            raise TypeError(f"{name} has no paper recipe.")
        checked(kind, given, name)  # A misspelt setting must not wait for the recipe.
        if given.keys() < {field.name for field in dataclasses.fields(kind)}:
            horizon = given.get("horizon", "any" if recipe is self.paper else None)
            given = list_recipe(data, horizon) | recipe(data) | given
        return checked(kind, given, name)

    def graph(self, data: Data, settings: Any, vocabularies: dict | None = None) -> ModelGraph:
        reads = needs.READS[self.needs]

        def vocabulary(side: str) -> Vocabulary:
            read = settings.use_features and f"{side}s" in reads
            return Vocabulary.learn(data.features(side) if read else {}, settings.plain_features)

        return ModelGraph(
            data,
            vocabularies or {side: vocabulary(side) for side in SIDES},
            social="social" in reads and settings.social,
            positives_only=self._predicts(data) == "affinity",
            timed=getattr(settings, "use_time", False),
            dislike_below=-math.inf if settings.dislike_below is None else settings.dislike_below,
        )

    def assemble(self, graph: ModelGraph, settings: Settings) -> Assembly:
        seed_of, predicts = seeds(settings.seed), self._predicts(graph.data)
        parts = list(self.parts(graph, settings, seed_of))
        networks = [part for part in parts if isinstance(part, GraphPart)]
        if networks:
            parts += shared_parts(networks, graph, settings, seed_of)
        assembly = Assembly(
            parts,
            predicts,
            lambda graph: self.prior(graph, settings, predicts),
            learns_blend=settings.blend and bool(networks),
            seed=next(seed_of),
        )
        assembly.build(graph)
        return assembly

    def _predicts(self, data: Data) -> Predicts:
        return self.predicts if isinstance(self.predicts, str) else self.predicts(data)
