import json

import numpy as np
import pandas as pd
import pytest

from tfgraphrec.data import Data
from tfgraphrec.errors import DataError


def test_round_trip_without_pickle(tmp_path):
    users = ["007", "line\nbreak ", "東京", 2**64 - 1, 5]
    events = pd.DataFrame({"user": users, "item": [1, 2, 3, 1, 2], "r": [1, 2, 3, 4, 5.5]})
    items = pd.DataFrame({"item": [1, 3], "a/b": ["é", ""], "v": [[1.0, 2.0], None], "n": [1, 2]})
    data = Data(events, rating=2, positive=3, items=items, social=pd.DataFrame([[5, "007"]]))
    meta, arrays = data.to_arrays()
    np.savez(tmp_path / "data.npz", **arrays)
    with np.load(tmp_path / "data.npz", allow_pickle=False) as saved:
        again = Data.from_arrays(json.loads(json.dumps(meta)), saved)

    assert again.interactions["user"].tolist() == users
    assert again.item_features["a/b"].values.tolist() == ["é", "", ""]
    assert (again.columns, again.summary()) == (data.columns, data.summary())
    np.testing.assert_equal(again.to_arrays(), (meta, arrays))


def test_other_formats_and_damage(small_shop):
    meta, arrays = small_shop.to_arrays()
    with pytest.raises(DataError, match="format 99"):
        Data.from_arrays(meta | {"format": 99}, arrays)
    del arrays["links"]
    with pytest.raises(DataError, match="damaged"):
        Data.from_arrays(meta, arrays)
