"""`tfgraphrec evaluate`: a trained model and its baselines, on rows that came after it."""

from argparse import Namespace

import pandas as pd

from tfgraphrec.cli.comparing import Comparison
from tfgraphrec.cli.console import Results, Status
from tfgraphrec.cli.loading import load_model
from tfgraphrec.errors import DataError


def run(options: Namespace) -> Status:
    (model, _), results = load_model(options.folder), Results(options.json)
    data = model.data
    whole = data.merged(options.file)
    rows = whole.locate(options.file, targets=True)[0]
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
    comparison = Comparison({model.name: model}, whole.with_rows(rows.take(~known)), options.k)
    comparison.report([model.name], f"the new rows of {options.file}", results)
    results.close()
    return Status.DONE
