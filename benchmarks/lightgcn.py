"""LightGCN beside tuned ALS, and lists for visitors from their history."""

import argparse
from typing import Any

import numpy as np
import pandas as pd

import tfgraphrec as gr
from benchmarks.common import chosen, fit, main, peer, pick, show

AT_20 = ("recall@20", "ndcg@20")


def splits(name: str) -> tuple[gr.Data, ...]:
    """The published split, or else a random 80/20. Every row is a positive."""
    data = gr.datasets.load(name)
    return (data.train, data.test) if data.test else data.data.split(fractions=(0.8, 0.2))


def accuracy(options: argparse.Namespace) -> None:
    for name in chosen(options, ["ml-1m", "gowalla"]):
        train, test = splits(name)
        for kind in (gr.LightGCN, gr.Popular):
            runs = []
            for seed in range(options.seeds if kind is gr.LightGCN else 1):
                model = kind(train, seed=seed, horizon="any", dislike_below=None)
                runs.append(fit(model) | pick(model.evaluate(test, k=20), *AT_20))
            show(f"{kind.__name__} {name}", *runs)


def als(options: argparse.Namespace) -> None:
    for name in chosen(options, ["ml-1m", "gowalla"]):
        train, test = splits(name)
        trial, valid = train.split(fractions=(0.9, 0.1))
        result = peer("implicit_als", {"width": 256}, train=trial, valid=valid)
        table = gr.metrics.list_metrics(result["lists"], test.rows.user, test.rows.item, 20)
        label = "ALS {} (alpha {}, regularization {})".format(name, *result["setting"])
        show(label, pick(table.mean().add_suffix("@20"), *AT_20) | pick(result, "seconds"))


def visitors(options: argparse.Namespace) -> None:
    """A fifth of ML-100K's users are left out of training, and served from 80% of their rows."""
    data = gr.datasets.load("ml-100k").data
    regulars, guests = data.split("user", (0.8, 0.2))
    history, test = guests.split(fractions=(0.8, 0.2))
    everyone = regulars.merged(history)

    def recall(model: gr.Popular, **request: object) -> float:
        table = model.recommend(k=20, **request)
        lists = np.full((len(data.user_ids), 20), -1)
        lists[data.user_ids.positions(table["user"]), table["rank"] - 1] = data.item_ids.positions(
            table["item"]
        )
        return gr.metrics.list_metrics(lists, test.rows.user, test.rows.item, 20)["recall"].mean()

    popular = recall(gr.Popular(regulars), history=history)
    for name in chosen(options, ["GCMC", "LightGCN"]):
        kind = getattr(gr, name)
        without, trained = (
            kind(x, horizon="any", dislike_below=None) for x in (regulars, everyone)
        )
        fit(without), fit(trained)
        served = recall(without, history=history)
        known = recall(trained, users=history.interactions["user"].unique())
        figures = {"from history": served, "trained on": known, "Popular": popular}
        show(
            f"{kind.__name__} Recall@20",
            figures | {"of trained": served / known, "of Popular": served / popular},
        )


def dislikes(options: argparse.Namespace) -> None:
    """One visitor gives the six most rated films of a genre 1 star, and another gives them 5."""
    data = gr.datasets.load("ml-100k").data
    tags = pd.Series(data.item_features["genres"].values).str.findall("[^|]+")
    films = pd.DataFrame({"item": data.item_ids.values, "genres": tags})
    films = films.iloc[np.argsort(-np.bincount(data.rows.item))].explode("genres")
    films = films.dropna().groupby("genres").head(6)
    history = pd.concat(
        films[["item"]].assign(user=films["genres"] + f" {stars}", rating=stars) for stars in (1, 5)
    )
    for name in chosen(options, ["GCMC", "LightGCN"]):
        for label, settings in (("default", {}), ("any", {"horizon": "any"})):
            model = getattr(gr, name)(data, **settings)
            fit(model)
            lists = model.recommend(history=history)
            twice = lists.assign(user=lists["user"].str[:-2]).duplicated(["user", "item"])
            shared = twice.groupby(lists["user"].str[:-2]).sum()
            print(f"{name} {label}: mean {shared.mean():.1f}", shared.to_dict(), flush=True)


def new_items(options: argparse.Namespace) -> None:
    """A tenth of ML-100K's items arrive by `update` with all their rows, beside a fresh fit."""
    whole = gr.Data(gr.datasets.load("ml-100k").data.interactions)
    train, test = whole.split(fractions=(0.8, 0.2))
    old, new = train.split("item", (0.9, 0.1))
    updated, refitted = gr.LightGCN(old), gr.LightGCN(train)
    fit(refitted)
    fit(updated)

    def measure(label: str, model: Any) -> None:
        listed = model.recommend(train.user_ids.values, 20)["item"]
        share = listed.isin(new.interactions["item"]).mean()
        show(label, {"their places": share, **pick(model.evaluate(test, k=20), "recall@20")})

    measure("fresh fit", refitted)
    updated.update(new)
    measure("update", updated)
    updated.fit(new, verbose=0)
    measure("update and fit(new)", updated)


if __name__ == "__main__":
    parts = (accuracy, als, visitors, dislikes, new_items)
    main(__doc__, {part.__name__.replace("_", "-"): part for part in parts})
