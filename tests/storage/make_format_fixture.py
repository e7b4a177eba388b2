"""Writes tiny saves in the present format, each with the answers that it gives.

    python -m tests.storage.make_format_fixture

Run it once for each new format. The saves of a released format never change: they stand for the
files that users have.
"""

import json
import shutil
from pathlib import Path

import tfgraphrec as gr
from tests.cases import MODELS
from tests.storage.answers import all_answers
from tfgraphrec.data.sample import sample_shop
from tfgraphrec.storage.archive import FORMAT

FIXTURES = Path(__file__).parent / "formats"
BASELINES = ["Popular", "Biases", "ContentProfile", "Trending", "BuyAgain", "ItemKNN"]
NARROW = {name: {"width": 4} for name in MODELS}
NARROW["GCMC"] |= {"hidden_width": 10}
NARROW["GMCF"] |= {"hidden_width": 4}
NARROW["GraphRec"] |= {"attention_width": 4}
NARROW_PARTS = {"retrieval_width": 4, "spectral_width": 4}
NARROW_RATINGS = NARROW_PARTS | {"taste_width": 4, "factor_width": 4, "neighbour_width": 4}
PARTS = {"GCMC": NARROW_RATINGS, "GraphRec": NARROW_RATINGS, "GMCF": NARROW_PARTS}


def untrained(name, paper=False):
    data = sample_shop(users=24, items=20).data(positive=4 if name == "GMCF" else None)
    kind, settings = getattr(gr, name), NARROW.get(name, {})
    return kind.paper(data, **settings) if paper else kind(data, **settings | PARTS.get(name, {}))


def write_answers(model, folder):
    lines = (f'  "{name}": {json.dumps(x)}' for name, x in all_answers(model).items())
    (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def write_fixture(model, folder):
    model.fit(epochs=3, verbose=0)
    shutil.rmtree(folder, ignore_errors=True)
    model.save(folder)
    write_answers(model, folder)


if __name__ == "__main__":
    for name in [*MODELS, *BASELINES]:
        write_fixture(untrained(name), FIXTURES / str(FORMAT) / name)
    for name in MODELS:
        write_fixture(untrained(name, paper=True), FIXTURES / str(FORMAT) / f"{name}.paper")
