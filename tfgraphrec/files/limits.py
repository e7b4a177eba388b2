"""The largest input that is read."""

import psutil

from tfgraphrec.errors import DataError

MAX_FILE_BYTES = 32 * 2**30
MAX_ROW_BYTES = 2**20
MAX_COLUMNS = 10_000
# Positions and edge indices are int32.
MAX_ROWS = 2_000_000_000


def check_bytes(size: int) -> None:
    """Refuses input that unpacks to `size` bytes. Reading holds them twice: raw, and in cells."""
    limit = min(MAX_FILE_BYTES, psutil.virtual_memory().total // 2)
    if size > limit:
        raise DataError(
            f"it is larger than the limit of {limit / 2**30:.3g} GiB, which is 32 GiB or half of "
            "the memory. Keep fewer columns or rows."
        )


def check_shape(rows: int = 0, columns: int = 0) -> None:
    """Refuses a table with too many rows or columns."""
    for count, unit, limit in ((rows, "rows", MAX_ROWS), (columns, "columns", MAX_COLUMNS)):
        if count > limit:
            raise DataError(f"it has {count:,} {unit}, and the limit is {limit:,}.")
