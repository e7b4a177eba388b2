"""What `fit` says on standard error while it runs."""

import sys
import time
from typing import Any

import tf_keras as keras

_HEADLINES = ("val_rmse", "val_auc", "val_ndcg@20")


class Progress(keras.callbacks.Callback):
    """One line that changes in a terminal or notebook, and in a file a new line now and then.

    Time left is given only for a fixed number of epochs: early stopping cannot be foreseen.
    """

    _supports_tf_logs = True

    def __init__(self, label: str, shown: bool, may_stop_early: bool) -> None:
        super().__init__()
        self._label, self._shown, self._may_stop_early = label, shown, may_stop_early
        self._live = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._start = self._first_step = time.monotonic()
        self._said_at, self._steps, self._width = -float("inf"), 0, 0
        self._epoch = self._figures = ""

    def say(self, text: str, now: bool = False) -> None:
        clock = time.monotonic()
        if self._shown and (now or clock - self._said_at > (0.5 if self._live else 30)):
            line = f"{self._label} {_clock(clock - self._start)} {text}"
            self._said_at, self._width = clock, max(self._width, len(line))
            line = f"\r{line:{self._width}}" if self._live else f"{line}\n"
            print(line, end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        self.say(f"ended after {self._epoch or 'no epoch'}{self._figures}", now=True)
        if self._shown and self._live:
            print(file=sys.stderr)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._epoch = f"epoch {epoch + 1}"
        self._left = (self.params["epochs"] - epoch) * self.params["steps"]

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._steps += 1
        if self._steps == 1:  # The first step is mostly tracing, and no guide to the rest.
            self._first_step = time.monotonic()
            return
        pace = (time.monotonic() - self._first_step) / (self._steps - 1)
        left = f" of {self.params['epochs']}, {_clock(pace * (self._left - batch - 1))} left"
        self.say(f"{self._epoch}{'' if self._may_stop_early else left}{self._figures}")

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        names = [name for name in logs if name in _HEADLINES] or ["loss"]
        self._figures = "".join(f", {name} {logs[name]:.4f}" for name in names)


def _clock(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(round(seconds), 60))
