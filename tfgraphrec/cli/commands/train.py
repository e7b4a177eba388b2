"""`tfgraphrec train`: from files to a measured, saved and published model."""

import contextlib
from argparse import Namespace
from typing import TYPE_CHECKING

from tfgraphrec._version import __version__
from tfgraphrec.cli.backup import backing_up, check_backup
from tfgraphrec.cli.choosing import choose
from tfgraphrec.cli.comparing import Comparison, Finding
from tfgraphrec.cli.console import Results, Status, note
from tfgraphrec.cli.evidence import against_baselines, against_live_data
from tfgraphrec.cli.holdout import hold_out
from tfgraphrec.cli.loading import digest, load_model, read_data
from tfgraphrec.cli.releasing import publish, reject, writing
from tfgraphrec.cli.startup import start_strategy
from tfgraphrec.data import Data
from tfgraphrec.errors import DataError
from tfgraphrec.storage.model_folder import ModelFolder, Record

if TYPE_CHECKING:
    from tfgraphrec.models import Recommender


def run(options: Namespace) -> Status:
    results = Results(options.json)
    status = train_and_publish(read_data(options), options, results)
    results.close()
    return status


def train_and_publish(data: Data, options: Namespace, results: Results) -> Status:
    choice = choose(data, options.model)
    train, test, split = hold_out(data, options.seed)
    this_run = {"tfgraphrec": __version__, "--model": choice.model}
    this_run |= {f"--{name}": getattr(options, name) for name in ("seed", "epochs", "sampled")}
    if options.backup:
        this_run["data"] = digest(data)
        check_backup(options.backup, this_run)

    strategy = start_strategy(options.mirrored)
    from tfgraphrec import models

    with strategy.scope():
        model = getattr(models, choice.model)(train, seed=options.seed)
    with contextlib.ExitStack() as stack:
        if model.is_chief:
            # From the start, or this model would replace the rows of an update made meanwhile.
            try:
                folder = stack.enter_context(writing(options.out, create=True))
            except OSError as error:
                raise DataError(f"{options.out}: {error.strerror}. Choose another --out.") from None
            except DataError as error:
                raise DataError(f"{error} Choose another --out.") from None
        results.add(repr(data), data=data.summary())
        results.add(f"Training {choice.model}, because {choice.reason}", **choice._asdict())
        record = Record()
        try:
            with backing_up(options.backup, this_run, model.is_chief) as callbacks:
                model.fit(
                    train, epochs=options.epochs, sampled=options.sampled, callbacks=callbacks
                )
            if not model.is_chief:
                results.add("This worker is done. The chief saves and publishes.", export=None)
                return Status.DONE
            comparison = Comparison({model.name: model}, test)
            findings = comparison.report([model.name], split, results)
            model.update(data)
        except KeyboardInterrupt:
            if not model.is_chief or model.optimizer is None or not int(model.optimizer.iterations):
                raise
            note("\nInterrupted. Saving the best model so far ...")
            model.update(data)
            results.add("", interrupted=True)
            reject(folder, model, record, ["Training was interrupted."], results)
            return Status.INTERRUPTED
        results.add("", interrupted=False)
        checked = folder.live_version and not options.force
        if checked and (reasons := _objections(folder, model, comparison, findings)):
            return reject(folder, model, record, reasons, results)
        return publish(folder, model, record, results)


def _objections(
    folder: ModelFolder, model: "Recommender", comparison: Comparison, findings: list[Finding]
) -> list[str]:
    """Why `model` should not replace the live version."""
    reasons = [comparison.too_few] if comparison.too_few else against_baselines(findings)
    try:
        live, _ = load_model(folder.model)
    except (DataError, OSError) as error:
        return [*reasons, f"The log cannot be checked against the live model's: {error}"]
    if not comparison.too_few and not comparison.baselines and type(live) is type(model):
        reasons = []  # The simplest baseline has nothing to beat, and may replace itself.
    return reasons + against_live_data(live.data, model.data)
