"""Trains the five models and exports them, ready for the configuration in this folder.

python -m savedmodels.build                        the small exports here, on the sample shop
python -m savedmodels.build --public --out FOLDER  full ones, on the public data sets
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import tensorflow as tf

import tfgraphrec as gr
from savedmodels.shrinking import shrink
from tfgraphrec.data.sample import sample_shop
from tfgraphrec.models import Recommender
from tfgraphrec.recipes.horizon import split_latest

ZOO = Path(__file__).resolve().parent
MOST_BYTES = 2**20
PUBLIC_DATA = {
    "GCMC": "ml-100k",
    "GraphRec": "ciao",
    "GMCF": "gmcf-ml-1m",
    "TransGRec": "citeulike-t",
    "LightGCN": "hetrec2011-lastfm-2k",
}
CONFIGURATION = ["models.config", "batching.config", "compose.yaml"]


def trained(name: str, data: gr.Data, **settings: int) -> Recommender:
    """A model with all of `data` in its graph, and held-out metrics for its card."""
    past, future = split_latest(data)
    model = getattr(gr, name)(past, **settings)
    model.fit()
    model.evaluate(future)
    model.update(future)
    model.fit(future)
    return model


def build_on_sample(name: str, base: Path) -> Path:
    """Replaces version 1, so that the repository holds one small export of each model."""
    shop = sample_shop(users=100, items=80)
    data = shop.data(positive=4) if name == "GMCF" else shop.data()
    model = trained(name, data, width=16, sequence_width=8)  # So small a shop needs no more.
    with tempfile.TemporaryDirectory() as scratch:
        model.export(scratch, k=10)
        export = Path(scratch, "1")
        shrink(export)
        tf.saved_model.load(str(export))  # It raises if shrinking has broken the graph.
        if (size := largest_file(export)) >= MOST_BYTES:
            raise SystemExit(f"{name} has a file of {size:,} bytes; the limit is {MOST_BYTES:,}.")
        shutil.rmtree(base / "1", ignore_errors=True)
        return shutil.copytree(export, base / "1")


def build_on_public_data(name: str, base: Path) -> Path:
    version = trained(name, gr.datasets.load(PUBLIC_DATA[name]).data).export(base)
    assert version is not None, "a lone process is its own chief"
    return version


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def largest_file(folder: Path) -> int:
    return max(path.stat().st_size for path in folder.rglob("*"))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--public", action="store_true", help="train on the public data sets")
    parser.add_argument("--out", type=Path, default=ZOO, help="where to write; by default here")
    parser.add_argument("--models", nargs="+", choices=PUBLIC_DATA, default=list(PUBLIC_DATA))
    options = parser.parse_args(arguments)
    out = options.out.expanduser().resolve()
    if options.public and out.is_relative_to(ZOO.parent):
        parser.error("--public needs --out outside the repository: exports hold their data.")

    build = build_on_public_data if options.public else build_on_sample
    for name in options.models:
        version = build(name, out / name.lower())
        print(f"{version}: {size_of(version):,} bytes")
    for file in CONFIGURATION:
        if not (out / file).exists():
            shutil.copy(ZOO / file, out)


if __name__ == "__main__":
    main()
