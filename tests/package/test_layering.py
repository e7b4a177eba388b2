import ast

import pytest

import tfgraphrec as gr

# Each may import those before it, and the small modules at the top of the package.
LAYERS = ["files", "data", "recipes", "graph", "layers", "metrics", "storage", "parts"]
LAYERS += ["training", "serving", "evaluation", "models", "reports", "cli"]
SHARED = {"_keras", "_version", "errors", "memory", "options"}


def imported_parts(path):
    """The parts of tfgraphrec that a file imports, in functions too; "" is the whole package."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import, which this test cannot follow"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for package, part, *_ in (f"{name}.".split(".") for name in names):
            if package == "tfgraphrec":
                yield part


@pytest.mark.parametrize("layer", [*sorted(SHARED), *LAYERS])
def test_a_package_imports_only_those_before_it(repository, layer):
    root = repository / "tfgraphrec"
    files = [*root.glob(f"{layer}/**/*.py"), *root.glob(f"{layer}.py")]
    allowed = SHARED | set(LAYERS[: LAYERS.index(layer) + 1] if layer in LAYERS else [])
    if layer == "cli":
        allowed.add("")

    assert files
    assert [
        (x.name, part) for x in files for part in imported_parts(x) if part not in allowed
    ] == []


def test_every_part_has_a_place_in_the_order(repository):
    parts = {path.stem for path in (repository / "tfgraphrec").glob("[!.]*")}
    assert {x for x in parts if not x.startswith("__")} - {"py"} == {*LAYERS, *SHARED}


def test_every_public_name_loads():
    assert [name for name in gr.__all__ if not hasattr(gr, name)] == []
