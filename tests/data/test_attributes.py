import numpy as np
import pandas as pd
import pytest

from tfgraphrec.data import Data
from tfgraphrec.errors import DataError

EVENTS = pd.DataFrame({"user": ["ann", "ann", "bob"], "item": [1, 2, 4]})
ITEMS = pd.DataFrame(
    {
        "item": [3, 1, 2],
        "title": ["Up", None, "Heat"],
        "price": [1e9, np.inf, 2.5],
        "brand": ["NA", "acme", None],
        "moods": [["dark", "slow"], [], ["fun"]],
        "look": [[0.5, 1.0], None, [2.0, 3.0]],
        "link": ["https://example.com/3", "https://example.com/1", None],
    }
)


@pytest.mark.parametrize("form", ["frame", "csv", "parquet"])
def test_kinds_and_raw_values(tmp_path, form):
    items = ITEMS
    if form != "frame":
        items = tmp_path / f"items.{form}"
        getattr(ITEMS, f"to_{form}")(items)
    data = Data(EVENTS, items=items)
    found = {name: (f.kind, f.values.tolist()) for name, f in data.item_features.items()}
    gap = [np.nan, np.nan]
    expected = {
        "title": ("text", ["", "Heat", "Up", ""]),
        "price": ("number", [np.nan, 2.5, 1e9, np.nan]),
        "brand": ("category", ["acme", "", "NA", ""]),
        "moods": ("tags", ["", "fun", "dark|slow", ""]),
        "look": ("vector", [gap, [2, 3], [0.5, 1], gap]),
    }
    np.testing.assert_equal(found, expected)
    assert data.item_ids.values.tolist() == [1, 2, 3, 4]
    assert data.summary()["item_features"]["link"] == {"kind": "ignore"}


@pytest.mark.parametrize(
    ("name", "cell", "kind"),
    [
        ("x", lambda n: f"{n}.5 kg", "number"),
        ("x", lambda n: f"a|b{n % 3}", "tags"),
        ("x", lambda n: f"The story of {n}", "text"),
        ("x", lambda n: f"New York {n % 3}", "category"),
        ("x", lambda n: f"0{n % 3}123", "category"),
        ("x", lambda n: n % 2 == 0, "category"),
        ("brand_id", lambda n: n % 3, "category"),
        ("x", lambda n: f"hash{n}", "ignore"),
        ("x", lambda n: f"2024-01-{n % 9 + 1:02}", "ignore"),
        ("x", lambda n: None, "ignore"),
    ],
)
def test_inference(name, cell, kind):
    items = pd.DataFrame({"item": range(30), name: [cell(n) for n in range(30)]})
    assert Data(EVENTS, items=items).summary()["item_features"][name]["kind"] == kind


def test_overriding_kinds():
    data = Data(EVENTS, items=ITEMS.iloc[:, :3], features={"Price": "category", "title": "ignore"})
    assert list(data.item_features) == ["price"]
    assert data.item_features["price"].values.tolist() == ["inf", "2.5", "1000000000", ""]


def test_text_does_not_depend_on_the_system_that_saved_it(write):
    items = write('item,title\r\n1,"Cre\u0300me\u00a0pot\r\nlarge"\r\n')
    assert Data(EVENTS, items=items).item_features["title"].values[0] == "Crème pot\nlarge"


def test_a_file_without_a_header_has_its_ids_first(write):
    items = write("1::Alien: Part 2, The::Horror|Space\n2::Up::Family\n", "movies.dat")
    features = Data(EVENTS, items=items, features={"1": "text"}).item_features
    assert features["1"].values.tolist() == ["Alien: Part 2, The", "Up", ""]
    assert features["2"].kind == "tags"


@pytest.mark.parametrize(
    ("text", "features", "message"),
    [
        ("item,a\n1,x\n2,y\n1,z\n", {}, "row 4: the id '1' is also in row 2"),
        ("item,a\nsku-1,x\n", {}, r"none of its ids \('sku-1'\).*\('1', '2', '4'\)"),
        ("sku,a\nx,y\n", {}, "no column 'item'"),
        ("item,a\n1,2\n2,3\nTotal,5\n", {}, "row 4.*totals"),
        ("item,a\n1,2\n2,two\n", {"a": "number"}, "column 'a', row 3: 'two' is not a number"),
        ("item,a\n1,1 2\n2,1 2 3\n", {"a": "vector"}, "row 3.*3 numbers, not 2"),
        ("item,a\n1,x\n", {"b": "text"}, "names 'b'"),
        ("item,a\n1,x\n", {"a": "words"}, "Use one of"),
    ],
)
def test_messages(write, text, features, message):
    with pytest.raises(DataError, match=message):
        Data(EVENTS, items=write(text), features=features)


def test_further_tables_take_the_kinds_of_the_first():
    data = Data(EVENTS, items=ITEMS)
    ids, features = data.read_features("item", pd.DataFrame({"item": [9, 1], "Brand": [7, None]}))
    assert ids.values.tolist() == [9, 1]
    assert features["brand"].values.tolist() == ["7", ""]
    assert features["look"].values.shape == (2, 2)
    assert features["look"].missing.all()
    with pytest.raises(DataError, match="none of the feature columns"):
        data.read_features("item", pd.DataFrame({"item": [9], "colour": ["red"]}))
    with pytest.raises(DataError, match="3 numbers, not 2"):
        data.read_features("item", pd.DataFrame({"item": [9], "look": [[1.0, 2.0, 3.0]]}))


@pytest.mark.parametrize(("name", "options"), [("genres", {}), ("x", {}), ("y", {"y": "tags"})])
@pytest.mark.parametrize("mark", [", ", ";", "|"])
def test_lists_joined_by_commas_or_semicolons(name, options, mark):
    cells = [f"Action{mark}Comedy", "Comedy", f"Drama{mark}Action"]
    data = Data(EVENTS, items=pd.DataFrame({"item": [1, 2, 4], name: cells}), features=options)
    assert data.item_features[name].values.tolist() == ["Action|Comedy", "Comedy", "Drama|Action"]


def test_a_comma_need_not_join_a_list():
    items = pd.DataFrame({"item": [1, 2], "city": ["Portland, OR", "Salem, OR"]})
    features = Data(EVENTS, items=items.assign(tags=["Home, garden|new", "a, b"])).item_features
    assert (features["city"].kind, features["tags"].values[1]) == ("category", "a, b")


@pytest.mark.parametrize("name", ["isbn", "x"])
def test_a_code_is_a_code(write, name):
    codes = [*(str(1439655480 + n) for n in range(99)), "043965548X"]
    items = write(pd.DataFrame({"item": range(100), name: codes}).to_csv(index=False))
    assert Data(EVENTS, items=items).summary()["item_features"][name] == {"kind": "ignore"}


@pytest.mark.parametrize("features", [{}, {"year": "number", "look": "vector"}])
def test_rare_bad_cells_are_missing_and_counted(write, features):
    years, looks = ["199O", "19 95", *["1995"] * 28], ["[1.5]", *["[1.5, 2]"] * 29]
    items = pd.DataFrame({"item": range(30), "year": years, "look": looks})
    data = Data(EVENTS, items=write(items.to_csv(index=False)), features=features)
    assert [int(x.missing.sum()) for x in data.item_features.values()] == [2, 1]
    assert "unreadable cells in year: 2, unreadable cells in look: 1" in str(data)


def test_an_id_column_of_another_name(write):
    items = write("Anime list\nprice,anime_ids\n5,1\n5,1\n6,\n")
    with pytest.raises(DataError, match="items_id="):
        Data(EVENTS, items=items)
    data = Data(EVENTS, items=items, items_id="anime_ids")
    assert "rows read: 3, rows without an id skipped: 1" in str(data)
    for name in ("anime_ids", "item"):
        more = data.merged(items=pd.DataFrame({name: [2, 4], "price": [7, 8]}))
        assert more.item_features["price"].values.tolist() == [5, 7, 8]
