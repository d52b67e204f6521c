"""The commands that make a study folder, and plan its study."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from marginlab._errors import InputError, exit_on_user_error
from marginlab.cli.choosing import Experiments, Methods, Study, Values, chosen_settings


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The study folder to make.")],
    data: Annotated[Path | None, typer.Option(help="Your labelled table, file or image folder.")] = None,
    test: Annotated[Path | None, typer.Option(help="Test data. Without it, a quarter is held out.")] = None,
    label: Annotated[str | None, typer.Option(help="The column of labels, if it is not obvious.")] = None,
    ignore: Annotated[list[str] | None, typer.Option(help="A column to leave out. May be repeated.")] = None,
) -> None:
    """Make a study folder for your own data, or for the papers' studies."""
    from marginlab.study.starting import OwnData, start_study

    with exit_on_user_error():
        if not data and (test or label or ignore):
            raise InputError("--test, --label and --ignore describe your own data, so they need --data.")
        start_study(folder, OwnData(data, test, label, ignore or []) if data else None, typer.echo)
    typer.echo(
        f"Wrote {folder / 'params.yaml'}. Next:\n  cd {shlex.quote(str(folder))} && snakemake --cores 2"
    )


def plan(
    study: Study = None, experiment: Experiments = None, method: Methods = None, setting: Values = None
) -> None:
    """Show the runs done and to do, the downloads, disk space, memory and time. Launches no job."""
    from marginlab.study.plan_summary import plan_summary
    from marginlab.study.planning.planner import make_plan
    from marginlab.study.running.gpus import visible_gpus

    with exit_on_user_error():
        settings = chosen_settings(study, experiment, method, setting)
        gpus = 0 if settings.device == "cpu" else len(visible_gpus())
        for line in plan_summary(make_plan(settings, on_gpus=bool(gpus)), gpus):
            typer.echo(line)
