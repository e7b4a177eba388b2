"""GC-MC: the paper's figures and its cold-start experiment."""

import argparse

import numpy as np
import pandas as pd

import tfgraphrec as gr
from benchmarks.common import chosen, fit, main, show

# The paper reads age, gender, occupation and genres.
PAPER_FEATURES = {"title": "ignore", "year": "ignore"}
MONTI = {"feature_width": 64, "max_epochs": 200}
PUBLISHED = {
    "ml-100k": ("ml-100k", {"use_features": False}, 0.910),
    "ml-100k+features": ("ml-100k", {}, 0.905),
    "flixster": ("flixster", MONTI, 0.917),
    "douban": ("douban", MONTI, 0.734),
    "yahoo_music": ("yahoo_music", MONTI, 20.5),
}


def paper_run(train: gr.Data, test: gr.Data, **settings: object) -> dict[str, float]:
    model = gr.GCMC.paper(train, **settings)
    return fit(model) | {"rmse": gr.metrics.rmse(test.rows.value, model.predict(test))}


def paper(options: argparse.Namespace) -> None:
    for label in chosen(options, list(PUBLISHED)):
        name, settings, published = PUBLISHED[label]
        data = gr.datasets.load(name, features=PAPER_FEATURES if name == "ml-100k" else None)
        runs = [paper_run(data.train, data.test, seed=n, **settings) for n in range(options.seeds)]
        show(f"GCMC.paper {label} (published {published})", *runs)


def cold_start(options: argparse.Namespace) -> None:
    """Cuts random users of ML-100K down to a few training ratings."""
    data = gr.datasets.load("ml-100k", features=PAPER_FEATURES)
    rows, random = data.train.rows, np.random.default_rng(0)
    rows = rows.take(np.lexsort((random.random(len(rows)), rows.user)))
    place = np.arange(len(rows)) - np.searchsorted(rows.user, rows.user)
    users = random.permutation(len(data.train.user_ids))
    for kept in map(int, chosen(options, ["1", "5", "10"])):
        for cold in (50, 100, 150):
            train = data.train.with_rows(
                rows.take(~np.isin(rows.user, users[:cold]) | (place < kept))
            )
            for features in (False, True):
                runs = [
                    paper_run(train, data.test, use_features=features, seed=seed)
                    for seed in range(options.seeds)
                ]
                show(f"{cold} users cut to {kept}, features={features}", *runs)


def calibration(options: argparse.Namespace) -> None:
    """How often a rating of ML-100K u1's test rows came true, by the chance that it was given."""
    data = gr.datasets.load("ml-100k")
    train, test = (x.with_rows(x.rows.replace(time=0)) for x in (data.train, data.test))
    model = gr.GCMC(train, retrieval_width=0, blend=False)
    fit(model)
    chances = model.rating_distribution(test)
    happened = test.rows.value[:, None] == chances.columns.to_numpy()
    cells = pd.DataFrame({"chance": chances.to_numpy().ravel(), "happened": happened.ravel()})
    tenths = cells.groupby(cells["chance"] // 0.1)
    print(tenths.mean().assign(cells=tenths.size()).round(3).to_string(index=False))
    gaps = (tenths["chance"].sum() - tenths["happened"].sum()).abs()
    usual = happened @ (train.rows.value[:, None] == chances.columns.to_numpy()).mean(0)
    losses = (-np.log(x).mean() for x in (chances.to_numpy()[happened], usual))
    names = ("mean gap", "log loss", "of the levels' shares")
    show("GCMC", dict(zip(names, (gaps.sum() / len(cells), *losses), strict=True)))


if __name__ == "__main__":
    main(__doc__, {"paper": paper, "cold-start": cold_start, "calibration": calibration})
