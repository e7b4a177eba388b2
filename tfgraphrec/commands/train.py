"""`tfgraphrec train`: from files to a measured, saved and published model."""

import importlib
import tempfile
from argparse import Namespace
from pathlib import Path

import tfgraphrec as gr
from tfgraphrec.commands import Status
from tfgraphrec.commands.choosing import choose
from tfgraphrec.commands.console import Results, note
from tfgraphrec.commands.measuring import hold_out, measure
from tfgraphrec.commands.opening import MODEL_FOLDER, SERVING_FOLDER, read_data
from tfgraphrec.commands.startup import start_strategy
from tfgraphrec.data import Data
from tfgraphrec.errors import DataError
from tfgraphrec.storage.publishing import latest_version


def run(options: Namespace) -> Status:
    results = Results(options.json)
    status = train_and_publish(
        read_data(options),
        options.out,
        results,
        wanted=options.model,
        epochs=options.epochs,
        seed=options.seed,
        force=options.force,
        sampled=options.sampled,
        mirrored=options.mirrored,
        backup=options.backup,
    )
    results.close()
    return status


def train_and_publish(
    data: Data,
    out: Path,
    results: Results,
    *,
    wanted: str | None = None,
    epochs: int | None = None,
    seed: int = 0,
    force: bool = False,
    sampled: bool | None = None,
    mirrored: bool = False,
    backup: Path | None = None,
) -> Status:
    choice = choose(data, wanted)
    train, test = hold_out(data, seed)
    saved, serving = out / MODEL_FOLDER, out / SERVING_FOLDER
    _check_writable(out, saved, serving)
    results.add(repr(data), data=data.summary())
    results.add(f"Training {choice.model}, because {choice.reason}", **choice._asdict())

    with start_strategy(mirrored).scope():
        model = getattr(gr, choice.model)(train, seed=seed)
    keras = importlib.import_module("tf_keras")
    callbacks = [keras.callbacks.BackupAndRestore(str(backup))] if backup else []
    interrupted = baseline_wins = False
    try:
        model.fit(train, epochs=epochs, sampled=sampled, callbacks=callbacks)
        if not model.is_chief:
            results.add("This worker is done. The chief saves and publishes.", export=None)
            return Status.DONE
        baseline_wins = measure([model], test, results)
    except KeyboardInterrupt:
        # An untrained model must not take the place of an earlier run's.
        if model.optimizer is None or not int(model.optimizer.iterations):
            raise
        interrupted = True
        note("\nInterrupted. Saving the best model so far ...")
    model.update(data)
    model.save(saved)
    results.add(f"Saved the model in {saved}", saved=str(saved), interrupted=interrupted)

    if interrupted:
        call = f"tfgraphrec.load({str(saved)!r}).export({str(serving)!r})"
        results.add(f"Published nothing. To serve it as it is, in Python: {call}", export=None)
        return Status.INTERRUPTED
    if baseline_wins and not force and (live := latest_version(serving)):
        results.add(
            f"Published nothing: a baseline wins, and a server would at once swap version {live} "
            "for this model. --force publishes it all the same.",
            export=None,
        )
        return Status.BASELINE_WINS
    note("Exporting ...")
    version = model.export(serving)
    results.add(f"Published {version}, with all rows in its graph", export=str(version))
    return Status.DONE


def _check_writable(out: Path, *parts: Path) -> None:
    """Finds out before training, and not after it, that the results have nowhere to go."""
    for folder in (out, *parts):
        if folder.exists() and not folder.is_dir():
            raise DataError(f"{folder} is a file, and must be a folder. Choose another --out.")
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise DataError(f"{out}: {error.strerror}. Choose another --out.") from None
