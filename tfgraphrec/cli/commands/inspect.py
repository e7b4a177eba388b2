"""`tfgraphrec inspect`: what was read, and which models suit it."""

import re
from argparse import Namespace

from tfgraphrec.cli.choosing import choose, unmet
from tfgraphrec.cli.console import Results, Status
from tfgraphrec.cli.loading import read_data
from tfgraphrec.data.preview import as_text
from tfgraphrec.recipes.needs import MODELS, PURPOSES


def run(options: Namespace) -> Status:
    data, results = read_data(options), Results(options.json)
    results.add(repr(data), data=data.summary())
    preview = data.preview()
    results.add(re.sub(r"(?<=\(looks like )(\w+)=", r"--\1", as_text(preview)), preview=preview)

    lines, models = ["Models"], {}
    for model in MODELS:
        lack = unmet(model, data)
        models[model] = {"suits": not lack, "reason": lack or PURPOSES[model]}
        lines.append(f"  {model:<11}{'no ' if lack else 'yes'} {lack or PURPOSES[model]}")
    results.add("\n".join(lines), models=models)

    choice = choose(data)
    results.add(f"`train` picks {choice.model}, because {choice.reason}", **choice._asdict())
    results.close()
    return Status.DONE
