"""Finding a data set's files: in the caller's folder, in the cache, or at the publisher."""

import os
import shutil
import tempfile
import zipfile
from pathlib import Path, PurePosixPath

import pooch

from tfgraphrec.data.datasets.catalogue import Download, Entry
from tfgraphrec.errors import DataError


def find_folder(name: str, entry: Entry) -> Path:
    """Returns a folder that holds the files of `entry`, after downloading them if need be."""
    by_hand = (
        f"Get {', '.join(entry.files)} from {entry.home}, put them in a folder named {name!r}, "
        "and set TFGRAPHREC_DATA to the folder above it."
    )
    if (root := os.environ.get("TFGRAPHREC_DATA")) and (Path(root).expanduser() / name).is_dir():
        folder = Path(root).expanduser() / name
        if absent := _absent(entry, folder):
            raise DataError(f"{folder} lacks {', '.join(absent)}. {by_hand}")
        return folder
    if not entry.downloads:
        raise DataError(f"{name} has no download with a known checksum. {by_hand}")

    folder = Path(pooch.os_cache("tfgraphrec")) / name
    try:
        for download in entry.downloads:
            _fetch(download, entry, folder)
    except ValueError as error:
        raise DataError(
            f"The download of {name} does not have the expected checksum, so it was discarded. "
            f"Try again. If the publisher has changed it: {by_hand}"
        ) from error
    except OSError as error:
        raise DataError(f"{name} could not be downloaded ({error}). {by_hand}") from error
    if absent := _absent(entry, folder):
        raise DataError(f"The download of {name} lacks {', '.join(absent)}. {by_hand}")
    return folder


def _absent(entry: Entry, folder: Path) -> list[str]:
    return [file for file in entry.files if not (folder / file).is_file()]


def _fetch(download: Download, entry: Entry, folder: Path) -> None:
    file = PurePosixPath(download.url).name
    path = pooch.retrieve(download.url, download.checksum, file, folder, progressbar=True)
    if not file.endswith(".zip"):
        return
    absent = _absent(entry, folder)
    with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory(dir=folder) as scratch:
        for member in archive.namelist():
            if (name := PurePosixPath(member).name) in absent:
                # Renaming comes last, so that an interrupt cannot leave half a file in the cache.
                partial = Path(scratch) / name
                with archive.open(member) as packed, partial.open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
                partial.replace(folder / name)
