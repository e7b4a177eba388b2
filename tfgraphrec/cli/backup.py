"""`train --backup`: Keras's backups, tied to the run that made them."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tfgraphrec.errors import DataError
from tfgraphrec.storage.publishing import replace_file

_RUN = "run.json"


def check_backup(folder: Path | None, run: Mapping[str, Any]) -> None:
    """Refuses the weights of another run: they may have learned from this run's test rows."""
    if folder is None or not any(folder.glob("*/checkpoint")):
        return
    try:
        earlier = json.loads((folder / _RUN).read_bytes())
    except (FileNotFoundError, ValueError):
        raise DataError(
            f"{folder} holds a backup that does not say which run made it. Delete it, or name "
            "another folder with --backup."
        ) from None
    differences = [
        "other data" if name == "data" else f"{name} {earlier.get(name)} in place of {value}"
        for name, value in run.items()
        if earlier.get(name) != value
    ]
    if differences:
        raise DataError(
            f"{folder} holds the backup of a run with {' and '.join(differences)}. Repeat that "
            "run, delete the backup, or name another folder with --backup."
        )


@contextlib.contextmanager
def backing_up(folder: Path | None, run: Mapping[str, Any], chief: bool) -> Iterator[list[Any]]:
    """The callbacks for `fit`. Keras deletes its backup once that has ended."""
    if folder is None:
        yield []
        return
    import tf_keras as keras

    if chief:
        replace_file(folder / _RUN, lambda draft: draft.write_text(json.dumps(run), "utf-8"))
    yield [keras.callbacks.BackupAndRestore(str(folder))]
    if chief:
        (folder / _RUN).unlink()
