"""Uses an export's item embeddings in a Keras 3 model, to guess an item's category from its id.

    python examples/keras_3_embeddings.py savedmodels/lightgcn/1 items.csv

The table has the columns item and category. This program does not import tfgraphrec.
"""

import csv
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf


def classifier(folder: str, classes: int) -> keras.Model:
    embed = keras.layers.TFSMLayer(folder, call_endpoint="embed_items", trainable=False)
    item_id = keras.Input(shape=(), dtype="string")
    embedding = keras.layers.UnitNormalization()(embed(item_id)["embedding"])
    return keras.Model(item_id, keras.layers.Dense(classes, "softmax")(embedding))


def main(folder: str, table: str) -> None:
    with Path(table).open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    categories, labels = np.unique([row["category"] for row in rows], return_inverse=True)
    items = tf.data.Dataset.from_tensor_slices(([row["item"] for row in rows], labels))
    held_out = len(rows) // 4

    keras.utils.set_random_seed(0)
    model = classifier(folder, len(categories))
    # XLA has no string ops.
    model.compile(
        keras.optimizers.Adam(0.05),
        "sparse_categorical_crossentropy",
        metrics=["accuracy"],
        jit_compile=False,
    )
    model.fit(items.skip(held_out).batch(32), epochs=10, shuffle=False, verbose=0)
    _, accuracy = model.evaluate(items.take(held_out).batch(32), verbose=0)
    print(f"Keras {keras.__version__}, held-out accuracy {accuracy:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
