"""The readers on tiny files in the publishers' layouts, and downloads from a loopback server."""

import dataclasses
import functools
import gzip
import hashlib
import http.server
import json
import threading
import zipfile

import h5py
import numpy as np
import pooch
import pytest
import scipy.io

from tfgraphrec.data import datasets
from tfgraphrec.data.datasets.catalogue import CATALOGUE, Download
from tfgraphrec.errors import DataError

FILMTRUST = {"ratings.txt": "1 1 2\n2 1 3.5\n", "trust.txt": "2 9 1\n"}


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    """Keeps every test away from the real data folder, the real cache and the publishers."""
    monkeypatch.setenv("TFGRAPHREC_DATA", str(tmp_path / "data"))
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
    for name, entry in CATALOGUE.items():
        monkeypatch.setitem(CATALOGUE, name, dataclasses.replace(entry, downloads=()))
    return tmp_path / "data"


@pytest.fixture
def folder(root):
    def fill(name, files):
        (root / name).mkdir(parents=True)
        for file, text in files.items():
            (root / name / file).write_bytes(
                text.encode("latin-1") if isinstance(text, str) else text
            )
        return root / name

    return fill


def table(data):
    return data.interactions.to_numpy().tolist()


def values(features):
    return {name: (f.kind, f.values.tolist()) for name, f in features.items()}


def test_movielens_100k(folder):
    files = {
        "u1.base": "1\t1\t5\t100\n",
        "u1.test": "1\t2\t3\t200\n",
        "u.user": "1|24|M|writer|85711\n",
        "u.item": "1|Misérables (1995)|01-Jan-1995||url|0|1|1\n2|Up|01-Jan-2009||url|1|0|0\n",
        "u.genre": "unknown|0\nAction|1\nDrama|2\n",
    }
    folder("ml-100k", files)
    loaded = datasets.load("ml-100k", features={"title": "ignore"})
    assert (table(loaded.train), table(loaded.test)) == ([[1, 1, 5, 100]], [[1, 2, 3, 200]])
    assert loaded.train.levels.tolist() == [3, 5]
    assert list(loaded.test.user_features) == ["age", "gender", "occupation"]
    assert values(loaded.train.item_features) == {
        "year": ("number", [1995, 2009]),
        "genres": ("tags", ["Action|Drama", ""]),
    }


def test_monti_matrices_are_transposed(folder):
    ratings = np.array([[0, 4, 0], [2, 0, 0]])
    with h5py.File(folder("douban", {}) / "training_test_dataset.mat", "w") as file:
        file["M"], file["Otraining"], file["Otest"] = ratings.T, ratings.T == 4, ratings.T == 2
        file["W_users"] = [[0, 1], [1, 0]]
    loaded = datasets.load("douban")
    assert (table(loaded.train), table(loaded.test)) == ([[0, 1, 4]], [[1, 0, 2]])
    assert values(loaded.data.user_features) == {"neighbours": ("tags", ["1", "0"])}
    assert values(loaded.data.item_features) == {"identity": ("category", ["0", "1", "2"])}


def test_ciao_keeps_rated_rows_of_users_in_the_trust_graph(folder):
    path = folder("ciao", {})
    scipy.io.savemat(path / "rating.mat", {"rating": [[1, 5, 7, 4], [2, 6, 7, 0], [3, 5, 7, 2]]})
    scipy.io.savemat(path / "trustnetwork.mat", {"trustnetwork": [[1, 2]]})
    loaded = datasets.load("ciao")
    assert (table(loaded.data), loaded.data.links.tolist()) == ([[1, 5, 4]], [[0, 1]])
    assert values(loaded.data.item_features) == {"category": ("category", ["7"])}
    assert loaded.train is None


GMCF = {
    "implicit_ratings.csv": "1,007,1\n",
    "user_dict.json": json.dumps({"1": {"name": 0, "attribute": [1]}}),
    "item_dict.json": json.dumps({"007": {"title": 2, "attribute": [3, 1]}}),
    "feature_dict.json": json.dumps({"user_1": 0, "usa": 1, "book_7": 2, "spy": 3}),
}
FILM = {"title": ("text", ["A: B (1995)"]), "year": ("number", [1995]), "genres": ("tags", ["X|Y"])}
SETS = {
    "ml-1m": (
        {
            "ratings.dat": "1::2::5::9\n",
            "users.dat": "1::F::1::10::4\n",
            "movies.dat": "2::A: B (1995)::X|Y\n",
        },
        [[1, 2, 5, 9]],
        FILM,
    ),
    "ml-latest-small": (
        {"ratings.csv": "u,m,r,t\n1,2,0.5,9\n", "movies.csv": "m,t,g\n2,A: B (1995),X|Y\n"},
        [[1, 2, 0.5, 9]],
        FILM,
    ),
    "hetrec2011-lastfm-2k": (
        {
            "user_artists.dat": "u\ta\tw\n2\t5\t99\n",
            "user_friends.dat": "u\tf\n2\t3\n",
            "artists.dat": 'id\tname\n5\t"Al\turl\n',
        },
        [[2, 5]],
        {"name": ("text", ['"Al'])},
    ),
    "book-crossing": (
        {
            "BX-Book-Ratings.csv.gz": gzip.compress(
                b'"User-ID";"ISBN";"Book-Rating"\n"2";"019";"0"\n'
            )
        },
        [[2, "019"]],
        {},
    ),
    "gmcf-book-crossing": (GMCF, [[1, "007", 1]], {"attributes": ("tags", ["spy|usa"])}),
    "citeulike-t": (
        {"users.dat": "1 1\n", "mult.dat": "2 1:2 0:1\n0\n", "vocabulary.dat": "graph\nnet\n"},
        [[0, 1]],
        {"text": ("text", ["net net graph", ""])},
    ),
    "citeulike-a": (
        {"users.dat": "1 0\n", "item-tag.dat": "2 1 0\n", "tags.dat": "graph\nnet\n"},
        [[0, 0]],
        {"tags": ("tags", ["net|graph"])},
    ),
    "gowalla": ({"train.txt": "3 1 2\n", "test.txt": "3 4\n"}, [[3, 1], [3, 2], [3, 4]], {}),
}


@pytest.mark.parametrize("name", SETS)
def test_other_readers(folder, name):
    files, rows, features = SETS[name]
    folder(name, files)
    data = datasets.load(name).data
    assert (table(data), values(data.item_features)) == (rows, features)


def test_messages(folder):
    folder("gowalla", {"train.txt": ""})
    folder("ciao", {"rating.mat": "<html>", "trustnetwork.mat": ""})
    for name, message in [
        ("ml100k", "Choose from sample, shop-log, ml-100k"),
        ("epinions", "Get rating.mat.*https://.*TFGRAPHREC_DATA"),
        ("gowalla", "lacks test.txt"),
        ("ciao", "not those of ciao"),
    ]:
        with pytest.raises(DataError, match=message):
            datasets.load(name)


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Serves FilmTrust's files, and points its entry at those that are named."""
    site = tmp_path / "site"
    site.mkdir()
    with zipfile.ZipFile(site / "all.zip", "w") as archive:
        for name, text in FILMTRUST.items():
            archive.writestr(f"filmtrust/{name}", text)
            (site / name).write_text(text)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=site)
    server = http.server.HTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def point_at(*names):
        downloads = tuple(
            Download(
                f"http://127.0.0.1:{server.server_port}/{name}",
                "sha256:" + hashlib.sha256((site / name).read_bytes()).hexdigest(),
            )
            for name in names
        )
        CATALOGUE["filmtrust"] = dataclasses.replace(CATALOGUE["filmtrust"], downloads=downloads)
        return site

    yield point_at
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("names", [["all.zip"], list(FILMTRUST)])
def test_downloads_once_with_a_progress_bar(publish, capsys, names):
    site = publish(*names)
    assert table(datasets.load("filmtrust").data) == [[1, 1, 2], [2, 1, 3.5]]
    assert "100%" in capsys.readouterr().err
    for name in names:
        (site / name).unlink()
    assert len(datasets.load("filmtrust").data.links) == 1


def test_failed_downloads_leave_nothing_behind(publish, tmp_path):
    archive = publish("all.zip") / "all.zip"
    archive.write_text("something else")
    with pytest.raises(DataError, match="checksum"):
        datasets.load("filmtrust")
    archive.unlink()
    with pytest.raises(DataError, match=r"could not be downloaded.*404"):
        datasets.load("filmtrust")
    assert not list((tmp_path / "cache" / "filmtrust").iterdir())
