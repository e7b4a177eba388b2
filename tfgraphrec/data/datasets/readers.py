"""One reader for each public data set, from its published files to tables."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import scipy.io

_RATED = ["user", "item", "rating", "time"]


@dataclass(frozen=True)
class Tables:
    """The tables of a data set.

    Attributes:
        interactions: Columns user and item, and any of rating, label and time.
        held_out: A mask of the rows in the published test part, if there is one.
        kinds: The kinds of the features, where they are not left to inference.
    """

    interactions: pd.DataFrame
    users: pd.DataFrame | None = None
    items: pd.DataFrame | None = None
    social: pd.DataFrame | None = None
    held_out: np.ndarray | None = None
    kinds: dict[str, str] = field(default_factory=dict)


def movielens_100k(folder: Path) -> Tables:
    """MovieLens 100K, with the u1 split."""
    parts = [pd.read_csv(folder / name, sep="\t", names=_RATED) for name in ("u1.base", "u1.test")]
    users = pd.read_csv(
        folder / "u.user", sep="|", names=["user", "age", "gender", "occupation", "zip"]
    )
    films = pd.read_csv(folder / "u.item", sep="|", header=None, encoding="latin-1")
    # The first of the 19 flags is "unknown", which is no genre.
    genres = pd.read_csv(folder / "u.genre", sep="|", header=None)[0].to_numpy()[1:]
    items = pd.DataFrame(
        {
            "item": films[0],
            "title": films[1],
            "year": pd.to_numeric(films[2].str[-4:]),
            "genres": ["|".join(genres[flags]) for flags in films.iloc[:, 6:].to_numpy(dtype=bool)],
        }
    )
    return _published(*parts, users=users.drop(columns="zip"), items=items)


def movielens_1m(folder: Path) -> Tables:
    """MovieLens 1M."""

    def read(name: str, names: list[str]) -> pd.DataFrame:
        return pd.read_csv(
            folder / name, sep="::", names=names, engine="python", encoding="latin-1"
        )

    # Splitting at single colons keeps the large file on pandas's fast parser.
    ratings = pd.read_csv(folder / "ratings.dat", sep=":", header=None).iloc[:, ::2]
    users = read("users.dat", ["user", "gender", "age", "occupation", "zip"]).drop(columns="zip")
    items = _with_year(read("movies.dat", ["item", "title", "genres"]))
    return Tables(ratings.set_axis(_RATED, axis=1), users, items, kinds={"occupation": "category"})


def movielens_latest(folder: Path) -> Tables:
    """The small edition of the latest MovieLens."""
    films = pd.read_csv(folder / "movies.csv", header=0, names=["item", "title", "genres"])
    items = _with_year(films.replace({"genres": {"(no genres listed)": ""}}))
    return Tables(pd.read_csv(folder / "ratings.csv", header=0, names=_RATED), items=items)


def monti(folder: Path) -> Tables:
    """Flixster, Douban or YahooMusic as Monti, Bronstein and Bresson cut them."""
    with h5py.File(folder / "training_test_dataset.mat") as file:
        # MATLAB stores matrices by column.
        ratings = np.asarray(file["M"]).T
        parts = []
        for mask in ("Otraining", "Otest"):
            user, item = np.nonzero(np.asarray(file[mask]).T)
            parts.append(pd.DataFrame({"user": user, "item": item, "rating": ratings[user, item]}))
        graphs = {name: np.asarray(file[name]).T != 0 for name in file if name.startswith("W_")}

    def side(name: str, count: int, graph: np.ndarray | None) -> pd.DataFrame:
        ids = np.arange(count)
        if graph is None:
            return pd.DataFrame({name: ids, "identity": ids})
        return pd.DataFrame({name: ids, "neighbours": [np.flatnonzero(row) for row in graph]})

    users = side("user", ratings.shape[0], graphs.get("W_users"))
    items = side("item", ratings.shape[1], graphs.get("W_movies", graphs.get("W_tracks")))
    both = {"identity": "category", "neighbours": "tags"}
    kinds = {name: kind for name, kind in both.items() if name in users or name in items}
    return _published(*parts, users=users, items=items, kinds=kinds)


def trust_network(folder: Path) -> Tables:
    """Ciao or Epinions, cut down to the users in the trust graph, as GraphRec does."""
    table = scipy.io.loadmat(folder / "rating.mat")["rating"][:, :4].astype(np.int64)
    trust = scipy.io.loadmat(folder / "trustnetwork.mat")["trustnetwork"].astype(np.int64)
    rows = pd.DataFrame(table, columns=["user", "item", "category", "rating"])
    rows = rows[rows["user"].isin(trust.ravel()) & (rows["rating"] > 0)]
    # Category 0 stands for unknown.
    items = rows.loc[rows["category"] > 0, ["item", "category"]].drop_duplicates("item")
    social = pd.DataFrame(trust, columns=["follower", "followed"])
    return Tables(rows, items=items, social=social, kinds={"category": "category"})


def filmtrust(folder: Path) -> Tables:
    """FilmTrust."""
    ratings = pd.read_csv(folder / "ratings.txt", sep=" ", names=_RATED[:3])
    return Tables(ratings, social=pd.read_csv(folder / "trust.txt", sep=" ", header=None))


def lastfm(folder: Path) -> Tables:
    """Last.fm listens from HetRec 2011. Play counts are not ratings, so they are left out."""
    listens = pd.read_csv(folder / "user_artists.dat", sep="\t").iloc[:, :2]
    lines = (line.split("\t")[:2] for line in _lines(folder / "artists.dat")[1:])
    return Tables(
        listens.set_axis(["user", "item"], axis=1),
        items=pd.DataFrame(lines, columns=["item", "name"]),
        social=pd.read_csv(folder / "user_friends.dat", sep="\t"),
    )


def book_crossing(folder: Path) -> Tables:
    """Book-Crossing as implicit feedback: most of its rows have a 0 that means "not rated"."""
    rows = pd.read_csv(
        folder / "BX-Book-Ratings.csv.gz",
        sep=";",
        encoding="latin-1",
        escapechar="\\",
        dtype={"ISBN": str},
        keep_default_na=False,
    )
    return Tables(pd.DataFrame({"user": rows["User-ID"], "item": rows["ISBN"]}))


def gmcf(folder: Path) -> Tables:
    """A click set of the GMCF paper, with the authors' attributes as tags."""

    def read(name: str) -> dict[str, Any]:
        return json.loads((folder / f"{name}_dict.json").read_bytes())

    names = {index: name for name, index in read("feature").items()}

    def side(name: str) -> pd.DataFrame:
        entries = read(name)
        tags = [[names[index] for index in entry["attribute"]] for entry in entries.values()]
        return pd.DataFrame({name: list(entries), "attributes": tags})

    users, items = side("user"), side("item")
    # ISBNs have leading zeros, so they must stay text.
    isbns = items["item"].str.startswith("0").any()
    rows = pd.read_csv(
        folder / "implicit_ratings.csv",
        names=["user", "item", "label"],
        dtype={"item": str if isbns else int},
    )
    return Tables(rows, users, items, kinds={"attributes": "tags"})


def citeulike_t(folder: Path) -> Tables:
    """CiteULike-t, with each article's bag of words spelt out as text."""
    words = _lines(folder / "vocabulary.dat")
    texts = []
    for line in _lines(folder / "mult.dat"):
        counts = (map(int, entry.split(":")) for entry in line.split()[1:])
        texts.append(" ".join(" ".join([words[word]] * count) for word, count in counts))
    items = pd.DataFrame({"item": range(len(texts)), "text": texts})
    return Tables(_lists(folder / "users.dat", numbered=False), items=items)


def citeulike_a(folder: Path) -> Tables:
    """CiteULike-a, with each article's tags."""
    names = _lines(folder / "tags.dat")
    lines = _lines(folder / "item-tag.dat")
    tags = [[names[int(tag)] for tag in line.split()[1:]] for line in lines]
    items = pd.DataFrame({"item": range(len(tags)), "tags": tags})
    return Tables(_lists(folder / "users.dat", numbered=False), items=items)


def gowalla(folder: Path) -> Tables:
    """Gowalla, with the split of the NGCF and LightGCN papers."""
    return _published(*(_lists(folder / name, numbered=True) for name in ("train.txt", "test.txt")))


def _published(train: pd.DataFrame, test: pd.DataFrame, **tables: Any) -> Tables:
    rows = pd.concat([train, test], ignore_index=True)
    return Tables(rows, held_out=np.arange(len(rows)) >= len(train), **tables)


def _with_year(films: pd.DataFrame) -> pd.DataFrame:
    year = pd.to_numeric(films["title"].str.extract(r"\((\d{4})\)\s*$", expand=False))
    return films.assign(year=year)[["item", "title", "year", "genres"]]


def _lines(path: Path) -> list[str]:
    # Splitting bytes leaves alone the Unicode line separators that some names contain.
    return [line.decode(errors="replace") for line in path.read_bytes().splitlines()]


def _lists(path: Path, *, numbered: bool) -> pd.DataFrame:
    """Reads a line of items for each user, after the user's id or else after a count."""
    lines = [np.array(line.split(), dtype=np.int64) for line in _lines(path)]
    users = [line[0] for line in lines] if numbered else range(len(lines))
    return pd.DataFrame(
        {
            "user": np.repeat(users, [len(line) - 1 for line in lines]),
            "item": np.concatenate([line[1:] for line in lines]),
        }
    )
