"""Tables of interactions, features and links, read into the arrays that models learn from."""

from tfgraphrec.data.columns import Columns
from tfgraphrec.data.data import Data
from tfgraphrec.data.features import Feature
from tfgraphrec.data.ids import Ids
from tfgraphrec.data.rows import Rows

__all__ = ["Columns", "Data", "Feature", "Ids", "Rows"]
