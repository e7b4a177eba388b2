"""`tfgraphrec rollback`: an earlier version and its trainable model, live again."""

from argparse import Namespace

from tfgraphrec.cli.console import Results, Status
from tfgraphrec.cli.releasing import refuse, writing
from tfgraphrec.errors import DataError
from tfgraphrec.storage.model_folder import ModelFolder, Record


def run(options: Namespace) -> Status:
    results = Results(options.json)
    with writing(options.folder) as folder:
        number = _target(folder, options.to)
        if _undoes_a_removal(folder, number) and not options.force:
            reason = f"Version {number} has ids that were removed since. --force restores them."
            status = refuse(folder, [reason], results)
        else:
            version, status = folder.restore(number), Status.DONE
            results.add(
                f"Published {version}, a copy of version {number}, and restored its trainable "
                "model. It lacks the rows that came after it: pass the good ones to `update`.",
                export=str(version),
                restored=number,
            )
    results.close()
    return status


def _undoes_a_removal(folder: ModelFolder, number: int) -> bool:
    removed = {x: set(Record.read(saved).removed) for x, saved in folder.kept_versions().items()}
    return any(ids - removed[number] for later, ids in removed.items() if later > number)


def _target(folder: ModelFolder, wanted: int | None) -> int:
    kept = folder.kept_versions()
    earlier = [number for number in kept if number < folder.live_version]
    if wanted is None:
        # A second rollback goes further back, and not to the version that the first one left.
        live = kept.get(folder.live_version)
        before = (live and Record.read(live).restores) or folder.live_version
        wanted = max((number for number in earlier if number < before), default=None)
    if wanted not in earlier:
        others = f" --to can name {', '.join(map(str, earlier))}." if earlier else ""
        raise DataError(f"{folder.root} has no such earlier version with its model.{others}")
    return int(wanted)
