"""Calls an export from a program that has only TensorFlow.

python examples/tensorflow_only.py savedmodels/gcmc/1 u007 u042
"""

import json
import sys

import tensorflow as tf


def main(folder: str, *users: str) -> None:
    # The signatures work for as long as this object lives.
    model = tf.saved_model.load(folder)
    lists = model.signatures["serving_default"](user_id=tf.constant(users))
    for user, items, scores in zip(users, lists["item_id"], lists["score"], strict=True):
        pairs = zip(items.numpy(), scores.numpy().tolist(), strict=True)
        # A short list is padded with the id "".
        print(json.dumps({user: {item.decode(): score for item, score in pairs if item}}))


if __name__ == "__main__":
    main(*sys.argv[1:])
