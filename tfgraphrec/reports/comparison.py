"""Several models, measured on the same held-out rows."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from tfgraphrec.models import Recommender, inputs

Models = Recommender | Iterable[Recommender] | Mapping[str, Recommender]

_PAIR_METRICS = ("rmse", "mae", "auc", "log_loss")
_LIST_METRICS = ("recall", "precision", "ndcg", "map", "coverage")


def compare(
    models: Models, test: Any, k: int = 10, *, candidates: Any = None, exclude_seen: bool = True
) -> pd.DataFrame:
    """One row of held-out metrics for each model, indexed by its name.

    Rating models have "rmse" and "mae", and click models "auc" and "log_loss"; the others get NaN
    there. All have recall, precision, NDCG, MAP and coverage "@k", from lists that rank every item
    that the user has not seen.

    Args:
        models: A list of models, or a dict that names them.
        test: A `Data`, a DataFrame or a file of rows that no model was shown.
        candidates: Rank only these items, such as the new ones.
        exclude_seen: Lists leave out a user's own items, and later repeats are left out of `test`;
            `attrs["repeats_left_out"]` counts them. Otherwise repeats are hits like any other.

    Raises:
        DataError: If a model's graph holds events of `test`.

    Example:
        >>> train, test = gr.datasets.load("sample").data.split(fractions=(0.9, 0.1))
        >>> gr.compare([gr.Biases(train), gr.Popular(train)], test)
    """
    named = by_name(models)
    # All are checked first, so that a refusal does not wait for the others' lists.
    for name, model in named.items():
        inputs.unseen_rows(model.data, test, f"test data for {name}")
    rows = [
        model.evaluate(test, k=k, candidates=candidates, exclude_seen=exclude_seen)
        for model in named.values()
    ]
    table = pd.DataFrame(rows, pd.Index(list(named), name="model"))
    wanted = [*_PAIR_METRICS, *(f"{name}@{k}" for name in _LIST_METRICS)]
    table = table[[name for name in wanted if name in table]]
    table.attrs["repeats_left_out"] = rows[0].get("repeats_left_out", 0)
    baselines = [name for name, model in named.items() if not model.parameters]
    for name, model in named.items():
        others = {x: table.loc[x].dropna().to_dict() for x in baselines if x != name}
        if others and candidates is None:
            model.card.set_baselines(others)
    return table


def by_name(models: Models) -> dict[str, Recommender]:
    """`models` under distinct names. A second model of one kind is "GCMC (2)"."""
    if isinstance(models, Recommender):
        models = [models]
    given = list(models.values() if isinstance(models, Mapping) else models)
    if not given:
        raise ValueError("There are no models to compare. Pass a list of at least one.")
    for model in given:
        if not isinstance(model, Recommender):
            raise TypeError(f"Expected a model, such as gr.Popular(train); got {model!r}.")
    if isinstance(models, Mapping):
        return {str(name): model for name, model in models.items()}
    named, seen = {}, Counter[str]()
    for model in given:
        seen[model.name] += 1
        named[model.name + (f" ({seen[model.name]})" if seen[model.name] > 1 else "")] = model
    return named
