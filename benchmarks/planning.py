"""Time Snakemake on a study of `paper`'s size, and planning as the number of runs grows.

The records are placeholders, written to a temporary folder: only the bookkeeping is measured.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from marginlab.study import freshness, paths
from marginlab.study.planning.plan import Plan
from marginlab.study.planning.planner import make_plan
from marginlab.study.settings.loading import load_settings
from marginlab.study.settings.schema import Settings
from marginlab.study.starting import start_study
from marginlab.study.store.records import survey, write_record


def best_of(rounds: int, action: Callable[[], object]) -> float:
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


def snakemake(*arguments: str) -> str:
    command = [sys.executable, "-m", "snakemake", "--cores", "1", *arguments, "--config", "study=paper"]
    return subprocess.run(command, check=True, capture_output=True, text=True).stderr


def pretend_finished(plan: Plan) -> None:
    for run in plan.runs.values():
        # Of a real record's size.
        numbers = [index / 7 for index in range(750 if run.family == "nets" else 40)]
        write_record(asdict(run) | {"files": {}, "curves": numbers})
    folder = paths.REPORTS / plan.study
    folder.mkdir(parents=True)
    for name in paths.REPORT_FILES:
        (folder / name).touch()
    for name in paths.REPORT_FOLDERS:
        (folder / name).mkdir()
    freshness.stamp_report(plan, survey(plan.runs).finished)


def with_repeats(settings: Settings, factor: int) -> Settings:
    written = settings.model_dump(exclude_unset=True)
    for name, experiment in settings.studies["paper"].experiments.items():
        changed = written["studies"]["paper"]["experiments"][name]
        changed["repeats"] = experiment.repeats * factor
        for method in changed["methods"]:
            if "repeats" in method:
                method["repeats"] *= factor
    return Settings.model_validate(written)


def main() -> None:
    os.environ.pop("MARGINLAB_DATA", None)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        start_study(Path())
        settings = load_settings(paths.SETTINGS, {"study": "paper"})
        plan = make_plan(settings)
        print(f"Dry run, {len(plan.jobs)} jobs to do: {best_of(3, lambda: snakemake('--dry-run')):.1f} s")
        pretend_finished(plan)
        if "Nothing to be done" not in snakemake():
            sys.exit("The finished study still had work to do.")
        print(f"No-op, {len(plan.runs):,} records: {best_of(3, snakemake):.1f} s")
        for factor in (1, 10):
            larger = with_repeats(settings, factor)
            seconds = best_of(5, lambda larger=larger: make_plan(larger))
            print(f"Planning {len(make_plan(larger).runs):,} runs: {seconds:.2f} s")


if __name__ == "__main__":
    main()
