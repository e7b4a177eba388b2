"""Writes a tiny save of each model in the present format, with the scores that it gives.

    python -m tests.serving.make_format_fixture

Run it once for each new format. The saves of a released format never change: they stand for the
files that users have.
"""

import dataclasses
import json
import shutil
from pathlib import Path

import pandas as pd

import tfgraphrec as gr
from tests.cases import MODELS
from tfgraphrec.data.sample import sample_shop
from tfgraphrec.storage.archive import FORMAT

FIXTURES = Path(__file__).parent / "formats"
PAIRS = {
    "user": ["u000", "u003", "u007", "u011", "nobody", "u005"],
    "item": ["sku-001", "sku-004", "sku-009", "sku-000", "sku-002", "nothing"],
}


def write_fixture(name, folder):
    shop, kind = sample_shop(users=12, items=10), getattr(gr, name)
    data = shop.data(positive=4) if name == "GMCF" else shop.data()
    fields = dataclasses.fields(kind.Settings)
    widths = [x.name for x in fields if x.name.endswith("width") and isinstance(x.default, int)]
    model = kind(data, **dict.fromkeys(widths, 4))
    model.fit(data, epochs=3, verbose=0)
    shutil.rmtree(folder, ignore_errors=True)
    model.save(folder)
    expected = {
        "data": data.summary(),
        "scores": model.predict(pd.DataFrame(PAIRS)).tolist(),
        "embedding": model.embeddings("item").iloc[0].tolist(),
    }
    (folder / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")


if __name__ == "__main__":
    for name in MODELS:
        write_fixture(name, FIXTURES / str(FORMAT) / name)
