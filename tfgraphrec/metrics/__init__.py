"""Rating, click and list metrics, as plain functions of NumPy arrays."""

from tfgraphrec.metrics.lists import coverage, list_metrics, normalized_summary_duration
from tfgraphrec.metrics.pairs import auc, log_loss, mae, rmse, row_ndcg

__all__ = [
    "auc",
    "coverage",
    "list_metrics",
    "log_loss",
    "mae",
    "normalized_summary_duration",
    "rmse",
    "row_ndcg",
]
