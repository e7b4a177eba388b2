"""`tfgraphrec compare`: several models, trained and measured on one split."""

from argparse import Namespace

from tfgraphrec.cli.choosing import choose, suitable
from tfgraphrec.cli.comparing import Comparison
from tfgraphrec.cli.console import Results, Status, note
from tfgraphrec.cli.holdout import hold_out
from tfgraphrec.cli.loading import read_data
from tfgraphrec.cli.startup import start_tensorflow


def run(options: Namespace) -> Status:
    data, results = read_data(options), Results(options.json)
    names = [choose(data, name).model for name in dict.fromkeys(options.model or suitable(data))]
    train, test, split = hold_out(data, options.seed)
    results.add(repr(data), data=data.summary())

    start_tensorflow()
    from tfgraphrec import models as kinds

    models, status = {}, Status.DONE
    try:
        for name in names:
            model = getattr(kinds, name)(train, seed=options.seed)
            model.fit(train, epochs=options.epochs)
            models[name] = model
    except KeyboardInterrupt:
        if not models:
            raise
        status = Status.INTERRUPTED
        note("\nInterrupted. Only the models that finished are compared.")
    Comparison(models, test).report(list(models), split, results)
    results.close()
    return status
