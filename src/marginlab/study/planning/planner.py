"""Expands a study's settings into its plan. The workflow and most commands start with `make_plan`.

Nothing here depends on which runs are finished.
"""

import math
from typing import Any

from marginlab._errors import InputError
from marginlab._user_code import is_import_path
from marginlab.datasets.catalogue import SOURCES
from marginlab.methods import abilities
from marginlab.methods.abilities import LearnsFeatures
from marginlab.methods.nets.settings import watches_validation
from marginlab.methods.schema import unknown
from marginlab.study.planning.data import DataPlanner, plan_fold, plan_split
from marginlab.study.planning.entries import Entry, Point, points_of
from marginlab.study.planning.evaluations import EvaluationPlanner
from marginlab.study.planning.identity import run_id
from marginlab.study.planning.mends import with_mends
from marginlab.study.planning.own_code import code_hash, module_exists, modules_of
from marginlab.study.planning.plan import (
    Cell,
    DataTask,
    Experiment,
    Pins,
    Plan,
    Run,
    SplitTask,
    tests_of_runs,
)
from marginlab.study.planning.selection import chosen_runs
from marginlab.study.planning.tasks import PlannedRun, group_into_tasks
from marginlab.study.settings.output import MetricSettings
from marginlab.study.settings.params_file import MistakeAtKey
from marginlab.study.settings.schema import ExperimentSettings, Settings

MOST_RUNS = 1_000_000


def make_plan(
    settings: Settings, *, on_gpus: bool = False, pins: Pins | None = None, prefer_local: bool = False
) -> Plan:
    """Plan the study that the settings name.

    `on_gpus` changes only how runs are grouped into tasks. `pins` come from an export, and replace this
    folder's data, code and method versions. With `prefer_local`, they replace only what this folder lacks.
    """
    return _Planner(settings, pins or Pins(), prefer_local).plan(on_gpus)


class _Planner:
    """Goes through the experiments cell by cell, and collects their data sets, splits and runs.

    Attributes:
        cell_owners: The experiment that has each (data set, method, setting), which must be unique.
        method_keys: The `method` key in `params.yaml` behind each method's name in the tables.
        nets: The runs of each net so far, by (data set, method, setting), where later heads look them up.
        nets_with_heads: Each (data set, net's name) on which some head trains.
    """

    def __init__(self, settings: Settings, pins: Pins, prefer_local: bool) -> None:
        self.settings, self.pins, self.prefer_local = settings, pins, prefer_local
        self.borrowed_code: list[str] = []
        self.datasets = DataPlanner(settings, pins.data, prefer_local)
        self.tests = EvaluationPlanner(settings, self.datasets, self.code_hash)
        self.own_code: dict[str, str] = {}
        self.data: dict[str, DataTask] = {}
        self.splits: dict[str, SplitTask] = {}
        self.runs: dict[str, Run] = {}
        self.planned: list[PlannedRun] = []
        self.cell_owners: dict[tuple[str, str, str], str] = {}
        self.method_keys: dict[str, str] = {}
        self.nets: dict[tuple[str, str, str], list[Run]] = {}
        self.nets_with_heads = {
            (dataset, entry.head_on)
            for experiment in settings.studies[settings.study].experiments.values()
            for dataset in experiment.datasets
            for entry in experiment.methods
            if entry.head_on
        }

    def plan(self, on_gpus: bool) -> Plan:
        name = self.settings.study
        study = self.settings.studies[name]
        if (total := sum(map(_run_count, study.experiments.values()))) > MOST_RUNS:
            raise InputError(f"studies.{name} asks for {total:,} runs; the limit is {MOST_RUNS:,}.")
        experiments, metric_code = [], {}
        for key, experiment in study.experiments.items():
            try:
                experiments.append(self._experiment(key, experiment))
                for metric in filter(is_import_path, experiment.metrics or ()):
                    metric_code[metric] = self.code_hash(*modules_of([metric]))
            except MistakeAtKey:
                raise
            except InputError as error:
                raise InputError(f"studies.{name}.experiments.{key}: {error}") from None
        used = {dataset for experiment in study.experiments.values() for dataset in experiment.all_datasets()}
        written = {
            "datasets": {key: self.settings.dataset(key).given() for key in sorted(used)},
            **study.model_dump(exclude_unset=True, include={"experiments"}),
        }
        chosen = chosen_runs(self.settings, experiments, self.method_keys)
        only_for_heads = {net for run in chosen if (net := self.runs[run].net)} - chosen
        chosen |= only_for_heads
        tasks = group_into_tasks(
            [item for item in self.planned if item.run.id in chosen],
            self._needed_by(experiments),
            tests_of_runs(experiments, self.runs, self.tests.evaluations),
            on_gpus=on_gpus,
            store_scores=self.settings.store_scores,
            log=tuple(dict.fromkeys(self.settings.log)),
        )
        pins = Pins(
            self.datasets.requested, self.own_code, {run.method: run.version for run in self.runs.values()}
        )
        return Plan(
            name,
            study.title or name,
            written,
            experiments,
            self.data | self.tests.data,
            self.splits,
            self.runs,
            tasks,
            study.report.model_dump(),
            metric_code,
            pins,
            tuple(sorted(only_for_heads)),
            (*self.datasets.borrowed, *self.borrowed_code),
            self.tests.evaluations,
        )

    def _needed_by(self, experiments: list[Experiment]) -> dict[str, tuple[str, ...]]:
        """Map each run to the experiments that show it or one of its heads."""
        names: dict[str, dict[str, None]] = {run: {} for run in self.runs}
        for experiment in experiments:
            for run in (run for cell in experiment.cells for run in cell.runs):
                for needed in filter(None, (run, self.runs[run].net)):
                    names[needed][experiment.name] = None
        return {run: tuple(found) for run, found in names.items()}

    def code_hash(self, module: str) -> str:
        if module not in self.own_code:
            if module in self.pins.own_code and not (self.prefer_local and module_exists(module)):
                self.own_code[module] = self.pins.own_code[module]
                self.borrowed_code.append(module)
            else:
                self.own_code[module] = code_hash(module)
        return self.own_code[module]

    def _experiment(self, name: str, experiment: ExperimentSettings) -> Experiment:
        points = points_of(experiment)
        rows = list(zip(experiment.methods, points[0].entries, strict=True))
        self.method_keys |= {entry.name: written.method for written, entry in rows}
        names = [entry.name for _, entry in rows]
        for rival in experiment.against or ():
            if rival not in names:
                raise InputError(f"against: {unknown('method', rival, names)}")
        cells = [
            self._cell(name, experiment, dataset, entry, point)
            for dataset in experiment.datasets
            for point in points
            for entry in point.entries
        ]
        for key in experiment.sweep or ():
            _require_effect(key, cells)
        planned = Experiment(
            name,
            experiment.title or name,
            "accuracy" if all(entry.method.section == "nets" for _, entry in rows) else "error",
            tuple(experiment.sweep or ()),
            experiment.resample,
            experiment.regions,
            cells,
            tuple(experiment.against or ()),
            tuple(experiment.metrics or ()),
            {entry.name: written.latex for written, entry in rows if written.latex},
            experiment.note,
            experiment.control,
            experiment.folds,
            experiment.transposed,
        )
        if not experiment.published:
            return planned
        from marginlab.study.planning.published import with_published

        return with_published(planned, self.settings)

    def _cell(
        self, owner: str, experiment: ExperimentSettings, dataset: str, entry: Entry, point: Point
    ) -> Cell:
        setting, swept, settings = point.setting, point.values, entry.resolved.settings
        self._claim_cell(owner, dataset, entry.name, setting)
        cell = (owner, dataset, entry.name, setting)
        place = " / ".join(filter(None, cell))
        runs = []
        for seed, (data, split, rows) in enumerate(self._draws(experiment, dataset, swept, entry.repeats)):
            if (most := entry.resolved.max_rows) and rows > most:
                reason = f"{rows:,} training rows are more than the baselines' limit of {most:,}"
                return Cell(dataset, entry.name, setting, rows, [], reason, swept)
            if seed == 0:
                settings = entry.method.for_inputs(settings, images=data.shape.images)
                stratified = swept.get("split.kind", experiment.split.kind) == "stratified"
                is_random = SOURCES[data.source].synthetic or (stratified and (split or "percent" in swept))
                if experiment.resample and not (is_random or experiment.folds):
                    raise InputError(f"resample needs a stratified part of '{dataset}' to draw again.")
                settings = settings | self._tuning_metric(experiment, entry, settings)
                settings = with_mends(entry.resolved.method, settings)
                if isinstance(entry.method, LearnsFeatures):
                    settings = settings | self._extra_net_settings(entry, dataset, data, experiment.outliers)
            self.data[data.id] = data
            if split:
                self.splits[split.id] = split
            if (split or data.noise) and data.columns:
                settings = settings | {"raw_columns": data.columns}
            if entry.head_on:
                settings = settings | {
                    "head_on": self._net_for_head(entry, dataset, setting, seed, data, split).id
                }
            run = self._run(entry, settings, seed, data, split, place)
            runs.append(run.id)
            if isinstance(entry.method, LearnsFeatures):
                self.nets.setdefault((dataset, entry.name, setting), []).append(run)
            if run.id not in self.runs:
                self.runs[run.id] = run
                column = " ".join(filter(None, (dataset, setting)))
                short, fold = _short_column(experiment, dataset, point), split.fold if split else None
                self.planned.append(
                    PlannedRun(run, entry, column, short, data, fold, rows, experiment.threads, cell)
                )
        tests = self.tests.of_cell(owner, dataset, swept, data)
        return Cell(dataset, entry.name, setting, rows, runs, values=swept, tests=tests)

    def _draws(
        self, experiment: ExperimentSettings, dataset: str, swept: dict[str, Any], repeats: int
    ) -> list[tuple[DataTask, SplitTask | None, int]]:
        """Return the data, the split and the number of training rows for each run of a cell."""
        if folds := experiment.folds:
            data = self.datasets.task(dataset, swept, 0, whole=True)
            # A time series can be cut into folds in only one way, so its cross-validation is not repeated.
            count = folds * (1 if data.in_order else repeats)
            return [(data, *plan_fold(data, experiment.split, swept, run, folds)) for run in range(count)]
        tasks = [
            self.datasets.task(dataset, swept, seed) for seed in range(repeats if experiment.resample else 1)
        ]
        draws = [(data, *plan_split(data, experiment.split, swept, seed)) for seed, data in enumerate(tasks)]
        return draws if experiment.resample else draws * repeats

    def _tuning_metric(
        self, experiment: ExperimentSettings, entry: Entry, settings: dict[str, Any]
    ) -> dict[str, Any]:
        """Return the setting that makes a search and early stopping go by the experiment's first metric.

        The result is empty if the method already optimises that metric (accuracy, or balanced accuracy with
        `balanced`), cannot give the probabilities that it needs, or has nothing to choose.
        """
        report = self.settings.studies[self.settings.study].report
        metric = report.metric((experiment.metrics or ["accuracy"])[0])
        is_default = metric.reads == "record" or (experiment.balanced and metric.name == "balanced_accuracy")
        is_unavailable = metric.reads == "probabilities" and not entry.method.may_give_probabilities(settings)
        is_used = entry.method.search_space(settings) or watches_validation(settings)
        if is_default or is_unavailable or not is_used:
            return {}
        given = report.metrics.get(metric.name, MetricSettings())
        return {
            "tuning_metric": {
                "name": metric.name,
                "better": given.better,
                "probabilities": given.probabilities,
            }
        }

    def _run(
        self,
        entry: Entry,
        settings: dict[str, Any],
        seed: int,
        data: DataTask,
        split: SplitTask | None,
        place: str,
    ) -> Run:
        method, name = entry.method, entry.resolved.method
        version = method.version if self.prefer_local else self.pins.versions.get(name, method.version)
        metric = filter(is_import_path, [settings.get("tuning_metric", {}).get("name")])
        called = [*abilities.own_code(method, settings), *metric]
        hashes = {module: self.code_hash(module) for module in modules_of(called)}
        own_code = {module: found for module, found in hashes.items() if found}
        identity = run_id(name, version, method.presets.distinctive(settings), seed, data, split, own_code)
        return Run(
            identity,
            method.section,
            name,
            version,
            settings,
            seed,
            data.id,
            split.id if split else None,
            own_code,
            place,
        )

    def _extra_net_settings(
        self, net: Entry, dataset: str, data: DataTask, outliers: str | None
    ) -> dict[str, Any]:
        """Return the settings that make a net save its weights for any heads, and score any outliers."""
        extra: dict[str, Any] = {"save_weights": True} if (dataset, net.name) in self.nets_with_heads else {}
        if outliers:
            other = self.datasets.task(outliers, {}, 0)
            if other.id == data.id:
                raise InputError(f"the outliers '{outliers}' are the very data that '{dataset}' trains on.")
            if (other.shape.features, other.shape.images) != (data.shape.features, data.shape.images):
                raise InputError(
                    f"the outliers '{outliers}' are not inputs of the shape that '{dataset}' has."
                )
            self.data[other.id], extra["outliers"] = other, other.id
        return extra

    def _net_for_head(
        self, head: Entry, dataset: str, setting: str, seed: int, data: DataTask, split: SplitTask | None
    ) -> Run:
        """Return the run of the net whose features this head trains on. The two have the same seed."""
        name = str(head.head_on)
        nets = self.nets.get((dataset, name, setting)) or self.nets.get((dataset, name, ""))
        if not nets:
            known = [net for where, net, value in self.nets if where == dataset and value in (setting, "")]
            rule = "A head is listed after its net, for the same dataset and setting."
            raise InputError(f"head_on: {unknown('net', name, known)} {rule}")
        if seed >= len(nets):
            raise InputError(f"'{head.name}' has {head.repeats} repeats, but its net has only {len(nets)}.")
        if (nets[seed].data, nets[seed].split) != (data.id, split and split.id):
            raise InputError(
                f"'{head.name}' needs the rows that its net trains on: give both one split and resample."
            )
        return nets[seed]

    def _claim_cell(self, owner: str, dataset: str, method: str, setting: str) -> None:
        """Refuse a second cell with the same names, since `summary.csv` could not tell the two apart."""
        if (row := (dataset, method, setting)) in self.cell_owners:
            raise InputError(
                f"the result '{', '.join(filter(None, row))}' is already in the experiment "
                f"'{self.cell_owners[row]}'. Give the method or the dataset another name."
            )
        self.cell_owners[row] = owner


def _short_column(experiment: ExperimentSettings, dataset: str, point: Point) -> str:
    """Name a table column for a job's name. The data set is left out if the swept value is enough."""
    setting = f"{point.setting}pc" if list(point.values) == ["percent"] else point.setting
    return f"{dataset} {setting}".strip() if experiment.datasets[1:] or not setting else setting


def _require_effect(key: str, cells: list[Cell]) -> None:
    """Refuse a swept key that changes no run. Its equal columns would look like an experimental finding."""
    along_key: dict[str, list[tuple[str, ...]]] = {}
    for cell in cells:
        others = [value for name, value in cell.values.items() if name != key]
        along_key.setdefault(repr([cell.dataset, cell.method, others]), []).append(tuple(cell.runs))
    if any(cell.runs for cell in cells) and all(
        len(runs) > 1 and len(set(runs)) == 1 for runs in along_key.values()
    ):
        raise InputError(f"sweep: no method here reads {key}, so its columns would all be the same.")


def _run_count(experiment: ExperimentSettings) -> int:
    settings = math.prod(map(len, (experiment.sweep or {}).values()))
    repeats = sum(entry.repeats or experiment.repeats for entry in experiment.methods)
    return len(experiment.datasets) * settings * repeats * (experiment.folds or 1)
