"""Models side by side, in tables and in pictures."""

from tfgraphrec.reports.backtesting import backtest
from tfgraphrec.reports.comparison import compare
from tfgraphrec.reports.tuning import tune

__all__ = ["backtest", "compare", "tune"]
