"""The names under which weights are saved."""

from collections.abc import Sequence

import tensorflow as tf
import tensorflow_recommenders as tfrs
import tf_keras as keras


def named_weights(parts: Sequence[keras.layers.Layer]) -> dict[str, tf.Variable]:
    """Every weight under `parts`, trainable or not, by a path such as "network/user_table/table".

    A path is the Keras names of the layers from a part down, and the weight's own short name, so
    it does not depend on the attributes that hold them. A layer that is reached twice goes by its
    shortest path, and a part by its own name. Metrics are left out.
    """
    queue = [(part.name, part) for part in parts]
    seen: set[int] = set()
    found: dict[str, tf.Variable] = {}
    for path, layer in queue:
        if id(layer) in seen or isinstance(layer, (keras.metrics.Metric, tfrs.metrics.Factorized)):
            continue
        seen.add(id(layer))
        children = list(layer._flatten_layers(include_self=False, recursive=False))
        queue += [(f"{path}/{x.name}", x) for x in sorted(children, key=lambda x: x.name)]
        below = {id(weight) for child in children for weight in child.weights}
        for weight in layer.weights:
            if id(weight) in below or id(weight) in seen:
                continue
            seen.add(id(weight))
            name = f"{path}/{weight.name.rpartition('/')[2].partition(':')[0]}"
            if name in found:
                raise ValueError(f"Two weights are named {name!r}. Give their layers other names.")
            found[name] = weight
    return found
