"""The time that `marginlab plan` expects of a study, beside the processor time that the study then takes.

Both count every process, from reading the data to the report. The second estimate is calibrated by every
fourth task of the study, and is compared on the rest.
"""

import argparse
import contextlib
import shutil
import tempfile
from pathlib import Path

import checkouts
from overhead import write_table

from marginlab.study import paths
from marginlab.study.planning.plan import Plan
from marginlab.study.planning.planner import make_plan
from marginlab.study.running.forecast import Forecast, forecast
from marginlab.study.settings.params_file import load_settings
from marginlab.study.store.records import read_record
from marginlab.study.store.states import RunStates


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("study", help="one of params.yaml's, or own for what `marginlab init` writes")
    arguments.add_argument("--data", type=Path, help="a folder with local copies of the data sets")
    options = arguments.parse_args()
    config = {"study": options.study} | ({"data_dir": str(options.data.resolve())} if options.data else {})
    with tempfile.TemporaryDirectory() as name, contextlib.chdir(name):
        write_table(Path("table.csv"))
        own = ["--data", "table.csv"] * (options.study == "own")
        checkouts.marginlab(checkouts.THIS, Path(), "init", "study", *own)
        with contextlib.chdir("study"):
            plan = make_plan(load_settings(paths.SETTINGS, config))
            settings = (f"{key}={value}" for key, value in config.items())
            measured, _ = checkouts.snakemake(checkouts.THIS, Path(), "--cores", "2", "--config", *settings)
            compare(plan, measured)


def compare(plan: Plan, measured: float) -> None:
    """In the folder of the finished study."""
    by_probe = expected(plan, []).processor_seconds
    print(f"{plan.study}: {measured:.0f} s measured, {by_probe:.0f} s by the probe alone")
    part = [run.id for task in list(plan.tasks.values())[::4] for run in task.runs]
    records = [record for run in part if (record := read_record(run))]
    # Repeats that share a tuning each record its whole time.
    tunings = {(record["context"]["job"], record["tuning_seconds"]) for record in records}
    spent = sum(record["seconds"] for record in records) + sum(seconds for _, seconds in tunings)
    calibrated = expected(plan, [paths.record(run).parent.resolve() for run in part])
    rest = calibrated.processor_seconds - sum(map(calibrated.run_seconds.__getitem__, part))
    print(f"  without {len(part)} runs: {measured - spent:.0f} s measured, {rest:.0f} s calibrated by those")


def expected(plan: Plan, runs: list[Path], prepared: Path | None = None) -> Forecast:
    """For the whole plan, in a new folder that knows only these runs and this prepared data."""
    with tempfile.TemporaryDirectory() as name, contextlib.chdir(name):
        for folder in runs:
            shutil.copytree(folder, paths.RUNS / folder.name)
        if prepared:
            paths.PREPARED.parent.mkdir()
            paths.PREPARED.symlink_to(prepared)
        return forecast(plan, RunStates({}), gpus=0)


if __name__ == "__main__":
    main()
