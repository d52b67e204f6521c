"""The commands that check, hand over and tidy a study's finished runs."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from marginlab._errors import InputError, exit_on_user_error
from marginlab._words import count_of, size
from marginlab.cli.options import Experiments, Methods, Study, Values, chosen_settings


def verify(
    study: Study = None,
    sample: Annotated[int, typer.Option(min=0, help="How many runs to train again.")] = 3,
    minutes: Annotated[float, typer.Option(min=0, help="Pass over runs that would take longer.")] = 10,
    seed: Annotated[int | None, typer.Option(help="Fixes which runs are chosen.")] = None,
) -> None:
    """Check every record against its checksums, then train a sample again and compare."""
    from marginlab.study.planning.planner import make_plan
    from marginlab.study.running import verify

    with exit_on_user_error():
        plan = make_plan(chosen_settings(study))
        well = verify.verify(plan, typer.echo, sample=sample, minutes=minutes, seed=seed)
    raise typer.Exit(0 if well else 1)


def export(
    file: Annotated[Path, typer.Argument(help="The file to write, such as runs.zip.")],
    study: Study = None,
    scores: Annotated[bool, typer.Option("--scores", help="Add each run's test scores.")] = False,
    weights: Annotated[bool, typer.Option("--weights", help="Add the models that were kept.")] = False,
) -> None:
    """Write a study's finished runs to one file, from which its report can be rebuilt."""
    from marginlab.study.store.export_file import omissions, write_export
    from marginlab.study.store.imports import plan_for_report
    from marginlab.study.store.records import survey
    from marginlab.study.store.states import run_states

    with exit_on_user_error():
        plan = plan_for_report(chosen_settings(study), lambda notice: typer.echo(notice, err=True))
        states = run_states(plan)
        found = survey(states.with_results, thorough=scores or weights)
        for notice in (
            *states.notices,
            *(f"{message}. It is left out." for message in found.damaged.values()),
            *omissions(plan, found.finished, scores=scores, weights=weights),
        ):
            typer.echo(notice, err=True)
        if not found.finished:
            raise InputError(f"the study '{plan.study}' has no finished run to export.")
        said = None
        # Without its own metrics' code, or on a computer that only trains, there is no report to describe.
        with suppress(InputError, ImportError):
            from marginlab.report.analysis.results import load_results
            from marginlab.report.diff import shown

            said = shown(load_results(plan))
        write_export(plan, found.finished, file, scores=scores, weights=weights, shown=said)
        runs = f"{len(found.finished):,} of the {count_of(len(plan.runs), 'run')} of '{plan.study}'"
        typer.echo(f"Wrote {file}, {size(file.stat().st_size / 1e6)}: {runs}.")


def import_(file: Annotated[Path, typer.Argument(help="A file written by marginlab export.")]) -> None:
    """Add an export's runs to this folder's. Each is checked, and none that is here is replaced."""
    from marginlab.study.store.imports import import_runs

    with exit_on_user_error():
        merged = import_runs(file)
    typer.echo(f"Imported {count_of(merged.added, 'run')} of the study '{merged.study}'.")
    if merged.present:
        kept = f"Kept {count_of(merged.present, 'run')} that this folder had already"
        if merged.differing:
            kept += f", although {merged.differing:,} of them have other results in the export"
        typer.echo(f"{kept}.")
    if merged.damaged:
        typer.echo(
            f"Passed over {count_of(merged.damaged, 'run')} with a damaged record here. See marginlab verify."
        )


def forget(
    runs: Annotated[
        list[str] | None, typer.Argument(metavar="[RUN]...", help="Ids, as runs.csv lists them.")
    ] = None,
    study: Study = None,
    experiment: Experiments = None,
    method: Methods = None,
    setting: Values = None,
    without_scores: Annotated[
        bool, typer.Option("--without-scores", help="Only the runs that have no stored test scores.")
    ] = False,
) -> None:
    """Set finished runs aside in results/forgotten, so that the study trains them again."""
    from marginlab.study import paths
    from marginlab.study.locks import lock_folder
    from marginlab.study.planning.planner import make_plan
    from marginlab.study.store import forget

    with exit_on_user_error():
        if not (runs or experiment or method or setting or without_scores):
            raise InputError("name some runs, or give --experiment, --method, --setting or --without-scores.")
        settings = chosen_settings(study, experiment, method, setting)
        if without_scores and not settings.store_scores:
            raise InputError("store_scores is false in params.yaml, so the new runs would have none either.")
        plan = make_plan(settings)
        with lock_folder():
            names = (Path(run).name for run in runs or ())
            records = forget.runs_to_forget(plan, names, without_scores=without_scores)
            forget.forget(records)
    moved = f"Moved {count_of(len(records), 'run')} to {paths.FORGOTTEN}. Run the study to train them again."
    typer.echo(moved if records else "No finished run fits that choice.")


def prune(delete: Annotated[bool, typer.Option("--delete", help="Delete what is listed.")] = False) -> None:
    """List the runs and prepared data that no study in params.yaml needs."""
    from contextlib import nullcontext

    from marginlab.study.locks import lock_folder
    from marginlab.study.store.prune import find_leftovers

    with exit_on_user_error():
        settings = chosen_settings(None)
        with lock_folder() if delete else nullcontext():
            found = find_leftovers(settings)
            for path in (*found.runs, *found.data):
                typer.echo(path)
            for notice in found.notices:
                typer.echo(notice, err=True)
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
