"""`tfgraphrec demo`: the whole path on the sample shop, leaving no file behind."""

import tempfile
from argparse import Namespace
from pathlib import Path

import pandas as pd

from tfgraphrec.cli.arguments import build_parser
from tfgraphrec.cli.commands.train import train_and_publish
from tfgraphrec.cli.console import Results, Status
from tfgraphrec.data.sample import Shop, sample_shop

_SHOWN = 5
_NEXT = """\
The demo's files are removed again. Now try your own:
  tfgraphrec train ratings.csv --user COL --item COL --rating COL --out my_model"""


def run(options: Namespace) -> Status:
    shop, results = sample_shop(), Results()
    results.add("A generated shop, whose customers' tastes the model has to find.")
    with tempfile.TemporaryDirectory(prefix="tfgraphrec-demo-") as folder:
        options = build_parser().parse_args(["train", "shop", "--out", folder])
        status = train_and_publish(shop.data(social=None), options, results)
        if status == Status.DONE:
            results.add(_ask_export(Path(folder, "serving", "1"), shop))
            results.add(_NEXT)
    return status


def _ask_export(version: Path, shop: Shop) -> str:
    """What one customer liked, and what the reloaded export recommends to them."""
    # By now it has been started, and quietly.
    import tensorflow as tf

    user, titles = shop.ratings["user"].min(), shop.items.set_index("item")["title"]
    served = tf.saved_model.load(str(version))
    listed = served.signatures["serving_default"](user_id=tf.constant([user]))["item_id"]
    items = listed.numpy()[0, :_SHOWN].astype(str)
    score = served.signatures["score"]
    pairs = {"user_id": tf.constant([user] * len(items)), "item_id": tf.constant(items)}
    if "time" in score.structured_input_signature[1]:
        pairs["time"] = tf.zeros(len(items), tf.int64)
    stars = score(**pairs)["score"]
    liked = shop.ratings[shop.ratings["user"] == user].set_index("item")["rating"].nlargest(_SHOWN)

    def lines(ratings: pd.Series) -> list[str]:
        return [f"  {item}  {titles[item]:<42}{x:.1f} stars" for item, x in ratings.items()]

    return "\n".join(
        [
            f"Customer {user} liked:",
            *lines(liked),
            "The export, reloaded with TensorFlow alone, recommends and predicts:",
            *lines(pd.Series(stars.numpy(), items)),
        ]
    )
