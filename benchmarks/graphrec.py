"""GraphRec: the paper's table and ablations."""

import argparse

import tfgraphrec as gr
from benchmarks.common import Row, chosen, fit, main, show

# RMSE, by data set and training share.
PUBLISHED = {
    ("ciao", 0.8): 0.9794,
    ("ciao", 0.6): 1.0093,
    ("epinions", 0.8): 1.0631,
    ("epinions", 0.6): 1.0878,
}
ABLATIONS = {
    "-SN": {"social": False},
    "-Opinion": {"opinions": False},
    "-α": {"item_attention": False},
    "-β": {"social_attention": False},
    "-α&β": {"item_attention": False, "social_attention": False},
    "-μ": {"user_attention": False},
}


def split(name: str, share: float = 0.8, seed: int = 0) -> tuple[gr.Data, ...]:
    """The paper's protocol, with no features: the rest is halved into validation and test."""
    data = gr.datasets.load(name, features=None if name == "filmtrust" else {"category": "ignore"})
    return data.data.split(fractions=(share, (1 - share) / 2, (1 - share) / 2), seed=seed)


def errors(test: gr.Data, predictions: object) -> Row:
    return {f.__name__: f(test.rows.value, predictions) for f in (gr.metrics.rmse, gr.metrics.mae)}


def paper_runs(options: argparse.Namespace, name: str, share: float, **settings: bool) -> list[Row]:
    runs = []
    for seed in range(options.seeds):
        train, valid, test = split(name, share, seed)
        model = gr.GraphRec.paper(train, seed=seed, **settings)
        runs.append(fit(model, validation_data=valid) | errors(test, model.predict(test)))
    return runs


def paper(options: argparse.Namespace) -> None:
    for (name, share), published in PUBLISHED.items():
        if name in chosen(options, ["ciao", "epinions"]):
            show(
                f"GraphRec.paper {name} {share:.0%} (published {published})",
                *paper_runs(options, name, share),
            )


def ablations(options: argparse.Namespace) -> None:
    for label, settings in ABLATIONS.items():
        show(f"GraphRec.paper{label} ciao 80%", *paper_runs(options, "ciao", 0.8, **settings))


if __name__ == "__main__":
    main(__doc__, {"paper": paper, "ablations": ablations})
