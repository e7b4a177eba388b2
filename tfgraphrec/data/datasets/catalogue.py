"""Where each public data set comes from, and which reader it needs."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tfgraphrec.data.datasets import readers


@dataclass(frozen=True)
class Download:
    """A file, or a zip archive of files, with its checksum as "algorithm:digest"."""

    url: str
    checksum: str


@dataclass(frozen=True)
class Entry:
    """A public data set.

    Attributes:
        read: Makes tables of the files in a folder.
        files: The names of the files that `read` needs.
        home: Where a person finds those files.
        downloads: What to fetch for them. It is empty where no checksum is known.
    """

    read: Callable[[Path], readers.Tables]
    files: tuple[str, ...]
    home: str
    downloads: tuple[Download, ...] = ()


_GITHUB = "https://raw.githubusercontent.com"
_GOWALLA = f"{_GITHUB}/kuandeng/LightGCN/b067ec05f16a24e0e1efe63cd82385f0c469af20/Data/gowalla"
_TANG = "https://www.cse.msu.edu/~tangjili/trust.html"
_TRUST_FILES = ("rating.mat", "trustnetwork.mat")
_GMCF = Entry(
    readers.gmcf,
    ("implicit_ratings.csv", "user_dict.json", "item_dict.json", "feature_dict.json"),
    "https://github.com/ruizhang-ai/GMCF_Neural_Graph_Matching_based_Collaborative_Filtering "
    "(convert its pickled dictionaries to JSON, as docs/data.md describes)",
)


def _grouplens(
    read: Callable[[Path], readers.Tables], files: tuple[str, ...], archive: str, checksum: str
) -> Entry:
    url = f"https://files.grouplens.org/datasets/{archive}.zip"
    return Entry(read, files, url, (Download(url, checksum),))


def _monti(folder: str, sha256: str) -> Entry:
    file = "training_test_dataset.mat"
    download = Download(f"{_GITHUB}/riannevdberg/gc-mc/{folder}/{file}", f"sha256:{sha256}")
    return Entry(readers.monti, (file,), "https://github.com/riannevdberg/gc-mc", (download,))


def _citeulike(read: Callable[[Path], readers.Tables], name: str, sha256: dict[str, str]) -> Entry:
    downloads = tuple(
        Download(f"{_GITHUB}/js05212/{name}/master/{file}", f"sha256:{digest}")
        for file, digest in sha256.items()
    )
    return Entry(read, tuple(sha256), f"https://github.com/js05212/{name}", downloads)


CATALOGUE = {
    "ml-100k": _grouplens(
        readers.movielens_100k,
        ("u1.base", "u1.test", "u.user", "u.item", "u.genre"),
        "movielens/ml-100k",
        "md5:0e33842e24a9c977be4e0107933c0723",
    ),
    "ml-1m": _grouplens(
        readers.movielens_1m,
        ("ratings.dat", "users.dat", "movies.dat"),
        "movielens/ml-1m",
        "md5:c4d9eecfca2ab87c1945afe126590906",
    ),
    "ml-latest-small": _grouplens(
        readers.movielens_latest,
        ("ratings.csv", "movies.csv"),
        "movielens/ml-latest-small",
        "sha256:696d65a3dfceac7c45750ad32df2c259311949efec81f0f144fdfb91ebc9e436",
    ),
    "hetrec2011-lastfm-2k": _grouplens(
        readers.lastfm,
        ("user_artists.dat", "user_friends.dat", "artists.dat"),
        "hetrec2011/hetrec2011-lastfm-2k",
        "md5:296d61afe4e8632b173fc2dd3be20ce2",
    ),
    "flixster": _monti(
        "775676697b1770cf40a6327b814aab70a48c9078/rec_gae/data/flixster",
        "8b07e0387edfe7ffdccead2826bb3844ddbd9e6a8ccba264ce81a3b59b273197",
    ),
    "douban": _monti(
        "a461c4def00124920bdf09b5024a1f3dabe8bc3b/gcmc/data/douban",
        "1f4476321cbfe0f606e7e35d0695ca15447a1b0b2c811df130109b6cb9a067ae",
    ),
    "yahoo_music": _monti(
        "a461c4def00124920bdf09b5024a1f3dabe8bc3b/gcmc/data/yahoo_music",
        "56a80de836537544d0d6ba36fc59937dfe87f738ac5e2a701cc8226faf4f31ec",
    ),
    "ciao": Entry(
        readers.trust_network,
        _TRUST_FILES,
        _TANG,
        (
            Download(
                f"{_GITHUB}/Wang-Shuo/GraphRec_PyTorch/"
                "3ad7de9ae5b52676e8345ebee87e9b47b2e75ad8/dataset/Ciao/rating.mat",
                "sha256:aa793568686285a93286ba9e56954fcce347370ad2e58c785760362ab12d2c2c",
            ),
            Download(
                f"{_GITHUB}/Wang-Shuo/GraphRec_PyTorch/"
                "dbdde6383c0e2e5dff34ac07429ba1c34686064b/datasets/Ciao/trustnetwork.mat",
                "sha256:0a8963ed22e6b534ce8d14e478f54ce0af6f5a3440a67ed5a35e62486580ce3a",
            ),
        ),
    ),
    "epinions": Entry(readers.trust_network, _TRUST_FILES, _TANG),
    "filmtrust": Entry(
        readers.filmtrust,
        ("ratings.txt", "trust.txt"),
        "https://guoguibing.github.io/librec/datasets/filmtrust.zip",
        (
            Download(
                "https://guoguibing.github.io/librec/datasets/filmtrust.zip",
                "sha256:de4a55cb4ae26f663d88e9ad1ba1fae2d0d6d7a7499e37dc5245bab470c2d13c",
            ),
        ),
    ),
    "book-crossing": Entry(
        readers.book_crossing,
        ("BX-Book-Ratings.csv.gz",),
        "http://www2.informatik.uni-freiburg.de/~cziegler/BX/ (gzip BX-Book-Ratings.csv)",
    ),
    "gmcf-ml-1m": _GMCF,
    "gmcf-book-crossing": _GMCF,
    "citeulike-t": _citeulike(
        readers.citeulike_t,
        "citeulike-t",
        {
            "users.dat": "02d5d429b2c0362e0ed79f6ef204666b4092563d21493abf4dfb521e8a7078bf",
            "mult.dat": "5ed81e6fdbf8d475122d4a18d622202571ac80f27be017e194a1957da585283d",
            "vocabulary.dat": "d58f0e6ce40da9e57c7ad6bbb2d0f1351730e3ecfcbbdf14eec07d493ce539e1",
        },
    ),
    "citeulike-a": _citeulike(
        readers.citeulike_a,
        "citeulike-a",
        {
            "users.dat": "53211d82c14ff261e595634d285ed9fbf8049cf81dcb751d924d695b9612a02c",
            "item-tag.dat": "0f7b432796a5038ed2631c02b99d70e636123673afc11bf9e051de5b49467890",
            "tags.dat": "c02b3e5ee1a57f88f3a598b2040018bb198f54cd0c11116fa7a0db905b6f60e3",
        },
    ),
    "gowalla": Entry(
        readers.gowalla,
        ("train.txt", "test.txt"),
        "https://github.com/kuandeng/LightGCN (Data/gowalla)",
        (
            Download(
                f"{_GOWALLA}/train.txt",
                "sha256:7244696fdeb23911319cf7b689f2e15a3c4c92549c873a5677b44e3f13cc3e62",
            ),
            Download(
                f"{_GOWALLA}/test.txt",
                "sha256:099a2a73924e4b754dc6efd730d764f492321b53c38eb93298850c83acf57be3",
            ),
        ),
    ),
}
