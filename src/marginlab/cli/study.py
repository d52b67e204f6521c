"""The commands that make, inspect and tidy a study folder."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from marginlab._errors import InputError, exit_on_user_error

if TYPE_CHECKING:
    from marginlab.study.planning.plan import Plan

Study = Annotated[
    str | None, typer.Option(help="A study from params.yaml, instead of the one that it names.")
]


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


def plan(study: Study = None) -> None:
    """Show the runs done and to do, the downloads, the disk space and the time. Launches nothing."""
    from marginlab.study.plan_summary import plan_summary

    with exit_on_user_error():
        typer.echo("\n".join(plan_summary(_plan(study))))


def report(study: Study = None) -> None:
    """Write the report from the runs finished so far, marking the missing cells."""
    from marginlab.report.analysis.results import load_results
    from marginlab.report.rendering.render import write_report
    from marginlab.report.rendering.summary import write_summary
    from marginlab.study import paths

    with exit_on_user_error():
        results = load_results(_plan(study))
        write_summary(results)
        write_report(results)
        typer.echo(paths.headline(results.plan.study).read_text(encoding="utf-8"))


def verify(
    study: Study = None,
    sample: Annotated[int, typer.Option(min=0, help="How many runs to train again.")] = 3,
    minutes: Annotated[float, typer.Option(min=0, help="Pass over runs that would take longer.")] = 10,
    seed: Annotated[int | None, typer.Option(help="Fixes which runs are chosen.")] = None,
) -> None:
    """Check every record against its checksums, then train a sample again and compare."""
    from marginlab.study.running import verifying

    with exit_on_user_error():
        well = verifying.verify(_plan(study), typer.echo, sample=sample, minutes=minutes, seed=seed)
    raise typer.Exit(0 if well else 1)


def prune(delete: Annotated[bool, typer.Option("--delete", help="Delete what is listed.")] = False) -> None:
    """List the runs and prepared data that no study in params.yaml needs."""
    from contextlib import nullcontext

    from marginlab._words import count_of, size
    from marginlab.study import paths
    from marginlab.study.locks import lock_folder
    from marginlab.study.settings.loading import load_settings
    from marginlab.study.store.pruning import find_leftovers

    with exit_on_user_error():
        settings = load_settings(paths.SETTINGS)
        with lock_folder() if delete else nullcontext():
            found = find_leftovers(settings)
            for path in (*found.runs, *found.data):
                typer.echo(path)
            for reason, count in found.kept.items():
                typer.echo(f"Keeping {count_of(count, 'other run')}: {reason}.", err=True)
            total = f"{count_of(len(found.runs), 'run')} and {count_of(len(found.data), 'data file')}"
            total += f", {size(found.megabytes())}"
            if not found.runs and not found.data:
                typer.echo("There is nothing to prune.", err=True)
            elif delete:
                found.delete()
                typer.echo(f"Deleted {total}.", err=True)
            else:
                typer.echo(f"No study needs these {total}. Add --delete to delete them.", err=True)


def _plan(study: str | None) -> "Plan":
    from marginlab.study import paths
    from marginlab.study.planning.planner import make_plan
    from marginlab.study.settings.loading import load_settings

    return make_plan(load_settings(paths.SETTINGS, {"study": study} if study else None))
