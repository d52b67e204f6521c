"""Find what no study needs any more. When in doubt, a run is kept."""

import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from marginlab._errors import InputError
from marginlab.study import paths
from marginlab.study.planning.planner import make_plan
from marginlab.study.settings.schema import Settings
from marginlab.study.store.records import DamagedRecord, read_record
from marginlab.study.store.spares import drop_spare

_LOCAL = ("differs", "unverified", "resized")


@dataclass(frozen=True)
class Leftovers:
    """`kept` counts the runs that are spared, by reason."""

    runs: list[Path]
    data: list[Path]
    kept: Counter[str]

    def megabytes(self) -> float:
        files = [*self.data, *(file for folder in self.runs for file in folder.rglob("*"))]
        return sum(file.stat().st_size for file in files) / 1e6

    def delete(self) -> None:
        for folder in self.runs:
            drop_spare(folder.name)
            shutil.rmtree(folder)
        for file in self.data:
            file.unlink()


def find_leftovers(settings: Settings) -> Leftovers:
    needed: set[str] = set()
    unplanned: dict[str, str] = {}
    for name, study in settings.studies.items():
        try:
            plan = make_plan(settings.model_copy(update={"study": name}))
            needed |= {*plan.runs, *plan.data, *plan.splits}
        except InputError as error:
            for dataset in (
                dataset for experiment in study.experiments.values() for dataset in experiment.all_datasets()
            ):
                unplanned[settings.dataset(dataset).source] = (
                    f"'{name}' may need them, and cannot be planned ({error})"
                )
    found = Leftovers([], [], Counter())
    for folder in sorted(paths.RUNS.glob("*")):
        if folder.is_dir() and folder.name not in needed:
            if reason := unplanned.get(_source(folder)) or _doubt(folder.name, settings):
                found.kept[reason] += 1
            else:
                found.runs.append(folder)
    for file in sorted([*paths.PREPARED.glob("*.npz"), *paths.SPLITS.glob("*.npz")]):
        if file.stem not in needed and _source(file) not in unplanned:
            found.data.append(file)
    return found


def _source(path: Path) -> str:
    return path.name.split("_")[0]


def _doubt(run_id: str, settings: Settings) -> str | None:
    try:
        record = read_record(run_id)
    except DamagedRecord:
        return None
    except InputError:
        return "a later release wrote them"
    if record and not settings.data_dir and any(file["status"] in _LOCAL for file in record["origin"]):
        return "they used a local data folder, and neither MARGINLAB_DATA nor data_dir is set now"
    return None
