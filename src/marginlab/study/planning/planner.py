"""Expand a study's settings into its plan. Nothing here depends on the machine or on finished runs."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from marginlab._errors import InputError
from marginlab.datasets.catalogue import OWN, SOURCES
from marginlab.datasets.locating import Located, Locator
from marginlab.datasets.splits import rows_for_percent
from marginlab.study import paths
from marginlab.study.planning.identity import code_digest, hashed_name, loader_digest
from marginlab.study.planning.jobs import PlannedRun, group_into_jobs
from marginlab.study.planning.own_data import own_shape
from marginlab.study.planning.plan import Cell, DataTask, Experiment, Plan, Run, SplitTask
from marginlab.study.planning.resolve import Method, resolve_method
from marginlab.study.settings.schema import ExperimentSettings, Settings, unknown

MOST_RUNS = 1_000_000


def make_plan(settings: Settings, *, on_gpus: bool = False) -> Plan:
    return _Planner(settings).plan()


class _Planner:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        data_dir = Path(settings.data_dir).expanduser() if settings.data_dir else None
        self.locator = Locator(data_dir, paths.DOWNLOADS, paths.CHECKSUMS)
        self.files: dict[str, list[Located]] = {}
        self.data: dict[str, DataTask] = {}
        self.splits: dict[str, SplitTask] = {}
        self.runs: dict[str, Run] = {}
        self.planned: list[PlannedRun] = []
        self.owners: dict[tuple[str, str, str], str] = {}
        self.nets: dict[tuple[str, str, str], list[Run]] = {}
        self.headed = {
            (dataset, entry.head_on)
            for experiment in settings.studies[settings.study].experiments.values()
            for dataset in experiment.datasets
            for entry in experiment.methods
            if entry.head_on
        }

    def plan(self) -> Plan:
        name = self.settings.study
        study = self.settings.studies[name]
        if (total := sum(map(_run_count, study.experiments.values()))) > MOST_RUNS:
            raise InputError(f"studies.{name} asks for {total:,} runs; the limit is {MOST_RUNS:,}.")
        experiments = []
        for key, experiment in study.experiments.items():
            try:
                experiments.append(self._experiment(key, experiment))
            except InputError as error:
                raise InputError(f"studies.{name}.experiments.{key}: {error}") from None
        used = {dataset for experiment in study.experiments.values() for dataset in experiment.all_datasets()}
        written = {
            "datasets": {key: self.settings.dataset(key).given() for key in sorted(used)},
            **study.model_dump(exclude_unset=True, include={"experiments"}),
        }
        jobs = group_into_jobs(self.planned)
        return Plan(name, study.title or name, written, experiments, self.data, self.splits, self.runs, jobs)

    def _experiment(self, name: str, experiment: ExperimentSettings) -> Experiment:
        axis, values = experiment.sweep.axis() if experiment.sweep else (None, [None])
        methods = {
            value: [
                resolve_method(e, experiment, value if axis == "alpha" else None) for e in experiment.methods
            ]
            for value in values
        }
        names = [method.name for method in methods[values[0]]]
        for rival in experiment.against or ():
            if rival not in names:
                raise InputError(f"against: {unknown('method', rival, names)}")
        cells = [
            self._cell(name, experiment, dataset, method, {axis: value} if axis else {})
            for dataset in experiment.datasets
            for value in values
            for method in methods[value]
        ]
        return Experiment(
            name,
            experiment.title or name,
            "accuracy" if all(method.family == "nets" for method in methods[values[0]]) else "error",
            axis,
            experiment.resample,
            experiment.regions,
            cells,
            tuple(experiment.against or ()),
        )

    def _cell(
        self, owner: str, experiment: ExperimentSettings, dataset: str, method: Method, swept: dict[str, Any]
    ) -> Cell:
        setting = "".join(
            f"{value:.12g}" if isinstance(value, float) else str(value) for value in swept.values()
        )
        self._claim_row(owner, dataset, method.name, setting)
        runs = []
        for seed in range(method.repeats):
            if seed == 0 or experiment.resample:
                data = self._data(dataset, swept, seed)
                split, rows = self._split(data, experiment, swept, seed)
            if method.max_rows and rows > method.max_rows:
                reason = f"{rows:,} training rows are more than the baselines' limit of {method.max_rows:,}"
                return Cell(dataset, method.name, setting, rows, [], reason)
            if seed == 0:
                _check_method_suits(method, data)
                stratified = experiment.split.kind == "stratified" and (split or "percent" in swept)
                drawn = SOURCES[data.source].synthetic or stratified
                if experiment.resample and not drawn:
                    raise InputError(f"resample needs a stratified part of '{dataset}' to draw again.")
                if method.family == "nets":
                    method = self._with_duties(method, dataset, data, experiment.outliers)
            self.data[data.id] = data
            if split:
                self.splits[split.id] = split
            net = self._net_under(method, dataset, setting, seed, data, split) if method.head_on else None
            run = _run(method, data, split, seed, net)
            runs.append(run.id)
            if method.family == "nets":
                self.nets.setdefault((dataset, method.name, setting), []).append(run)
            if run.id not in self.runs:
                self.runs[run.id] = run
                place = " ".join(filter(None, (dataset, setting)))
                self.planned.append(PlannedRun(run, method, place, data, rows, experiment.threads))
        return Cell(dataset, method.name, setting, rows, runs)

    def _with_duties(self, net: Method, dataset: str, data: DataTask, outliers: str | None) -> Method:
        """A net keeps its weights for any heads, and is shown any outliers."""
        duties: dict[str, Any] = {"save_weights": True} if (dataset, net.name) in self.headed else {}
        if outliers:
            other = self._data(outliers, {}, 0)
            if other.id == data.id:
                raise InputError(f"the outliers '{outliers}' are the very data that '{dataset}' trains on.")
            if (other.shape.features, other.shape.images) != (data.shape.features, data.shape.images):
                raise InputError(
                    f"the outliers '{outliers}' are not inputs of the shape that '{dataset}' has."
                )
            self.data[other.id], duties["outliers"] = other, other.id
        return replace(net, settings=net.settings | duties)

    def _net_under(
        self, head: Method, dataset: str, setting: str, seed: int, data: DataTask, split: SplitTask | None
    ) -> Run:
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

    def _claim_row(self, owner: str, dataset: str, method: str, setting: str) -> None:
        if (row := (dataset, method, setting)) in self.owners:
            raise InputError(
                f"the result '{', '.join(filter(None, row))}' is already in the experiment "
                f"'{self.owners[row]}'. Give the method or the dataset another name."
            )
        self.owners[row] = owner

    def _data(self, dataset: str, swept: dict[str, Any], draw: int) -> DataTask:
        settings = self.settings.dataset(dataset)
        name, source = settings.source, SOURCES[settings.source]
        parameters: dict[str, Any] = {**source.parameters, **settings.parameters()}
        parameters |= {key: value for key, value in swept.items() if key in parameters}
        if source.synthetic:
            parameters["seed"] += draw
        if dataset not in self.files:
            own = [
                self.locator.own(Path(path).expanduser())
                for path in (settings.path, settings.test_path)
                if path
            ]
            self.files[dataset] = own or [self.locator.locate(name, file) for file in source.files]
        files, code = self.files[dataset], loader_digest(name)
        content = [parameters, [file.identity for file in files], code]
        shape = source.shape
        if source.synthetic:
            rows, features = (
                (parameters["train"], parameters["test"]),
                parameters.get("features", shape.features),
            )
            shape = replace(
                shape, rows=rows, features=features, megabytes=sum(rows) * (4 * features + 8) / 1e6
            )
        data_id = hashed_name([name, parameters.get("pattern", "")], content)
        task = DataTask(data_id, name, parameters, files, shape, code)
        return replace(task, shape=own_shape(task)) if name == OWN else task

    def _split(
        self, data: DataTask, experiment: ExperimentSettings, swept: dict[str, Any], draw: int
    ) -> tuple[SplitTask | None, int]:
        """The split, None where the whole training file is used, and the expected number of training rows."""
        settings = experiment.split
        percent, count = swept.get("percent", settings.percent), swept.get("count", settings.count)
        available, test_rows = data.shape.rows
        rows = count or rows_for_percent(percent or 100, available)
        if rows > available and not any(file.listed for file in data.files):
            raise InputError(f"count is {rows:,}, but the data set has {available:,} training rows.")
        if rows == available and not test_rows:
            raise InputError(f"'{data.source}' has no test file, so a split must leave some rows out.")
        if count is None and percent in (None, 100):
            return None, rows
        seed = settings.seed + draw if settings.kind == "stratified" else 0
        content = [data.id, settings.kind, percent, count, seed, code_digest("splits")]
        name = hashed_name([data.source, settings.kind, _size(percent, count)], content)
        return SplitTask(name, data.id, settings.kind, percent, count, seed), rows


def _run_count(experiment: ExperimentSettings) -> int:
    settings = len(experiment.sweep.axis()[1]) if experiment.sweep else 1
    repeats = sum(entry.repeats or experiment.repeats for entry in experiment.methods)
    return len(experiment.datasets) * settings * repeats


def _size(percent: float | None, count: int | None) -> str:
    return str(count) if count else f"{percent:g}pc"


def _run(method: Method, data: DataTask, split: SplitTask | None, seed: int, net: Run | None) -> Run:
    code = code_digest(method.family, method.settings.get("network", ""))
    settings = method.settings | {"head_on": net.id} if net else method.settings
    content = (method.family, method.method, settings, seed, data.id, split and split.id, code)
    size = _size(split.percent, split.count) if split else data.parameters.get("pattern", "")
    return Run(hashed_name([data.source, method.method, size, f"s{seed}"], content), *content)  # type: ignore[arg-type]


def _check_method_suits(method: Method, data: DataTask) -> None:
    if method.family != "nets":
        return
    if method.settings["network"] in ("lenet", "vgg19") and not data.shape.images:
        raise InputError(f"{method.settings['network']} needs images. For a table, set network: mlp.")
    if method.settings["augment"] and not data.shape.images:
        raise InputError(f"'{method.name}' augments images, and this data set is a table.")
