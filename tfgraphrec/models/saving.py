"""A model to what an archive holds, and back."""

import dataclasses
from typing import TYPE_CHECKING

from tfgraphrec.errors import DataError
from tfgraphrec.storage import archive, migrations
from tfgraphrec.training.record import Record

if TYPE_CHECKING:
    from tfgraphrec.models.recommender import Recommender


def contents(model: "Recommender") -> tuple:
    """The arguments of `archive.write` and `archive.to_bytes`."""
    description = {
        "model": type(model).__name__,
        "settings": dataclasses.asdict(model.settings),
        "epochs_run": model.trainer.epochs_run,
        "trained": model.is_trained,
        "report": model.card.report(),
    }
    weights = {name: weight.numpy() for name, weight in model.parameters.items()}
    record = model.trainer.record.to_arrays()
    return description, model.data, model.graph.vocabularies, weights, record


def restore(saved: archive.Saved, base: type["Recommender"]) -> "Recommender":
    """The model that `save` wrote. Its class must be `base` or an imported subclass."""
    description, kinds = saved.description, [base]
    for kind in kinds:
        kinds += kind.__subclasses__()
    name = description["model"]
    if not (found := [kind for kind in kinds if kind.__name__ == name]):
        raise DataError(f"The saved model is of the class {name!r}. Import that class first.")
    model = found[0](saved.data, vocabularies=saved.vocabularies, **description["settings"])
    initial = {name: weight.numpy() for name, weight in model.parameters.items()}
    weights = migrations.complete(saved, initial, model.assembly.signal_names)
    for name, weight in model.parameters.items():
        weight.assign(weights[name])
    if not description.get("trained", True):
        model.trainer.untrained = model.fingerprint()
    model.trainer.epochs_run = description["epochs_run"]
    model.trainer.record = Record.from_arrays(saved.progress)
    model.card.carry(description["report"])
    return model


def from_bytes(packed: bytes, kind: type["Recommender"]) -> "Recommender":
    return restore(archive.from_bytes(packed), kind)
