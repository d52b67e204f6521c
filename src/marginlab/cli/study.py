"""The command that plans a study."""

import typer

from marginlab._errors import exit_on_user_error
from marginlab.cli.choosing import Experiments, Methods, Repeats, Study, Values, chosen_settings


def plan(
    study: Study = None,
    experiment: Experiments = None,
    method: Methods = None,
    setting: Values = None,
    repeats: Repeats = None,
) -> None:
    """Show the runs done and to do, the downloads, disk space, memory and time. Launches no job."""
    from marginlab.study.plan_summary import plan_summary
    from marginlab.study.planning.planner import make_plan
    from marginlab.study.running.gpus import visible_gpus

    with exit_on_user_error():
        settings = chosen_settings(study, experiment, method, setting, repeats)
        gpus = 0 if settings.device == "cpu" else len(visible_gpus())
        for line in plan_summary(make_plan(settings, on_gpus=bool(gpus)), gpus):
            typer.echo(line)
