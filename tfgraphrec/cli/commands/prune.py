"""`tfgraphrec prune`: old versions, deleted with their trainable models."""

from argparse import Namespace

from tfgraphrec.cli.console import Results, Status
from tfgraphrec.cli.releasing import writing


def run(options: Namespace) -> Status:
    results = Results(options.json)
    with writing(options.folder) as folder:
        deleted = folder.prune(options.keep)
    results.add(f"Versions deleted: {', '.join(map(str, deleted)) or 'none'}.", deleted=deleted)
    results.close()
    return Status.DONE
