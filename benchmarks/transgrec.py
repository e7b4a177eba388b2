"""TransGRec on articles that nobody has saved yet, and on segments of generated videos."""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd

import tfgraphrec as gr
from benchmarks.common import fit, main, pick, show
from benchmarks.future_tasks import online_retail

SEGMENTS = 30


def models(
    train: gr.Data, only: list[str] | None
) -> Iterator[tuple[str, gr.ContentProfile | gr.TransGRec]]:
    yield "ContentProfile", gr.ContentProfile(train)
    for recipe in ("default", "paper"):
        for transfer in ("euclidean", "adversarial", "both"):
            if not only or {recipe, transfer} <= {*only}:
                model = gr.TransGRec(train, recipe=recipe, transfer=transfer)
                yield f"{model.name} {transfer}", model


def citeulike(options: argparse.Namespace) -> None:
    """A fifth of the articles are held out, and ranked among themselves."""
    train, test = gr.datasets.load("citeulike-t").data.split("item", (0.8, 0.2))
    new = test.interactions["item"].unique()
    for label, model in models(train, options.only):
        cost = fit(model)
        show(label, cost | pick(model.evaluate(test, k=20, candidates=new), "recall@20", "ndcg@20"))


def one_list(options: argparse.Namespace) -> None:
    """Old and new articles compete for one top 20. A fair list has both in proportion."""
    warm, cold = gr.datasets.load("citeulike-t").data.split("item", (0.8, 0.2))
    train, held = warm.split(fractions=(0.8, 0.2))
    model = gr.TransGRec(train)
    fit(model)
    users = held.interactions["user"].unique()
    listed = model.recommend(users, 20)["item"]
    show(
        "share of new articles",
        {
            "catalogue": 1 - train.interactions["item"].nunique() / len(train.item_ids),
            "lists": float(1 - listed.isin(train.interactions["item"]).mean()),
        },
    )
    show(
        "Recall@20 in that list",
        {
            name: model.evaluate(rows, k=20)["recall@20"]
            for name, rows in (("old", held), ("new", cold))
        },
    )


def text(options: argparse.Namespace) -> None:
    """The products first sold in the last quarter of a shop's log, ranked among themselves."""
    from examples.text_encoder import encode

    log = online_retail()
    items = log.groupby("item", as_index=False)["description"].first()
    items["meaning"] = encode(items["description"].str.lower().tolist())
    past, future = log[: len(log) * 3 // 4], log[len(log) * 3 // 4 :]
    future = future[future["user"].isin(past["user"]) & ~future["item"].isin(past["item"])]
    new = future["item"].unique()
    print(f"{len(new)} new products, {future['user'].nunique()} customers")
    kinds = {"description": "text", "meaning": "vector"}
    for columns in (["description"], ["meaning"], ["description", "meaning"]):
        features = {name: kinds[name] for name in columns}
        data = gr.Data(past[["user", "item"]], items=items[["item", *columns]], features=features)
        for model in (gr.ContentProfile(data), gr.TransGRec(data)):
            logs = fit(model) | model.evaluate(future[["user", "item"]], k=20, candidates=new)
            show(f"{model.name} {'+'.join(columns)}", pick(logs, "recall@20", "ndcg@20", "seconds"))


def videos(users: int = 500, count: int = 400, themes: int = 12) -> tuple[gr.Data, pd.DataFrame]:
    """Each segment shows a theme through a noisy vector, and users mark those of their own two.

    Returns the training data, and every segment of each user's last video, which is new.
    """
    random = np.random.default_rng(0)
    theme = random.integers(themes, size=(count, SEGMENTS))
    vectors = random.normal(size=(themes, 32))[theme.ravel()] + random.normal(
        0, 2, (theme.size, 32)
    )
    tastes = random.integers(themes, size=(users, 2))
    new = count // 5
    watched = np.c_[random.integers(new, count, (users, 6)), random.integers(new, size=users)]
    suits = (theme[watched][..., None] == tastes[:, None, None, :]).any(-1)
    marked = random.random(suits.shape) < np.where(suits, 0.6, 0.02)
    user, nth, segment = np.indices(marked.shape).reshape(3, -1)
    rows = pd.DataFrame(
        {"user": user, "item": watched[user, nth] * SEGMENTS + segment, "marked": marked.ravel()}
    )
    items = pd.DataFrame({"item": range(theme.size), "frames": list(vectors)})
    last = rows[nth == 6]
    return gr.Data(rows[(nth < 6) & rows["marked"]], items=items), last[
        last.groupby("user")["marked"].transform("any")
    ]


def highlights(options: argparse.Namespace) -> None:
    train, last = videos()

    def measure(scores: np.ndarray) -> dict[str, float]:
        ranked = last.assign(score=scores).sort_values(["user", "score"], ascending=[True, False])
        marks = ranked["marked"].to_numpy().reshape(-1, SEGMENTS)
        places = np.tile(np.arange(SEGMENTS), (len(marks), 1))
        return {
            "MAP": gr.metrics.list_metrics(places, *np.nonzero(marks), SEGMENTS)["map"].mean(),
            "nMSD": float(np.mean([gr.metrics.normalized_summary_duration(x) for x in marks])),
            "recall@5": gr.metrics.list_metrics(places, *np.nonzero(marks), 5)["recall"].mean(),
        }

    show("random order", measure(np.random.default_rng(0).random(len(last))))
    for label, model in models(train, options.only):
        fit(model)
        show(label, measure(model.predict(last)))


if __name__ == "__main__":
    main(
        __doc__,
        {"citeulike": citeulike, "one-list": one_list, "text": text, "highlights": highlights},
    )
