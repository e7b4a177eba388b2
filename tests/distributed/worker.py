"""One worker of the cluster in TF_CONFIG: `python -m tests.distributed.worker FOLDER`."""

import json
import sys
from pathlib import Path

import tfgraphrec as gr  # isort: skip

import tensorflow as tf
import tf_keras

from tests.cases import shop

EPOCHS = 12


def parts():
    return shop().data(rating=None).split()


def small(train):
    return gr.LightGCN(train, width=16, depth=1)


class Noting(gr.LightGCN):
    """Counts how often this worker has trained on each edge."""

    def train_step(self, batch):
        self.visits.scatter_nd_add(batch["edge"][:, None], tf.ones_like(batch["edge"]))
        return super().train_step(batch)


if __name__ == "__main__":
    folder, strategy = Path(sys.argv[1]), tf.distribute.MultiWorkerMirroredStrategy()
    train, valid, test = parts()
    with strategy.scope():
        model = Noting(train, width=16, depth=1)
    # Set past Keras, so that it is neither mirrored nor backed up.
    vars(model)["visits"] = tf.Variable(tf.zeros(len(train), tf.int32), trainable=False)
    first = []
    watch = tf_keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: first.append(model.visits.numpy().tolist())
    )
    model.fit(validation_data=valid, epochs=EPOCHS, callbacks=[watch], verbose=0)
    report = {
        "fingerprint": model.fingerprint().hex(),
        "visits": first[0],
        "ndcg": model.evaluate(test)["ndcg@10"],
        "exported": model.export(folder / "serving") is not None,
    }
    print(json.dumps(report))
