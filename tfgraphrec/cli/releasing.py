"""What the commands that change a model folder have in common."""

import contextlib
import dataclasses
import errno
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tfgraphrec.cli.console import Results, Status, note
from tfgraphrec.errors import DataError
from tfgraphrec.storage.model_folder import ModelFolder, Record

if TYPE_CHECKING:
    from tfgraphrec.models import Recommender


@contextlib.contextmanager
def writing(path: Path, option: str | None = None) -> Iterator[ModelFolder]:
    """The folder, once no other run is changing it. One that is named by `option` may be new."""
    folder = ModelFolder(path)
    if not (option or folder.model.is_dir() or folder.live_version):
        raise DataError(f"{path} has no published model. Name what `train --out` wrote.")
    # Better to find out before training than after it.
    try:
        for part in (path, folder.model, folder.serving, folder.history, folder.rejected):
            if part.exists() and not part.is_dir():
                raise NotADirectoryError(errno.ENOTDIR, f"{part.name} is a file, not a folder")
        path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError as error:
        remedy = f" Choose another {option}." if option else ""
        raise DataError(f"{path}: {error.strerror}.{remedy}") from None
    with folder.writing(lambda: note(f"Waiting for another run to finish with {path} ...")):
        yield folder


def publish(folder: ModelFolder, model: "Recommender", record: Record, results: Results) -> Status:
    note("Exporting ...")
    record = dataclasses.replace(record, restores=None)
    version = folder.publish(
        model.save, lambda base: model.export(base, exclude_seen=not record.repeats), record
    )
    results.add(
        f"Published {version}, and saved its trainable model in {folder.model}",
        export=str(version),
        saved=str(folder.model),
        reasons=[],
    )
    return Status.DONE


def reject(
    folder: ModelFolder,
    model: "Recommender",
    record: Record,
    reasons: Sequence[str],
    results: Results,
) -> Status:
    saved = folder.reject(model.save, record)
    command = ["tfgraphrec", "export", str(folder.root), "--from", str(saved), "--force"]
    results.add(
        f"The model is kept in {saved}. To publish it all the same:\n  {shlex.join(command)}",
        saved=str(saved),
    )
    return refuse(folder, reasons, results)


def refuse(folder: ModelFolder, reasons: Sequence[str], results: Results) -> Status:
    stays = f", so version {folder.live_version} stays live" if folder.live_version else ""
    text = "\n".join([f"Published nothing{stays}:", *(f"  {reason}" for reason in reasons)])
    results.add(text, export=None, reasons=list(reasons))
    return Status.NOT_PUBLISHED
