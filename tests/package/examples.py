"""Runs the code of the manual and the notebooks, briefly."""

import ast
import dataclasses

from tfgraphrec.models import Recommender

EPOCHS = 2


def shorten_fits(monkeypatch):
    """Ends every `fit` after two epochs. One that would set rows aside still does."""
    fit = Recommender.fit

    def short_fit(self, *arguments, **options):
        self.settings = dataclasses.replace(self.settings, max_epochs=EPOCHS)
        if options.get("epochs"):
            options["epochs"] = min(options["epochs"], EPOCHS)
        return fit(self, *arguments, **options)

    monkeypatch.setattr(Recommender, "fit", short_fit)


def run_cell(source, name, namespace):
    """Runs `source` and, like a notebook, returns the value of its last expression."""
    tree = ast.parse(source, name)
    last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    exec(compile(tree, name, "exec"), namespace)
    return last and eval(compile(ast.Expression(last.value), name, "eval"), namespace)
