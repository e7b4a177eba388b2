"""`tfgraphrec update`: new rows taken in, learned from, checked and published."""

import time
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tfgraphrec.cli.checks.comparing import Comparison, measurable, too_few
from tfgraphrec.cli.checks.evidence import against_live_model
from tfgraphrec.cli.checks.holdout import as_test, period
from tfgraphrec.cli.checks.shuffling import signs_of_shuffling
from tfgraphrec.cli.console import Results, Status
from tfgraphrec.cli.held_rows import held, hold, path_for
from tfgraphrec.cli.loading import digest, load_model, read_events, unseen
from tfgraphrec.cli.releasing import publish, refuse, reject, writing
from tfgraphrec.cli.removals import without_removed
from tfgraphrec.data import Data
from tfgraphrec.errors import DataError
from tfgraphrec.storage.model_folder import ModelFolder, Record

if TYPE_CHECKING:
    from tfgraphrec.models import Recommender

_TABLES = ("users", "items", "social")
_DAY = 24 * 3600
_CANDIDATE, _LIVE = "Candidate", "Live"


def run(options: Namespace) -> Status:
    if options.file is None and not any(getattr(options, name) for name in _TABLES):
        raise DataError("There is nothing to add. Name a FILE, or --users, --items or --social.")
    results = Results(options.json)
    with writing(options.folder) as folder:
        earlier = held(folder.waiting)
        try:
            status = _update(folder, options, results)
        except KeyboardInterrupt:
            # Whoever stops a run may have named the wrong file. After a kill, its rows wait.
            for path in set(held(folder.waiting)).difference(earlier):
                path.unlink()
            raise
        _report_held(folder, results)
    results.close()
    return status


def _update(folder: ModelFolder, options: Namespace, results: Results) -> Status:
    live, record = load_model(folder.model)
    data = live.data
    tables = {name: path for name in _TABLES if (path := getattr(options, name))}
    if tables:
        data = without_removed(data.merged(**tables), live.data, record)
    if options.file is not None:
        events = _read(options.file, live.data, record, results)
        quarantined = path_for(events, folder.quarantine)
        # Rows that the data refuses must fail now, and not wait to fail every later run.
        merged = live.data.merged(events)
        if not options.force and (reasons := _signs_of_damage(live.data, merged)):
            hold(folder, events, quarantined)
            return refuse(folder, reasons, results)
        hold(folder, events, path_for(events, folder.waiting))
        quarantined.unlink(missing_ok=True)
    # Tables alone change no weight and need no test, so they do not wait for rows that do.
    waiting = held(folder.waiting) if options.file is not None else []
    described = digest(data)
    for path in waiting:
        data = data.merged(without_removed(read_events(live.data, path), live.data, record))

    if digest(data) != described:
        status = _learn_and_publish(folder, live, data, record, options.force, results)
        if tables and status != Status.DONE:
            results.add(f"Pass --{' and --'.join(tables)} again: only rows are kept for later.")
    elif described != digest(live.data):
        live.update(data)
        status = publish(folder, live, record, results)
    else:
        text = f"Version {folder.live_version} has all of this already."
        results.add(text, export=None, reasons=[])
        status = Status.DONE
    if status == Status.DONE:
        for path in waiting:
            path.unlink()
    return status


def _read(file: str, known: Data, record: Record, results: Results) -> Data:
    given = read_events(known, file)
    events = without_removed(given, known, record)
    removed, new = len(given.log) - len(events.log), int(unseen(known, events).sum())
    skipped = f" Skipped {removed:,} of users or items that were removed." if removed else ""
    results.add(
        f"Read {len(given.log):,} rows, of which {new:,} are new to the live model.{skipped}",
        rows_read=len(given.log),
        new_rows=new,
        rows_of_removed=removed,
    )
    return events


def _signs_of_damage(known: Data, merged: Data) -> list[str]:
    # Trends and recency go by the latest event, so one mistyped year would age all the others.
    tomorrow = time.time() + _DAY
    if known.log.time[-1] <= tomorrow < merged.log.time[-1]:
        return [f"New rows dated in the future: {(merged.log.time > tomorrow).sum():,}."]
    return signs_of_shuffling(merged, unseen(known, merged))


def _learn_and_publish(
    folder: ModelFolder,
    live: "Recommender",
    data: Data,
    record: Record,
    force: bool,
    results: Results,
) -> Status:
    """A candidate learns half of the new rows, is tested on the rest, and then learns those."""
    new = unseen(live.data, data)
    later = _later_half(data, new)
    train, held_out = (data.with_rows(data.log.take(mask)) for mask in (~later, later))
    test = as_test(train, held_out, live.settings.seed)
    # The live model could list what the candidate has seen meanwhile, so neither is asked for it.
    rows = measurable(train, test, record.repeats)
    if (lack := too_few(rows)) and not force:
        return refuse(folder, [lack], results)

    candidate, _ = load_model(folder.model)
    reasons = []
    if not lack:
        _learn(candidate, train, new[~later])
        models = {_CANDIDATE: candidate, _LIVE: live}
        comparison = Comparison(models, test.with_rows(rows), repeats=record.repeats)
        split = period(held_out) if _by_time(data, new) else "a random half of the new pairs"
        comparison.report([_CANDIDATE], split, results, also=[_LIVE])
        reasons, new = against_live_model(comparison, _CANDIDATE, _LIVE), later
    _learn(candidate, data, new)
    if reasons and not force:
        return reject(folder, candidate, record, reasons, results)
    return publish(folder, candidate, record, results)


def _by_time(data: Data, new: np.ndarray) -> bool:
    times = data.log.time[new]
    return bool(len(times) and times[0] and times[0] < times[-1])


def _later_half(data: Data, new: np.ndarray) -> np.ndarray:
    """A mask over `data.log`. A file's order says nothing here, and a basket is not cut in two."""
    if _by_time(data, new):
        times = data.log.time[new]
        return new & (data.log.time >= max(times[len(times) // 2], times[0] + 1))
    pairs = np.random.default_rng(0).permutation(np.unique(data.log.pairs()[new]))
    return new & np.isin(data.log.pairs(), pairs[len(pairs) // 2 :])


def _learn(model: "Recommender", data: Data, new: np.ndarray) -> None:
    model.update(data)
    fresh = data.with_rows(data.log.take(new))
    if fresh.is_positive(fresh.log).any():
        model.fit(fresh)


def _report_held(folder: ModelFolder, results: Results) -> None:
    """On every run, so that no night's rows are left behind unnoticed."""
    waiting, quarantined = held(folder.waiting), held(folder.quarantine)
    results.add(
        _listing("The next update tries these rows again, unless you delete them:", waiting),
        waiting=[*map(str, waiting)],
    )
    results.add(
        _listing("These rows stay out until you pass them to `update --force`:", quarantined),
        quarantine=[*map(str, quarantined)],
    )


def _listing(heading: str, paths: list[Path]) -> str:
    return "\n  ".join([heading, *map(str, paths)]) if paths else ""
