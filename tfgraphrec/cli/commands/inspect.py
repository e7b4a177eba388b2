"""`tfgraphrec inspect`: what was read, and which models suit it."""

from argparse import Namespace

from tfgraphrec.cli.choosing import PURPOSES, choose, obstacle
from tfgraphrec.cli.commands import MODELS
from tfgraphrec.cli.console import Results, Status
from tfgraphrec.cli.loading import read_data


def run(options: Namespace) -> Status:
    data, results = read_data(options), Results(options.json)
    results.add(repr(data), data=data.summary())

    lines, models = ["Models"], {}
    for model in MODELS:
        lack = obstacle(model, data)
        models[model] = {"suits": lack is None, "reason": lack or PURPOSES[model]}
        lines.append(f"  {model:<11}{'no ' if lack else 'yes'} {lack or PURPOSES[model]}")
    results.add("\n".join(lines), models=models)

    choice = choose(data)
    results.add(f"`train` picks {choice.model}, because {choice.reason}", **choice._asdict())
    results.close()
    return Status.DONE
