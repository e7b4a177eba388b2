"""Models side by side, in tables and in pictures."""

from tfgraphrec.reports.backtesting import backtest
from tfgraphrec.reports.comparison import compare

__all__ = ["backtest", "compare"]
