import numpy as np
import pandas as pd
import pytest

from tfgraphrec.data.sample import sample_shop


@pytest.fixture(scope="module")
def shop():
    return sample_shop()


def test_shape(shop):
    data = shop.data()
    assert (len(data.user_ids), len(data.item_ids)) == (600, 400)
    assert 26 < len(data) / 600 < 34
    assert data.levels.tolist() == [1, 2, 3, 4, 5]
    kinds = [f.kind for f in (data.user_features | data.item_features).values()]
    assert kinds == ["number", "category", "text", "category", "tags", "number"]
    assert 0 < data.user_features["age"].missing.mean() < 0.1
    assert shop.data(rating=None).feedback == "implicit"


def test_the_seed_decides(shop):
    pd.testing.assert_frame_equal(sample_shop().ratings, shop.ratings)
    assert not sample_shop(seed=1).ratings.equals(shop.ratings)


def test_tastes_drive_picks_ratings_and_friendships(shop):
    rows = shop.ratings.merge(shop.items, on="item")
    favourite = pd.crosstab(rows["user"], rows["category"]).idxmax(axis=1)
    own = rows["category"] == rows["user"].map(favourite)
    assert own.mean() > 0.35
    assert rows["rating"][own].mean() - rows["rating"][~own].mean() > 0.8
    assert (
        shop.social["follower"].map(favourite) == shop.social["followed"].map(favourite)
    ).mean() > 0.6
    ages = shop.users.groupby(shop.users["user"].map(favourite))["age"].mean()
    assert np.ptp(ages) > 25


def test_popularity_is_skewed(shop):
    counts = shop.ratings["item"].value_counts()
    assert counts.iloc[:40].sum() > 0.22 * counts.sum()


def test_the_log_has_repeats_trends_sequels_and_views(shop):
    facts = shop.log().summary()["events"]
    assert 23_000 < facts["count"] < 27_000
    assert facts["repeats"] > 3000
    assert 100 < facts["returns"] < 400
    bought = shop.events.query("event == 'purchase' and quantity > 0")
    days = bought.groupby("item")["time"].std() / 86_400
    assert 60 < (days < 7).sum() < 100
    after = bought.assign(after=bought.groupby("user")["item"].shift(-1)).query("item != after")
    assert after.value_counts(["item", "after"]).iloc[:20].min() > 6
    views = shop.events.query("event == 'view'").merge(bought, on=["user", "item"])
    assert (views["time_y"] - views["time_x"]).between(0, 2 * 86_400).sum() > len(bought) / 2


def test_the_smallest_shop_has_a_log():
    assert len(sample_shop(users=8, items=8).log()) > 8
