"""`tfgraphrec evaluate`: a trained model and its baselines, on rows that came after it."""

from argparse import Namespace

from tfgraphrec.cli.checks.comparing import Comparison
from tfgraphrec.cli.console import Results, Status
from tfgraphrec.cli.loading import load_model, read_events, unseen
from tfgraphrec.errors import DataError


def run(options: Namespace) -> Status:
    (model, record), results = load_model(options.folder), Results(options.json)
    events = read_events(model.data, options.file)
    # A newer export of the same log repeats the old rows, which would flatter the model.
    new = unseen(model.data, events)
    if not new.any():
        raise DataError(
            f"{options.file} has no row that is new to the model, so it cannot test it. Pass "
            "newer rows. The held-out figures of training are in the export's model card."
        )
    results.add(
        f"Read {len(new):,} rows, and left out {(~new).sum():,} that the model has seen.",
        model=model.name,
        rows_left_out=int((~new).sum()),
    )
    repeats = record.repeats if options.repeats is None else options.repeats
    test = events.with_rows(events.log.take(new))
    comparison = Comparison({model.name: model}, test, options.k, repeats)
    comparison.report([model.name], f"the new rows of {options.file}", results)
    results.close()
    return Status.DONE
