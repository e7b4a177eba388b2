"""`tfgraphrec compare`: several models, trained and measured on one split."""

from argparse import Namespace

from tfgraphrec.cli.checks.comparing import Comparison
from tfgraphrec.cli.checks.holdout import hold_out, settings_for
from tfgraphrec.cli.choosing import build, choose, suitable
from tfgraphrec.cli.console import Results, Status, note
from tfgraphrec.cli.loading import read_data
from tfgraphrec.cli.startup import start_tensorflow


def run(options: Namespace) -> Status:
    data, results = read_data(options), Results(options.json)
    settings = settings_for(data, options)
    names = [choose(data, name, settings).model for name in options.model or suitable(data)]
    split = hold_out(data, settings)
    results.add(repr(data), data=data.summary())

    start_tensorflow()
    # All are built first, so that a setting that one lacks does not wait for the others' training.
    models = {name: build(name, split.train, settings) for name in dict.fromkeys(names)}
    trained, status = {}, Status.DONE
    try:
        for name, model in models.items():
            model.fit(epochs=options.epochs)
            trained[name] = model
    except KeyboardInterrupt:
        if not trained:
            raise
        status = Status.INTERRUPTED
        note("\nInterrupted. Only the models that finished are compared.")
    comparison = Comparison(trained, split.test, repeats=options.repeats)
    comparison.report(list(trained), split.description, results)
    results.close()
    return status
