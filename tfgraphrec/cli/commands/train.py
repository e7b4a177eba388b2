"""`tfgraphrec train`: from files to a measured, saved and published model."""

import contextlib
from argparse import Namespace
from typing import TYPE_CHECKING, Any

from tfgraphrec._version import __version__
from tfgraphrec.cli.backup import backing_up, check_backup
from tfgraphrec.cli.checks.comparing import Comparison, Finding
from tfgraphrec.cli.checks.evidence import against_baselines, against_live_data
from tfgraphrec.cli.checks.holdout import hold_out, settings_for
from tfgraphrec.cli.choosing import build, choose
from tfgraphrec.cli.console import Results, Status, note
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
    settings = settings_for(data, options)
    choice, split = choose(data, options.model, settings), hold_out(data, settings)
    this_run = {"tfgraphrec": __version__, "data": options.backup and digest(data)}
    this_run |= {"model": choice.model, "epochs": options.epochs, "sampled": options.sampled}
    if options.tune and (options.backup or options.mirrored):
        raise DataError("--tune goes with neither --backup nor --mirrored. Leave one out.")
    check_backup(options.backup, this_run := this_run | settings)

    with start_strategy(options.mirrored).scope():
        model = build(choice.model, split.train, settings)
    chief, record = model.is_chief, Record(repeats=options.repeats)
    # Locked from the start, or this model would drop the rows of an update made meanwhile.
    with writing(options.out, "--out") if chief else contextlib.nullcontext() as folder:
        results.add(repr(data), data=data.summary(), interrupted=False)
        results.add(f"Training {choice.model}, because {choice.reason}", **choice._asdict())
        try:
            if options.tune:
                model = _tuned(model, settings, options, results)
            else:
                with backing_up(options.backup, this_run, chief) as callbacks:
                    model.fit(epochs=options.epochs, sampled=options.sampled, callbacks=callbacks)
            if chief:
                comparison = Comparison({model.name: model}, split.test, repeats=options.repeats)
                findings = comparison.report([model.name], split.description, results)
            model.update(data)
            if split.held_out.is_positive(split.held_out.log).any():
                model.fit(split.held_out, sampled=options.sampled)
        except KeyboardInterrupt:
            if folder is None or not model.is_trained:
                raise
            note("\nInterrupted. Saving the best model so far ...")
            model.update(data)
            results.add("", interrupted=True)
            reject(folder, model, record, ["Training was interrupted."], results)
            return Status.INTERRUPTED
        if folder is None:
            results.add("This worker is done. The chief saves and publishes.", export=None)
            return Status.DONE
        checked = folder.live_version and not options.force
        if checked and (reasons := _objections(folder, model, comparison, findings)):
            return reject(folder, model, record, reasons, results)
        return publish(folder, model, record, results)


def _tuned(
    model: "Recommender", settings: dict[str, Any], options: Namespace, results: Results
) -> "Recommender":
    """The best model of this kind on its data, which holds no test row."""
    from tfgraphrec.reports import tune

    if not model.parameters:
        raise DataError(f"{model.name} is a baseline, and has nothing to tune.")
    fitting = {"epochs": options.epochs, "sampled": options.sampled}
    try:
        best, trials = tune(
            type(model),
            model.data,
            options.tune,
            exclude_seen=not options.repeats,
            **fitting,
            **settings,
        )
    except ImportError as error:
        raise DataError(str(error)) from None
    chosen = {name: getattr(best.settings, name) for name in trials.columns[3:]}
    again = " ".join(f"--set {name}={x}" for name, x in chosen.items())
    results.add(f"The best of {len(trials)} trials: {again}", trials=len(trials), tuned=chosen)
    return best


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
