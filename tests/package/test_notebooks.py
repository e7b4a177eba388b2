import importlib.metadata
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pytest
from matplotlib.figure import Figure

from tests.package.examples import run_cell, shorten_fits

NOTEBOOKS = sorted(Path(__file__).parents[2].glob("colab/*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def code_cells(path):
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


@each_notebook
def test_a_notebook_is_valid_has_no_outputs_and_starts_with_the_install_cell(path):
    nbformat.validate(nbformat.read(path, 4))
    cells = code_cells(path)
    assert not any(cell.outputs or cell.execution_count for cell in cells)
    assert cells[0].source == code_cells(NOTEBOOKS[0])[0].source


@each_notebook
def test_a_notebook_runs_on_the_sample(path, tmp_path, monkeypatch):
    """The cells are plain Python, so they need no kernel, which would import TensorFlow anew."""
    monkeypatch.chdir(tmp_path)
    shorten_fits(monkeypatch)
    namespace = {"__name__": "__main__"}
    shown = [
        run_cell(cell.source, f"{path.name}:{cell.id}", namespace) for cell in code_cells(path)
    ]
    assert "pip" not in namespace
    pictures = [value._repr_png_() for value in shown if isinstance(value, Figure)]
    assert pictures or any(tmp_path.glob("serving/*/2/saved_model.pb"))


@pytest.fixture
def install(monkeypatch):
    """Runs the install cell as in a Colab that has a bare clone, and returns pip's arguments."""
    versions = {"tensorflow": "2.20.0", "numpy": "2.1.3", "scipy": "1.16.3"}
    packages = [SimpleNamespace(name=name, version=x) for name, x in versions.items()]

    def run(repository):
        source = code_cells(NOTEBOOKS[0])[0].source.replace('= ""', f"= {repository!r}", 1)
        namespace = {}
        with monkeypatch.context() as patch:
            patch.setattr(importlib.util, "find_spec", lambda _: SimpleNamespace(origin=None))
            patch.setattr(importlib.metadata, "distributions", lambda: packages)
            patch.setattr(subprocess, "run", lambda x, **_: subprocess.CompletedProcess(x, 0))
            patch.setattr(sys, "modules", dict(sys.modules))
            run_cell(source, "install", namespace)
        return namespace["pip"].args[5:]

    return run


@pytest.mark.parametrize(
    ("repository", "requirement"),
    [
        ("https://example.org/tfgraphrec", "git+https://example.org/tfgraphrec"),
        ("git+file:///copy", "git+file:///copy"),
        ("/content/copy", "/content/copy"),
        # As a bare name, pip would look for it on PyPI.
        ("tfgraphrec", str(Path("tfgraphrec").resolve())),
    ],
)
def test_the_install_cell_keeps_tensorflow_and_matches_keras_to_it(
    install, repository, requirement
):
    pins = ["tensorflow==2.20.0", "numpy==2.1.3", "tf-keras==2.20.*"]
    assert install(repository) == [requirement, *pins]


def test_the_install_cell_asks_for_its_field(install):
    with pytest.raises(ValueError, match="REPOSITORY"):
        install("")
