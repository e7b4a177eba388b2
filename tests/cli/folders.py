"""Ways to look at a model folder, and to see what a kill would leave of it."""

import contextlib
import shutil
from pathlib import Path

import pytest

from tfgraphrec.storage.publishing import versions


def served(root):
    return list(versions(root / "serving"))


def live_files(root):
    """The bytes of all that a server or `gr.load` reads."""
    paths = [*root.glob("serving/[0-9]*/**/*"), *root.glob("model/*.npz")]
    return {path.relative_to(root): path.read_bytes() for path in paths if path.is_file()}


@contextlib.contextmanager
def kills(root, under):
    """Copies of `root` from after each rename or deletion, as a kill would leave it."""
    copies = []

    def copy():
        copies.append(shutil.copytree(root, under / str(len(copies))))

    def watched(step):
        def with_copies(*arguments, **options):
            result = step(*arguments, **options)
            copy()
            return result

        return with_copies

    with pytest.MonkeyPatch.context() as patch:
        for name in ("rename", "replace", "unlink"):
            patch.setattr(Path, name, watched(getattr(Path, name)))
        yield copies
