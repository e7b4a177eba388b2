"""`tfgraphrec export`: a saved model, published as the next version."""

import dataclasses
from argparse import Namespace

from tfgraphrec.cli.console import Results, Status
from tfgraphrec.cli.loading import load_model
from tfgraphrec.cli.releasing import publish, refuse, writing
from tfgraphrec.errors import DataError


def run(options: Namespace) -> Status:
    results, source = Results(options.json), options.source
    if source is not None and not source.is_dir():
        raise DataError(f"--from must be a folder that holds a saved model; got {source}.")
    with writing(options.folder, source and "DIR") as folder:
        source = source or folder.model
        if folder.live_version and source.resolve() != folder.model.resolve() and not options.force:
            reason = f"Nothing shows that {source} is as good. --force publishes it all the same."
            status = refuse(folder, [reason], results)
        else:
            model, record = load_model(source)
            if options.repeats is not None:
                record = dataclasses.replace(record, repeats=options.repeats)
            status = publish(folder, model, record, results)
    results.close()
    return status
