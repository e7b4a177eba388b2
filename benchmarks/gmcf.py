"""GMCF on the paper's two public data sets. Our negatives are not the authors'."""

import argparse

import tfgraphrec as gr
from benchmarks.common import chosen, fit, main, pick, show

PUBLISHED_AUC = {"gmcf-ml-1m": 0.9127, "gmcf-book-crossing": 0.8228}
FIGURES = ("auc", "log_loss", "row_ndcg@10", "ndcg@10")


def run(options: argparse.Namespace, recipe: str) -> None:
    for name in chosen(options, list(PUBLISHED_AUC)):
        train, valid, test = gr.datasets.load(name).data.split(fractions=(0.6, 0.2, 0.2))
        valid = valid.split(fractions=(0.125, 0.875))[0]  # Enough to stop on, in less time.
        runs = []
        for seed in range(options.seeds):
            model = gr.GMCF(train, recipe=recipe, seed=seed)
            schedule = (
                {"epochs": options.epochs} if recipe == "paper" else {"validation_data": valid}
            )
            runs.append(fit(model, **schedule) | pick(model.evaluate(test), *FIGURES))
        show(f"{model.name} {name} (published {PUBLISHED_AUC[name]})", *runs)
        show(f"Popular {name}", pick(gr.Popular(train).evaluate(test), "ndcg@10"))


if __name__ == "__main__":
    main(__doc__, {"default": lambda x: run(x, "default"), "paper": lambda x: run(x, "paper")})
