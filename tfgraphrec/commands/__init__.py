"""What the command line does. A command is the `run(options)` of the module with its name.

No module here imports TensorFlow as it loads, so that a mistake in a file is reported at once.
"""

import enum

MODELS = ("GCMC", "GraphRec", "GMCF", "TransGRec", "LightGCN")
BASELINES = ("Biases", "ContentProfile", "Popular")


class Status(enum.IntEnum):
    """Exit statuses. The last two are what a shell reports for SIGINT and SIGPIPE."""

    DONE = 0
    BAD_INPUT = 2
    BASELINE_WINS = 3
    INTERRUPTED = 130
    READER_LEFT = 141
