"""Plays a Colab kernel: one process loads packages, runs the install cell, trains and plots.

Usage: python colab_kernel.py REPOSITORY, where .ci/colab.txt is installed and tfgraphrec is not.
"""

import importlib.metadata
import json
import pkgutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

# Colab has these loaded before the first cell runs.
import matplotlib.pyplot  # noqa: F401
import pandas as pd
import requests


def installed() -> set[tuple[str, str]]:
    return {(package.name, package.version) for package in importlib.metadata.distributions()}


def run_install_cell(repository: Path) -> None:
    cells = json.loads((repository / "colab" / "quick_start.ipynb").read_bytes())["cells"]
    source = next("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    exec(source.replace('REPOSITORY = ""', f"REPOSITORY = {str(repository)!r}"), {})


def train_and_plot(folder: Path) -> bytes:
    import tfgraphrec as gr

    # The cell leaves out TF-GNN's own requirements, so no module of ours may need them.
    for module in pkgutil.walk_packages(gr.__path__, "tfgraphrec."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)

    # As a spreadsheet saves it, so that the encoding has to be found.
    rows = gr.datasets.load("sample").data.interactions[["user", "item"]].head(2000)
    rows = pd.concat([rows, rows.head(20).assign(item="Crème brûlée à l'érable")])
    rows.to_csv(folder / "log.csv", index=False, encoding="cp1252")
    data = gr.Data(folder / "log.csv")
    assert set(data.interactions["item"]) == set(rows["item"])
    history = gr.LightGCN(data).fit(epochs=2, verbose=0)
    return gr.plots.training(history)._repr_png_()


def main() -> None:
    warnings.simplefilter("error", requests.RequestsDependencyWarning)
    before = installed()
    run_install_cell(Path(sys.argv[1]))
    assert before <= installed(), f"The cell replaced {before - installed()}."
    print("The cell added:", *sorted(f"{name}=={x}" for name, x in installed() - before))
    subprocess.run([sys.executable, "-W", "error", "-c", "import requests"], check=True)
    with tempfile.TemporaryDirectory() as folder:
        assert train_and_plot(Path(folder)).startswith(b"\x89PNG")
    print("Trained and plotted in the same process.")


if __name__ == "__main__":
    main()
