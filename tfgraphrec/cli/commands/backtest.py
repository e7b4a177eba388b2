"""`tfgraphrec backtest`: the end of a log, replayed step by step beside the baselines."""

import json
from argparse import Namespace

from tfgraphrec.cli.checks.comparing import as_facts, as_text
from tfgraphrec.cli.checks.holdout import settings_for
from tfgraphrec.cli.choosing import choose
from tfgraphrec.cli.console import Results, Status
from tfgraphrec.cli.loading import read_data
from tfgraphrec.cli.startup import start_tensorflow
from tfgraphrec.errors import DataError


def run(options: Namespace) -> Status:
    if options.time is None:
        raise DataError("A backtest needs times. Name their column with --time.")
    data, results = read_data(options), Results(options.json)
    options.horizon = options.horizon or options.step
    settings = settings_for(data, options)
    choice = choose(data, options.model, settings)
    results.add(repr(data), data=data.summary())
    results.add(f"Replaying {choice.model}, because {choice.reason}", **choice._asdict())

    start_tensorflow()
    from tfgraphrec import models, reports

    replay = {"step": options.step, "steps": options.steps, "k": options.k}
    try:
        table = reports.backtest(
            getattr(models, choice.model),
            data,
            exclude_seen=not options.repeats,
            **replay,
            **settings,
        )
    except (TypeError, ValueError) as error:
        raise DataError(str(error)) from error
    metric, names = f"ndcg@{options.k}", list(table["model"].unique())
    by_step = table.pivot(index="start", columns="model", values=metric)[names]
    means = table.drop(columns=["step", "start", "users"]).groupby("model", sort=False).mean()
    repeats = "repeats count as hits" if options.repeats else "without repeats"
    results.add(
        f"{metric} on each {options.step}, from all that came before it ({repeats}):\n"
        + as_text(by_step.rename_axis(columns=None)),
        steps=json.loads(table.to_json(orient="records", date_format="iso")),
    )
    results.add(f"The mean of the steps:\n{as_text(means)}", metrics=as_facts(means))
    results.close()
    return Status.DONE
