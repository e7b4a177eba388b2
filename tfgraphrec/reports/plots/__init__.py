"""Pictures of training, of accuracy, and of what a model has learned.

Each function returns a matplotlib figure. A notebook shows it; elsewhere, call its `savefig`.
"""

from tfgraphrec.reports.plots.accuracy import by_activity, comparison
from tfgraphrec.reports.plots.curves import training
from tfgraphrec.reports.plots.insides import attention, attribute_affinities, new_items

__all__ = [
    "attention",
    "attribute_affinities",
    "by_activity",
    "comparison",
    "new_items",
    "training",
]
