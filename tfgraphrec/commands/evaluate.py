"""`tfgraphrec evaluate`: a trained model and its baselines, on rows that came after it."""

from argparse import Namespace

import pandas as pd

from tfgraphrec.commands import Status
from tfgraphrec.commands.console import Results
from tfgraphrec.commands.measuring import measure
from tfgraphrec.commands.opening import load_model
from tfgraphrec.errors import DataError


def run(options: Namespace) -> Status:
    model, results = load_model(options.folder), Results(options.json)
    data, columns = model.data, model.data.columns
    rows, users, items = data.locate(options.file, targets=True)
    # A newer export of the same log repeats the old rows, which would flatter the model.
    known = pd.Index(rows.pairs()).isin(data.rows.pairs())
    if known.all():
        raise DataError(
            f"{options.file} has no user-item pair that is new to the model, so it cannot test "
            "it. Pass newer rows. The held-out figures of training are in the export's model card."
        )
    results.add(
        f"Read {len(rows):,} rows, and left out {known.sum():,} whose pair the model has seen.",
        model=model.name,
        rows_left_out=int(known.sum()),
    )
    rows = rows.take(~known)
    test = pd.DataFrame({columns.user: users.values[rows.user]})
    test[columns.item] = items.values[rows.item]
    if scored := columns.rating or columns.label:
        test[scored] = rows.value
    measure([model], test, results, options.k)
    results.close()
    return Status.DONE
