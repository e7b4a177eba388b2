"""A save that is damaged, hostile or too new gets a clear error."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import tfgraphrec as gr
from tests.cases import shop
from tfgraphrec.storage import archive as saving


@pytest.fixture(scope="module")
def popular():
    return gr.Popular(shop().data())


@pytest.fixture
def archive(popular, tmp_path):
    popular.save(tmp_path)
    return tmp_path / saving.ARCHIVE


def rewrite(archive, entries=(), **changes):
    with np.load(archive) as old:
        kept = dict(old)
    description = json.loads(kept["description"].tobytes()) | changes
    kept["description"] = np.frombuffer(json.dumps(description).encode(), np.uint8)
    np.savez(archive, **kept | dict(entries))


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.999])
def test_a_truncated_save_is_called_damaged(archive, share):
    contents = archive.read_bytes()
    archive.write_bytes(contents[: int(len(contents) * share)])
    with pytest.raises(gr.DataError, match="is damaged"):
        gr.load(archive.parent)


def test_a_changed_byte_is_noticed_or_harmless(archive, popular):
    contents, noticed = archive.read_bytes(), 0
    # The first entry's headers, the directory at the end, and all that lies between.
    places = [*range(0, 200, 7), *range(-1500, 0, 23), *range(200, len(contents), 4001)]
    for place in places:
        changed = bytearray(contents)
        changed[place] ^= 0x15
        archive.write_bytes(changed)
        try:
            data = saving.read(archive.parent).data
        except gr.DataError as error:
            assert "is damaged" in str(error)
            noticed += 1
        else:
            np.testing.assert_equal(data.to_arrays(), popular.data.to_arrays())
    assert noticed > len(places) / 2


def test_a_header_that_understates_its_array_is_noticed(archive, popular):
    shape = b"(%d,)" % len(popular.data)
    archive.write_bytes(archive.read_bytes().replace(shape, b"(1" + shape[2:]))
    with pytest.raises(gr.DataError, match="checksum"):
        gr.load(archive.parent)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": saving.FORMAT + 1, "written_by": "9.0", "data": 0}, r"9\.0.*Upgrade"),
        ({"model": "Mine"}, "Import that class"),
        ({"fields": None}, "is damaged"),
        ({"entries": {"weights/stray": np.zeros(3)}}, "weights do not fit"),
    ],
)
def test_a_save_that_this_version_cannot_use_says_why(archive, changes, message):
    rewrite(archive, **changes)
    with pytest.raises(gr.DataError, match=message):
        gr.load(archive.parent)


class Touches:
    """Unpickling it creates a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("entry", ["description", "weights/table", "data/levels", None])
def test_nothing_is_unpickled(archive, entry):
    trap = Touches(archive.with_name("unpickled"))
    if entry:
        rewrite(archive, {entry: np.array([trap], object)})
    else:
        archive.write_bytes(pickle.dumps(trap))
    with pytest.raises(gr.DataError, match="is damaged"):
        gr.load(archive.parent)
    assert not trap.path.exists()


def test_an_export_is_told_apart_from_a_save(tmp_path):
    (tmp_path / "1").mkdir()
    (tmp_path / "1" / "saved_model.pb").touch()
    for folder in (tmp_path, tmp_path / "1"):
        with pytest.raises(FileNotFoundError, match="That is an export"):
            gr.load(folder)
