"""The sample shop as each model takes it, and that model trained on it."""

import functools
import tempfile
from pathlib import Path

import tfgraphrec as gr
from tfgraphrec.data.sample import sample_shop

MODELS = ["GCMC", "GraphRec", "GMCF", "TransGRec", "LightGCN"]
EXPORTED_K = 20


@functools.cache
def shop():
    return sample_shop(users=300, items=200)


class Case:
    """Everything is made on first use."""

    def __init__(self, name):
        self.name = name
        self.kind = getattr(gr, name)
        self.data = shop().data(positive=4) if name == "GMCF" else shop().data()
        self.train, self.test = self.data.split(fractions=(0.85, 0.15))
        self._folder = tempfile.TemporaryDirectory()

    @functools.cached_property
    def model(self):
        model = self.kind(self.train)
        model.fit(self.train, epochs=20, verbose=0)
        return model

    @functools.cached_property
    def export(self):
        """The version folder of the model's export."""
        return self.model.export(Path(self._folder.name, "serving"), k=EXPORTED_K)

    @functools.cached_property
    def saved(self):
        path = Path(self._folder.name, "model")
        self.model.save(path)
        return path


case_of = functools.cache(Case)
