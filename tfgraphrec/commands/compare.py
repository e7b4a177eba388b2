"""`tfgraphrec compare`: several models, trained and measured on one split."""

from argparse import Namespace

import tfgraphrec as gr
from tfgraphrec.commands import Status
from tfgraphrec.commands.choosing import choose, suitable
from tfgraphrec.commands.console import Results, note
from tfgraphrec.commands.measuring import hold_out, measure
from tfgraphrec.commands.opening import read_data
from tfgraphrec.commands.startup import start_tensorflow


def run(options: Namespace) -> Status:
    data, results = read_data(options), Results(options.json)
    names = [choose(data, name).model for name in dict.fromkeys(options.model or suitable(data))]
    train, test = hold_out(data, options.seed)
    results.add(repr(data), data=data.summary())

    start_tensorflow()
    models, status = [], Status.DONE
    try:
        for name in names:
            model = getattr(gr, name)(train, seed=options.seed)
            model.fit(train, epochs=options.epochs)
            models.append(model)
    except KeyboardInterrupt:
        if not models:
            raise
        status = Status.INTERRUPTED
        note("\nInterrupted. Only the models that finished are compared.")
    measure(models, test, results)
    results.close()
    return status
