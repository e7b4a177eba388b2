"""Makes a SavedModel's graph small enough to keep in git, without changing what it computes.

Most of a traced graph is node names, shape annotations, and nodes that are repeated or unused,
which a runtime drops as it loads. Errors from a shrunk graph name no layer, so `model.export` does
not do this.
"""

from pathlib import Path

import numpy as np
from tensorflow.core.framework.function_pb2 import FunctionDef
from tensorflow.core.framework.node_def_pb2 import NodeDef
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel


def shrink(folder: Path) -> None:
    path = folder / "saved_model.pb"
    model = SavedModel.FromString(path.read_bytes())
    (graph,) = model.meta_graphs
    pure = {op.name for op in graph.meta_info_def.stripped_op_list.op if not op.is_stateful}
    for function in graph.graph_def.library.function:
        _shrink_function(function, pure)
    _drop_uncalled(graph.graph_def.library.function, model)
    path.write_bytes(model.SerializeToString(deterministic=True))
    # It is optional, and describes the graph as it was.
    (folder / "fingerprint.pb").unlink(missing_ok=True)


def _shrink_function(function: FunctionDef, pure: set[str]) -> None:
    """Rebuilds the body from the nodes that are needed, with each distinct one once."""
    old = {node.name: node for node in function.node_def}
    names: dict[str, str] = {}
    new: dict[bytes | str, NodeDef] = {}

    def copied(name: str) -> str:
        if name not in names:
            node = old[name]
            attr = dict(node.attr)
            # A loader infers shapes again, but not those that come out of a function or a table.
            if node.op in pure and not any(value.HasField("func") for value in attr.values()):
                attr.pop("_output_shapes", None)
            inputs = [rewritten(reference) for reference in node.input]
            copy = NodeDef(op=node.op, input=inputs, device=node.device, attr=attr)
            key = copy.SerializeToString(deterministic=True) if node.op in pure else name
            copy.name = np.base_repr(len(new), 36)  # In capitals, unlike any argument.
            names[name] = new.setdefault(key, copy).name
        return names[name]

    def rewritten(reference: str) -> str:
        """A reference is "node:output:0", "^node" for a control edge, or an argument's name."""
        if reference.startswith("^"):
            return "^" + copied(reference[1:]) if reference[1:] in old else reference
        name, colon, output = reference.partition(":")
        return f"{copied(name)}:{output}" if colon else reference

    # Inputs mostly come before their users, so in this order the recursion stays shallow.
    needed = _needed(function, pure)
    for name in old:
        if name in needed:
            copied(name)
    function.ret.update({key: rewritten(reference) for key, reference in function.ret.items()})
    function.control_ret.update({key: names[name] for key, name in function.control_ret.items()})
    del function.node_def[:]
    function.node_def.extend(new.values())


def _needed(function: FunctionDef, pure: set[str]) -> set[str]:
    """The nodes that have side effects, or that lead to one or to a result."""
    inputs = {node.name: node.input for node in function.node_def}
    references = [*function.ret.values(), *function.control_ret.values()]
    references += [node.name for node in function.node_def if node.op not in pure]
    needed = set()
    while references:
        name = references.pop().removeprefix("^").partition(":")[0]
        if name not in needed:
            needed.add(name)
            references += inputs.get(name, ())
    return needed


def _drop_uncalled(functions: list[FunctionDef], model: SavedModel) -> None:
    """Removes the branches of the conditionals that were dropped: only they bear their name."""
    contents = model.SerializeToString()
    for place in reversed(range(len(functions))):
        if contents.count(functions[place].signature.name.encode()) == 1:
            del functions[place]
