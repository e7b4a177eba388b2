import pytest

import tfgraphrec as gr
from tests.cases import shop
from tfgraphrec.cli.choosing import baselines_for, choose, obstacle
from tfgraphrec.cli.commands import BASELINES, MODELS

NOTHING = {"users": None, "items": None, "social": None}


def clicks(lowest=4, **tables):
    ratings = shop().ratings
    return gr.Data(ratings.assign(click=ratings["rating"] >= lowest), label="click", **tables)


SHAPES = {
    "everything": (lambda: shop().data(), "GraphRec", ["Biases", "Popular"]),
    "ratings": (lambda: shop().data(**NOTHING), "GCMC", ["Biases", "Popular"]),
    "threshold": (lambda: shop().data(social=None, positive=4), "GCMC", ["Biases", "Popular"]),
    "all liked": (lambda: shop().data(social=None, positive=1), "GCMC", ["Biases", "Popular"]),
    "clicks": (lambda: clicks(items=shop().items), "GMCF", ["Biases", "Popular"]),
    "bare clicks": (clicks, "LightGCN", ["Popular"]),
    "no misses": (lambda: clicks(1, users=shop().users), "LightGCN", ["Popular"]),
    "content": (lambda: shop().data(rating=None), "TransGRec", ["ContentProfile", "Popular"]),
    "attributes": (lambda: shop().data(rating=None, items=None), "GMCF", ["Popular"]),
    "purchases": (lambda: shop().data(rating=None, **NOTHING), "LightGCN", ["Popular"]),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_choice_follows_the_data(shape):
    make, model, baselines = SHAPES[shape]
    data = make()
    assert choose(data).model == model
    assert baselines_for([model], data) == baselines


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", [*MODELS, *BASELINES])
def test_a_model_is_said_to_suit_just_the_data_that_it_accepts(name, shape, monkeypatch):
    """`inspect` cannot ask the models, which import TensorFlow. This keeps the two in step."""

    class Accepted(Exception):
        pass

    def stop(*_):
        raise Accepted

    kind, data = getattr(gr, name), SHAPES[shape][0]()
    # Learning the vocabularies is the first step after the checks.
    monkeypatch.setattr("tfgraphrec.models.network.GraphNetwork._vocabulary", stop)
    with pytest.raises(gr.DataError if obstacle(name, data) else Accepted):
        kind(data)


def test_tables_that_go_unread_are_named():
    assert "not read the user features or the follow graph" in choose(SHAPES["content"][0]()).reason
    assert "not read" not in choose(shop().data()).reason


def test_inspect_shows_what_was_read_and_what_each_model_lacks(cli, files):
    arguments = ["inspect", files / "ratings.csv", "--rating", "rating"]
    arguments += ["--items", files / "items.csv", "--feature", "price=ignore"]
    text, facts = cli(*arguments).out, cli(*arguments, "--json").json
    assert f"{len(shop().ratings):,} ratings" in text
    assert "GraphRec   no  needs a follow graph (--social)" in text
    assert facts["data"]["item_features"]["price"] == {"kind": "ignore"}
    suited = [name for name, model in facts["models"].items() if model["suits"]]
    assert (suited, facts["model"]) == (["GCMC", "TransGRec", "LightGCN"], "GCMC")
