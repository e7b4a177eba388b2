"""Files and folders that appear whole or not at all."""

import contextlib
import errno
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path


def latest_version(base: Path) -> int:
    """The highest version under `base`, as TF Serving reads it, or 0."""
    names = (entry.name for entry in base.iterdir()) if base.is_dir() else ()
    return max((int(name) for name in names if name.isascii() and name.isdigit()), default=0)


def publish_version(base: Path, write: Callable[[Path], None]) -> Path:
    """Has `write` fill a folder, then makes that folder the next version under `base`.

    A server takes any folder with a number for a name, finished or not. So the work is done under
    another name, and a rename publishes it.
    """
    with _draft(base) as draft:
        write(draft)
        _flush(*draft.rglob("*"), draft)
        while True:
            version = base / str(latest_version(base) + 1)
            try:
                draft.rename(version)
            except OSError as error:
                # Another export took this number in the meantime.
                if error.errno not in (errno.EEXIST, errno.ENOTEMPTY):
                    raise
            else:
                _flush(base)
                return version


def replace_file(path: Path, write: Callable[[Path], None]) -> None:
    """Has `write` make a file, which then takes the place of `path` in one step."""
    with _draft(path.parent) as draft:
        write(draft / path.name)
        _flush(draft / path.name)
        (draft / path.name).replace(path)
        _flush(path.parent)


@contextlib.contextmanager
def _draft(parent: Path) -> Iterator[Path]:
    # Not tempfile.mkdtemp: its folders are closed to other users, such as a server's.
    draft = parent / f".draft-{uuid.uuid4().hex}"
    draft.mkdir(parents=True)
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _flush(*paths: Path) -> None:
    """Gets the contents onto the disk, so that a power cut cannot leave a name without them."""
    if os.name != "posix":
        return
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
