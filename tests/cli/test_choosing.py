import pytest

import tfgraphrec as gr
from tests.cases import shop
from tfgraphrec.cli import arguments
from tfgraphrec.cli.choosing import baselines_for, choose
from tfgraphrec.recipes import needs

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
    assert [
        x for x in baselines_for([model], data) if x not in ("Trending", "ItemKNN")
    ] == baselines


def test_a_timed_log_has_more_baselines_to_beat():
    rivals = ["Popular", "Trending", "ItemKNN"]
    assert baselines_for(["LightGCN"], shop().log()) == rivals
    assert baselines_for(["LightGCN"], shop().log(), repeats=True) == [*rivals, "BuyAgain"]


def test_the_command_line_knows_every_model():
    assert (arguments.MODELS, arguments.BASELINES) == (needs.MODELS, needs.BASELINES)


def test_tables_that_go_unread_are_named():
    assert "not read the user features or the follow graph" in choose(SHAPES["content"][0]()).reason
    assert "not read" not in choose(shop().data()).reason


def test_inspect_shows_what_was_read_and_what_each_model_lacks(cli, files):
    arguments = ["inspect", files / "ratings.csv", "--rating", "rating"]
    arguments += ["--items", files / "items.csv", "--feature", "price=ignore"]
    text, facts = cli(*arguments).out, cli(*arguments, "--json").json
    assert f"{len(shop().ratings):,} ratings" in text
    assert "time (looks like --time)" in text
    assert facts["preview"]["first_rows"][0]["user"] == shop().ratings["user"][0]
    assert "GraphRec   no  needs a follow graph (--social)" in text
    assert facts["data"]["item_features"]["price"] == {"kind": "ignore"}
    suited = [name for name, model in facts["models"].items() if model["suits"]]
    assert (suited, facts["model"]) == (["GCMC", "TransGRec", "LightGCN"], "GCMC")
