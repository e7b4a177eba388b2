"""`tfgraphrec demo`: the whole path on the sample shop, leaving no file behind."""

import tempfile
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from tfgraphrec.cli.arguments import build_parser
from tfgraphrec.cli.commands.train import train_and_publish
from tfgraphrec.cli.console import Results, Status
from tfgraphrec.data.sample import Shop, sample_shop

_SHOWN = 5
_NEXT = """\
The demo's files are removed again. Now try your own:
  tfgraphrec train log.csv --user COL --item COL --time COL --out my_model"""


def run(options: Namespace) -> Status:
    shop, results = sample_shop(), Results()
    results.add("A generated shop's views and purchases. What will each customer buy next week?")
    with tempfile.TemporaryDirectory(prefix="tfgraphrec-demo-") as folder:
        train = ["train", "log", "--horizon", "7D", "--repeats", "--out", folder]
        status = train_and_publish(shop.log(users=None), build_parser().parse_args(train), results)
        if status == Status.DONE:
            results.add(_ask_export(Path(folder, "serving", "1"), shop))
            results.add(_NEXT)
    return status


def _ask_export(version: Path, shop: Shop) -> str:
    """What the latest customer did, and what the reloaded export recommends to them."""
    # By now it has been started, and quietly.
    import tensorflow as tf

    user, titles = shop.events["user"].iloc[-1], shop.items.set_index("item")["title"]
    latest = shop.events[shop.events["user"] == user].tail(_SHOWN)
    served = tf.saved_model.load(str(version))
    listed = served.signatures["serving_default"](user_id=tf.constant([user]))["item_id"]

    def lines(labels: Iterable[object], items: Iterable[str]) -> list[str]:
        return [f"  {x:<9} {item}  {titles[item]}" for x, item in zip(labels, items, strict=True)]

    return "\n".join(
        [
            f"The latest events of customer {user}:",
            *lines(latest["event"], latest["item"]),
            "The export, reloaded with TensorFlow alone, recommends:",
            *lines(range(1, _SHOWN + 1), listed.numpy()[0, :_SHOWN].astype(str)),
        ]
    )
