"""JSON Lines, Parquet, Arrow, workbooks, folders and archives."""

import gzip
import json
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tfgraphrec.data import Data
from tfgraphrec.errors import DataError
from tfgraphrec.files import limits

LONG = 2**62 + 1
ROWS = [[LONG, "007", 4.5], [2, "é", 3.0], [3, "007", 1.0]]
FRAME = pd.DataFrame(ROWS, columns=["user", "item", "rating"])
RECORDS = [*FRAME.to_dict("records"), {"user": None, "item": "x", "rating": 2}]
ITEMS = pd.DataFrame({"item": ["007", "é", "x", "y"], "price": [1, 2, 3, 4]})


def rows_of(source, **options):
    return Data(source, rating="rating", **options).events.to_numpy().tolist()


@pytest.fixture
def workbook(tmp_path):
    def save(hidden=(), **sheets):
        with pd.ExcelWriter(tmp_path / "shop.xlsx") as book:
            for title, frame in sheets.items():
                frame.to_excel(book, sheet_name=title, index=False)
                book.sheets[title].sheet_state = "hidden" if title in hidden else "visible"
        return tmp_path / "shop.xlsx"

    return save


@pytest.mark.parametrize("name", ["r.jsonl", "r.ndjson", "r.json", "r.JSONL.gz", "r.txt", "r.gz"])
@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n\r\n")])
def test_json_lines(write, name, start, end):
    raw = (start + end.join(map(json.dumps, RECORDS))).encode()
    assert rows_of(write(gzip.compress(raw) if name.endswith("gz") else raw, name)) == ROWS


def test_json_lines_with_mixed_types_and_absent_keys(write):
    text = '{"user":1,"item":"a","rating":"4","x":{}}\n{"item":7,"user":"1","rating":2,"x":[1]}'
    assert rows_of(write(text, "r.jsonl")) == [[1, "a", 4], [1, 7, 2]]
    items = write('{"item":"a","tags":["x","y"],"n":1.5}\n{"item":7,"ok":true}\n', "i.jsonl")
    features = Data(write(text, "r.jsonl"), items=items).item_features
    assert {x: f.kind for x, f in features.items()} == {
        "tags": "tags",
        "n": "number",
        "ok": "category",
    }


@pytest.mark.parametrize(("text", "row"), [('[{"user":1}]', 1), ('{"user":1}\n\n{"user":', 3)])
def test_other_json(write, text, row):
    with pytest.raises(DataError, match=f"row {row} is not a JSON object"):
        Data(write(text, "r.json"))


def test_arrow_and_what_streams_it(tmp_path):
    table = pa.Table.from_pylist(RECORDS)

    class Stream:
        """All that a Polars DataFrame is asked for."""

        def __arrow_c_stream__(self, requested_schema=None):
            return table.__arrow_c_stream__(requested_schema)

    pq.write_table(table, tmp_path / "r.parquet.gzip", compression="gzip")
    (tmp_path / "r.parquet.gz").write_bytes(
        gzip.compress((tmp_path / "r.parquet.gzip").read_bytes())
    )
    for source in (table, table.to_batches()[0], Stream(), *tmp_path.iterdir()):
        assert rows_of(source) == ROWS


@pytest.mark.skipif(not hasattr(pa, "string_view"), reason="This Arrow has no views of text.")
def test_text_as_polars_holds_it():
    view = pa.string_view()
    items = pa.table(
        {
            "item": pa.array(["007", "é"], view),
            "moods": pa.array([["a", "b"], []], pa.large_list(view)),
            "size": pa.DictionaryArray.from_arrays(
                pa.array([0, 0], "uint8"), pa.array(["S"], view)
            ),
        }
    )
    features = Data(FRAME, items=items).item_features.values()
    assert [feature.values.tolist() for feature in features] == [["a|b", ""], ["S", "S"]]


def test_a_folder_of_days(write, tmp_path):
    write(FRAME[:1].to_csv(index=False), "day2.csv")
    write("Item;USER;rating;note\né;2.0;3;x\nx;;2;guest\n", "day10.csv")
    write(gzip.compress(FRAME[2:].to_csv(index=False).encode()), "day11.csv.gz")
    for name, text in {"day3.csv": "user,item,rating\n", "day4.csv": "", ".DS_Store": "\0"}.items():
        write(text, name)
    assert rows_of(tmp_path) == ROWS
    assert "parts joined: 3, files without rows: 2" in str(Data(tmp_path))
    write("user,item,rating\n1,2,five\n", "day12.csv")
    with pytest.raises(DataError, match=r"row 2 of 'day12\.csv'"):
        rows_of(tmp_path)
    write(ITEMS.to_csv(index=False), "items.csv")
    with pytest.raises(DataError, match=r"'items\.csv'.*differ in columns.*pattern"):
        rows_of(tmp_path)
    assert rows_of(tmp_path / "day*.gz") == ROWS[2:]


def test_a_folder_of_parquet_parts(write, tmp_path):
    table = pa.Table.from_pylist(RECORDS).append_column("day", [[20240101, 20240102] * 2])
    pq.write_to_dataset(table, tmp_path, partition_cols=["day"])
    write("", "_SUCCESS")
    assert rows_of(tmp_path, time="day") == [
        [*ROWS[0], 1704067200],
        [*ROWS[2], 1704067200],
        [*ROWS[1], 1704153600],
    ]


def test_archives(tmp_path):
    path = tmp_path / "r.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("shop/r.csv", FRAME.to_csv(index=False))
        for name in ("shop/.DS_Store", "__MACOSX/shop/._r.csv", "README.txt"):
            archive.writestr(name, "\0")
    assert rows_of(path) == ROWS
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("shop/items.csv", ITEMS.to_csv(index=False))
    with pytest.raises(DataError, match=r"r\.zip#"):
        rows_of(path)
    assert len(Data(f"{path}#r.csv", items=f"{path}#items.csv").item_ids) == 4


def test_sheets_with_the_same_columns_are_one_table(workbook):
    path = workbook(Jan=FRAME[1:2], Feb=FRAME[2:], Copy=FRAME, hidden=["Copy"])
    assert rows_of(path) == ROWS[1:]
    assert "sheet: Jan, Feb" in str(Data(path))
    assert rows_of(path, sheet="feb") == rows_of(f"{path}#Feb") == ROWS[2:]
    with pytest.raises(DataError, match=r"no sheet 'Mar'. Its sheets are 'Jan'"):
        rows_of(path, sheet="Mar")
    with pytest.raises(DataError, match=r"'Feb' has other headers.*sheet="):
        rows_of(workbook(Jan=FRAME, Feb=FRAME.rename(columns={"user": "usr"})))


@pytest.mark.parametrize(
    ("titles", "ends"), [("ratings items social", "ab"), ("A B C", ["follower", "followed"])]
)
def test_each_table_finds_its_sheet(workbook, titles, ends):
    tables = (FRAME[1:], ITEMS, pd.DataFrame([[3, 2]], columns=list(ends)))
    path = workbook(**dict(zip(titles.split(), tables, strict=True)))
    data = Data(path, rating="rating", items=path, social=path)
    assert (len(data), list(data.item_features), data.links.tolist()) == (2, ["price"], [[1, 0]])


def test_ratings_are_not_taken_for_links(workbook):
    path = workbook(A=FRAME[1:], B=pd.DataFrame({"a": [3], "b": [2]}))
    with pytest.raises(DataError, match="Name a sheet"):
        Data(path, social=path)
    assert len(Data(path, social=f"{path}#B").links) == 1


def test_a_cell_in_a_far_corner_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["NTO300000"] = "stray"
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(DataError, match="larger than the limit"):
        Data(tmp_path / "far.xlsx")


def test_limits_hold_for_all_parts_together_and_before_unpacking(workbook, tmp_path, monkeypatch):
    many = pd.DataFrame({"user": [1] * 3000, "item": 1})
    book = workbook(A=many)
    many.to_parquet(tmp_path / "r.parquet")
    (folder := tmp_path / "days").mkdir()
    for day in range(3):
        many[:2000].to_csv(folder / f"{day}.csv.gz", index=False)
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 20_000)
    for path in (folder, tmp_path / "r.parquet", book):
        with pytest.raises(DataError, match="larger than the limit"):
            Data(path)
