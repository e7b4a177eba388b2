"""`tfgraphrec remove`: users forgotten and items retired, in a new version."""

from argparse import Namespace

from tfgraphrec.cli.console import Results, Status
from tfgraphrec.cli.held_rows import held, hold
from tfgraphrec.cli.loading import load_model, read_events
from tfgraphrec.cli.releasing import publish, writing
from tfgraphrec.cli.removals import with_removed, without_removed
from tfgraphrec.errors import DataError
from tfgraphrec.storage.publishing import versions


def run(options: Namespace) -> Status:
    given = {side: list(dict.fromkeys(getattr(options, side))) for side in ("user", "item")}
    if not any(given.values()):
        raise DataError("There is nothing to remove. Name ids with --user or --item.")
    results = Results(options.json)
    with writing(options.folder) as folder:
        model, before = load_model(folder.model)
        record, found = with_removed(before, given), {}
        for side, ids in given.items():
            found[f"{side}s"] = int((model.data.ids(side).positions(ids) >= 0).sum())
            if ids:
                results.add(f"The model knows {found[f'{side}s']:,} of {len(ids):,} {side}s given.")
        results.add("", removed=found)

        if any(found.values()):
            model.remove(users=given["user"], items=given["item"])
        for path in held(folder.waiting) + held(folder.quarantine):
            events = read_events(model.data, path)
            if (rest := without_removed(events, model.data, record)) is events:
                continue
            if len(rest.log):
                hold(folder, rest, path)
            else:
                path.unlink()
        folder.discard(folder.rejected)
        if record == before and not any(found.values()):
            results.add("They were removed already.", export=None)
        else:
            publish(folder, model, record, results)
        if older := len(versions(folder.serving)) - 1:
            results.add(
                f"Older versions ({older}) keep what they had. Once servers have the new one, "
                f"`tfgraphrec prune {options.folder} --keep 1` deletes them."
            )
    results.close()
    return Status.DONE
