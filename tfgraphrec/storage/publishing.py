"""Files and folders that appear whole or not at all."""

import contextlib
import errno
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

_DRAFTS = ".draft-" + "[0-9a-f]" * 32
# No write takes a day, so a draft of that age belongs to a process that was killed.
_ABANDONED_SECONDS = 24 * 3600


def versions(base: Path) -> dict[int, Path]:
    """The versions under `base` by their numbers, as TF Serving reads them, oldest first."""
    entries = base.iterdir() if base.is_dir() else ()
    return dict(sorted((int(x.name), x) for x in entries if x.name.isascii() and x.name.isdigit()))


def latest_version(base: Path) -> int:
    """The highest version under `base`, or 0."""
    return max(versions(base), default=0)


def publish_version(base: Path, write: Callable[[Path], None]) -> Path:
    """Has `write` fill a folder, then makes that folder the next version under `base`.

    A server takes any folder with a number for a name, finished or not. So the work is done under
    another name, and a rename publishes it.
    """
    with _draft(base) as draft:
        write(draft)
        flush(*draft.rglob("*"), draft)
        while True:
            version = base / str(latest_version(base) + 1)
            try:
                draft.rename(version)
            except OSError as error:
                # Another export took this number in the meantime.
                if error.errno not in (errno.EEXIST, errno.ENOTEMPTY):
                    raise
            else:
                flush(base)
                return version


def replace_file(path: Path, write: Callable[[Path], object]) -> None:
    """Has `write` make a file, which then takes the place of `path` in one step."""
    with _draft(path.parent) as draft:
        write(draft / path.name)
        flush(draft / path.name)
        # Whoever closed the old file to others wants the new one closed too.
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(path, draft / path.name)
        (draft / path.name).replace(path)
        flush(path.parent)


@contextlib.contextmanager
def _draft(parent: Path) -> Iterator[Path]:
    _remove_abandoned_drafts(parent)
    # Not tempfile.mkdtemp: its folders are closed to other users, such as a server's.
    draft = _draft_path(parent)
    draft.mkdir(parents=True)
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _draft_path(parent: Path) -> Path:
    return parent / f".draft-{uuid.uuid4().hex}"


def _remove_abandoned_drafts(parent: Path) -> None:
    """Nothing reads them, but they fill the disk and hold users' histories."""
    for draft in list(parent.glob(_DRAFTS)):
        # Another process may be removing the same one.
        with contextlib.suppress(OSError):
            if time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS:
                # Moved first, so that a writer who was only asleep cannot publish half of it.
                shutil.rmtree(draft.rename(_draft_path(parent)))


def flush(*paths: Path) -> None:
    """Gets the contents onto the disk, so that a power cut cannot leave a name without them."""
    if os.name != "posix":
        return
    for path in paths:
        try:
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        except OSError as error:
            # Network and FUSE file systems may refuse this for a folder, each in its own way.
            if not path.is_dir() or error.errno in (errno.EIO, errno.ENOSPC):
                raise
