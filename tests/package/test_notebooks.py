import importlib.util
import subprocess
import tempfile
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
@pytest.mark.slow
def test_a_notebook_runs_on_the_sample(path, tmp_path, monkeypatch):
    """The cells are plain Python, so they need no kernel, which would import TensorFlow anew."""
    monkeypatch.chdir(tmp_path)
    shorten_fits(monkeypatch)
    namespace = {"__name__": "__main__"}
    shown = [
        run_cell(cell.source, f"{path.name}:{cell.id}", namespace) for cell in code_cells(path)
    ]
    pictures = [value._repr_png_() for value in shown if isinstance(value, Figure)]
    assert pictures or any(tmp_path.glob("serving/*/2/saved_model.pb"))


@pytest.fixture
def install(monkeypatch, tmp_path):
    """Runs the install cell beside a bare clone, with a pip that fails and names its last argument.

    `.ci/platforms colab` runs it with the real pip.
    """

    def failing_pip(command, **_):
        return subprocess.CompletedProcess(command, 1, stderr=command[-1])

    def run(repository):
        source = code_cells(NOTEBOOKS[0])[0].source.replace('= ""', f"= {repository!r}", 1)
        with monkeypatch.context() as patch:
            patch.setattr(importlib.util, "find_spec", lambda _: SimpleNamespace(origin=None))
            patch.setattr(tempfile, "tempdir", str(tmp_path))
            patch.setattr(subprocess, "run", failing_pip)
            run_cell(source, "install", {})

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
def test_the_install_cell_asks_pip_for_the_repository_and_shows_its_error(
    install, repository, requirement
):
    with pytest.raises(RuntimeError) as error:
        install(repository)
    assert str(error.value) == requirement


def test_the_install_cell_asks_for_its_field(install):
    with pytest.raises(ValueError, match="REPOSITORY"):
        install("")
