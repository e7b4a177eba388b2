"""Files as people save them give the same rows as a clean one, or a message with the cause."""

import bz2
import gzip
import itertools
import lzma
import zipfile

import pandas as pd
import pytest

from tfgraphrec.data import Data
from tfgraphrec.errors import DataError
from tfgraphrec.files import limits

CLEAN = "user,item,rating\nJosé,007,4.5\nZoë,12,3\nJosé,12,1\n"
ROWS = [["José", "007", 4.5], ["Zoë", "12", 3.0], ["José", "12", 1.0]]
HEADER, BODY = CLEAN.split("\n", 1)


def rows_of(path, **options):
    return Data(path, **{"rating": "rating", **options}).interactions.to_numpy().tolist()


SPELLINGS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "lined up": "user  item rating\nJosé   007    4.5\n Zoë    12      3\nJosé    12      1\n",
    "double colons": CLEAN.replace(",", "::"),
    "padded": CLEAN.replace(",", " , "),
    "quotes after spaces": CLEAN.replace(",007,", ', "007", '),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "bom": "\ufeff" + CLEAN,
    "header case": " USER,Item ,Rating\n" + BODY,
    "titles": "Ratings of our shop\nExported,2024-01-31\n\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\nZoë", "\n\n,,\n  \nZoë") + "\n\n",
    "repeated header": CLEAN.replace("Zoë", HEADER + "\nZoë"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "trailing separators": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "short rows": HEADER + ",note\n" + BODY.replace(",3\n", ',3,"two\nlines, ""quoted"""\n'),
    "backslash quotes": HEADER + ",note\n" + BODY.replace("\n", ',"5\\" disk"\n'),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings_of_one_table(write, name):
    assert rows_of(write(SPELLINGS[name])) == ROWS


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("cp1252", "Åsa Müller"),
        ("utf-16", "Zoë"),
        ("utf-16-le", "Zoë"),
        ("cp1251", "Москва книга"),
        ("cp932", "東京の本屋さん"),
        ("gb18030", "北京的书店很好"),
        ("cp949", "서울 책방 좋아요"),
        ("utf-8", "聊互慨吭" * 5),
    ],
)
def test_encodings(write, encoding, name):
    text = f"user,item,rating\nann,1,2\n{name},1,5\nbob,2,3\n"
    assert rows_of(write(text, encoding=encoding))[1] == [name, 1, 5]


def test_first_accent_far_down(write):
    text = "user,item,rating\n" + "ann,1,2\n" * 40_000 + "José,1,5\n"
    assert rows_of(write(text, encoding="cp1252"))[1] == ["José", 1, 5]


def test_named_encoding(write):
    path = write(CLEAN, encoding="cp850")
    assert rows_of(path, encoding="cp850") == ROWS
    with pytest.raises(DataError, match="row 2 is not utf-8"):
        rows_of(path, encoding="utf-8")
    with pytest.raises(DataError, match="no encoding 'klingon'"):
        rows_of(path, encoding="klingon")


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed(write, suffix, module):
    packed = module.compress(CLEAN.encode())
    assert rows_of(write(packed, f"r.csv.{suffix}")) == ROWS
    with pytest.raises(DataError, match="cannot be read"):
        rows_of(write(packed[:-9], f"cut.csv.{suffix}"))


def test_zip_parquet_and_xlsx(tmp_path):
    with zipfile.ZipFile(tmp_path / "r.zip", "w") as archive:
        archive.writestr("r.csv", CLEAN)
    frame = pd.DataFrame(ROWS, columns=["user", "item", "rating"])
    frame.to_parquet(tmp_path / "r.parquet")
    with pd.ExcelWriter(tmp_path / "r.xlsx") as book:
        pd.DataFrame({"About": ["our ratings"]}).to_excel(book, sheet_name="cover")
        frame.to_excel(book, sheet_name="ratings", index=False, startrow=2, startcol=1)
    for name in ("r.zip", "r.parquet", "r.xlsx"):
        assert rows_of(tmp_path / name) == ROWS


@pytest.mark.parametrize("separator", [",", "\t", " ", "::"])
@pytest.mark.parametrize("options", [{"user": 0, "item": "1", "rating": 2}, {"rating": "2"}])
def test_columns_by_position(write, separator, options):
    data = Data(write(BODY.replace(",", separator)), **options)
    assert data.columns.names == {"user": "user", "item": "item", "rating": "rating"}
    assert data.interactions.to_numpy().tolist() == ROWS


def test_no_header_and_no_options_takes_the_first_two_columns(write):
    assert Data(write("1\t10\t5\n2\t10\t3\n")).interactions.to_numpy().tolist() == [
        [1, 10],
        [2, 10],
    ]


def test_a_header_is_never_taken_for_a_row(write):
    path = write("customer,sku\n1,10\ncustomer,sku\n2,10\n")
    assert Data(path, user=0, item=1).user_ids.values.tolist() == [1, 2]
    with pytest.raises(DataError, match=r"no column 'user'. Its columns are 'customer', 'sku'"):
        Data(path)


def test_skipped_rows_are_counted(write):
    data = Data(write(f"Shop\n\n{CLEAN}\n{HEADER}\nZoë,12,5\n"), rating="rating")
    read = data.summary()["read"]["interactions"]
    counts = ["rows_read", "title_rows", "empty_rows", "repeated_headers", "repeats_merged"]
    assert [read[key] for key in counts] == [4, 2, 1, 1, 1]
    assert "repeats: 1" in str(data)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ("\n \n", "the file is empty"),
        (HEADER, "there are no rows"),
        ("user,item,ratng\na,b,1\n", "Did you mean 'ratng'"),
        ("user,item,rating,rating\na,b,1,2\n", "2 columns are named 'rating'"),
        (f"Shop\n\n{CLEAN}\nann,5,five\n", "column 'rating', row 8: 'five' is not a number"),
        (CLEAN + "ann,5\n", "column 'rating', row 5"),
        (CLEAN + "Total,3,8.5\n", "column 'user', row 5: 'Total' starts a row of totals"),
        (CLEAN + "ann,5,4,5\n", "row 5 has 4 cells"),
        (f'{HEADER},note\na,b,1,"oops\nc,d,2\n', "row 2 has a quote"),
        (CLEAN + "a\0,b,1\n", "(zero byte|row 5)"),
    ],
)
def test_messages_name_the_file_and_the_cause(write, text, message):
    with pytest.raises(DataError, match=f"table.csv.*{message}"):
        rows_of(write(text))


def test_what_is_no_table(write, tmp_path):
    for source, message in [
        (tmp_path / "absent.csv", "no such file"),
        (tmp_path / "*.tsv", "no file with rows"),
        (write(CLEAN, "r.xls"), "Save it as CSV"),
        (write(CLEAN, "r.xlsx"), "cannot be read"),
        (write(CLEAN, "r.parquet"), "cannot be read"),
        ([("ann", 1)], "not list"),
    ]:
        with pytest.raises(DataError, match=message):
            Data(source)


def test_limits(write, monkeypatch):
    with pytest.raises(DataError, match="longer than the limit of 1 MiB"):
        Data(write(gzip.compress(b"a" * 2**22, 1), "long.csv.gz"))
    with pytest.raises(DataError, match="10,002 columns"):
        Data(write("user,item" + ",x" * 10_000))
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    with pytest.raises(DataError, match="3 rows, and the limit is 2"):
        Data(write(CLEAN))
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    for path in (write(CLEAN * 100), write(gzip.compress(CLEAN.encode() * 100), "r.gz")):
        with pytest.raises(DataError, match="larger than the limit"):
            Data(path)


@pytest.mark.parametrize(
    "top", ["", "from,to\n", "Friends\n\nFollower,Followed\n", "Exported,today\n\nfrom,to\n"]
)
def test_social_files_with_and_without_a_header(write, top):
    social = write(top + "Zoë,José\nJosé,newcomer\nZoë,José\nZoë,Zoë\n", "social.csv")
    data = Data(write(CLEAN), social=social)
    assert data.user_ids.keys[data.links].tolist() == [["José", "newcomer"], ["Zoë", "José"]]
    read = data.summary()["read"]["social"]
    assert (read["repeats_merged"], read["self_links"]) == (1, 1)


@pytest.mark.parametrize(
    ("text", "users"),
    [
        ("ann,1\nbob,2\n\ncat,X1\ndan,3\n", ["ann", "bob", "cat", "dan"]),
        ("who,what\nann,1\n\nwho,what\nbob,2\n", ["ann", "bob"]),
        ("Exported,today\n\n1,7,5\n2,7,3\n", [1, 2]),
    ],
)
def test_only_a_preamble_is_skipped_above_an_empty_row(write, text, users):
    assert Data(write(text), user=0, item=1).user_ids.values.tolist() == users


WESTERN = ["Amélie", "Déjà vu à l'été", "Zoë", "Ærø", "Niño", "café", "€10", "Größe", "it’s"]


@pytest.mark.parametrize("pair", list(itertools.combinations(WESTERN, 2)))
def test_a_few_western_accents_are_right_or_need_a_word(write, pair):
    path = write("user,item\n" + "".join(f"u{n},{pair[n % 2]}\n" for n in range(44)), "t", "cp1252")
    try:
        data = Data(path)
    except DataError as error:
        assert "encoding=" in str(error)
        data = Data(path, encoding="cp1252")
    assert set(data.item_ids.values) == set(pair)


def test_later_files_are_unicode_or_in_the_named_encoding(write):
    text = "user,item\nŁukasz,żółw\n"
    data = Data(write(text, encoding="cp1250"), encoding="cp1250")
    assert [len(data.merged(write(text, encoding=x))) for x in ("cp1250", "utf-8")] == [1, 1]
    assert "encoding" not in str(Data(write("user,item\nann,a\n")))


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
@pytest.mark.parametrize(
    "notes", [['"Big', "b", 'one"', "d"], ['"a', "b", '"c', '"d"'], ['"', *"bcd"]]
)
def test_stray_quotes_join_no_rows(write, separator, notes):
    rows = [["user", "note", "item"], *([f"u{n}", x, '"7"'] for n, x in enumerate(notes))]
    data = Data(write("".join(separator.join(row) + "\n" for row in rows)))
    assert data.interactions.to_numpy().tolist() == [[f"u{n}", 7] for n in range(4)]


@pytest.mark.parametrize(
    "text", ["0 7 8 9 5\n1 7 8\n2 9 5 4\n", "0 7\n1 7 8 9\n", "milk,tea\negg\njam,egg,tea\n"]
)
def test_one_basket_a_line(write, text):
    with pytest.raises(DataError, match="one row per user-item pair"):
        Data(write(text))


def test_a_named_separator(write):
    assert rows_of(write(CLEAN.replace(",", "~")), separator="~") == ROWS
    assert rows_of(write(CLEAN.replace(",", "\t")), separator=r"\t") == ROWS


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("id,follower_id,followed_id\n1,2,3\n", {}),
        ("followee,follower\n3,2\n", {}),
        ("id,user_id,follower_id,since\n1,3,2,2024\n", {}),
        ("id,userId,friendId\n1,2,3\n", {}),
        ("a,b,strength\n2,3,1\n", {}),
        ("a,b\n3,2\n,1\n", {"follower": "b"}),
        ("id,a,b\n1,3,2\n", {"follower": "b", "followed": 1}),
    ],
)
def test_social_columns_go_by_their_names(write, text, options):
    data = Data(pd.DataFrame({"user": [1, 2, 3], "item": 1}), social=write(text), **options)
    assert data.user_ids.values[data.links].tolist() == [[2, 3]]


@pytest.mark.parametrize(
    "text", ["id,a,b\n1,2,3\n", "id,follower\n1,2\n2,3\n3,1\n4,1\n", "since,a,b\n2024,2,3\n"]
)
def test_social_columns_in_doubt(write, text):
    with pytest.raises(DataError, match="follower= and followed="):
        Data(pd.DataFrame({"user": [1, 2, 3], "item": 1}), social=write(text))
