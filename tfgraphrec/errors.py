"""The error that bad input raises."""


class DataError(ValueError):
    """Input that cannot be used. The message names the table, column, row and remedy."""
