"""Defines the plan of a study: its data sets, splits, runs and tasks, and the table cells that they fill.

`planner` builds these classes, and the jobs and the report read them. `DataTask`, `Run` and `Pins` are also
written to records and exports, so their field names are part of a stored format.
"""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from marginlab import methods
from marginlab.backbones import Backbone
from marginlab.datasets.catalogue import Shape
from marginlab.datasets.local_files import Located
from marginlab.methods.abilities import Attackable, needs_trying


@dataclass(frozen=True)
class DataTask:
    """One data set to prepare.

    Attributes:
        arrays: For a user's own data, a hash of the arrays that were read.
        classes: For a user's own data, the names of the classes.
        notices: What the reader had to tell the user about the data.
        backbone: The pretrained network whose features are stored in place of the images, if any.
        finding: A description of the groups or the time order that were found among the rows.
        in_order: Whether the rows are a time series.
        telling: The columns that give the label away (target leakage).
        columns: A hash of the table's raw columns, if each run fits its own encoding of them.
        by_heart: A column whose values the scores lean on having seen.
        noise: The share of the training labels that are redrawn, unless the source does that itself.
    """

    id: str
    source: str
    parameters: dict[str, Any]
    files: list[Located]
    shape: Shape
    arrays: str = ""
    classes: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    backbone: Backbone | None = None
    finding: str = ""
    in_order: bool = False
    telling: list[str] = field(default_factory=list)
    columns: str = ""
    noise: float = 0.0
    by_heart: str = ""

    @property
    def class_names(self) -> list[str]:
        """The classes are numbered if the data set has no names for them."""
        return list(map(str, self.classes or range(self.shape.classes)))

    @property
    def needs_download(self) -> bool:
        return any(file.status == "download" for file in self.files)


@dataclass(frozen=True)
class Fold:
    """Cross-validation fold number `index` of `count`, in the partition that `seed` draws."""

    seed: list[int]
    index: int
    count: int

    @property
    def name(self) -> str:
        """The fold's name in messages. The last number of the seed is the repeat."""
        return f"fold {self.index + 1}" + (f" of repeat {self.seed[-1] + 1}" if self.seed[-1] else "")


@dataclass(frozen=True)
class SplitTask:
    """One choice of training rows from a data set. With a `fold`, they come from its training rows."""

    id: str
    data: str
    kind: str
    percent: float | None
    count: int | None
    seed: int
    fold: Fold | None = None


@dataclass(frozen=True)
class Run:
    """One training of one method with one seed.

    Attributes:
        family: The section of `params.yaml` that its settings come from, such as `nets`.
        version: The version of its method.
        data: The id of its data set.
        split: The id of its split, or None if it trains on all the training rows.
        own_code: A hash of each of the user's modules that it calls.
        place: The name of the first cell that asks for it. This is not part of its id.
    """

    id: str
    family: str
    method: str
    version: int
    settings: dict[str, Any]
    seed: int
    data: str
    split: str | None
    own_code: dict[str, str]
    place: str

    @property
    def net(self) -> str | None:
        """The id of the run whose features this one trains on, if it is a head."""
        return self.settings.get("head_on")

    @property
    def encodes_itself(self) -> bool:
        """Whether it fits its own imputation and category encoding, as it trains on only some of the rows."""
        return "raw_columns" in self.settings

    @property
    def needs_trying(self) -> bool:
        """Whether it has code or arguments from the user, which are tried briefly before any training."""
        return needs_trying(methods.get(self.method), self.settings)

    @property
    def datasets(self) -> list[str]:
        """The id of its data set, followed by that of any outliers which it should reject."""
        return [self.data, *filter(None, [self.settings.get("outliers")])]


@dataclass(frozen=True)
class Evaluation:
    """One further test of a trained model. It is no part of any run's id.

    Attributes:
        kind: The key in `tests` that names it, such as `attack`.
        settings: Its entry in `tests`, with a data set's id in place of its name.
        own_code: A hash of each of the user's modules that it calls.
    """

    id: str
    kind: str
    settings: dict[str, Any]
    own_code: dict[str, str]

    @property
    def data(self) -> str | None:
        return self.settings.get("dataset")

    @property
    def strength(self) -> float | None:
        return self.settings.get("strength", self.settings.get("epsilon"))

    def suits(self, run: Run) -> bool:
        if self.kind == "attack":
            return isinstance(methods.get(run.method), Attackable)
        return self.kind != "temperature" or bool(run.settings.get("validation_share"))


@dataclass(frozen=True)
class Needs:
    """The estimated time and memory of a task.

    Attributes:
        seconds: The time on one core.
        megabytes: An amount of memory that is enough.
        least_megabytes: With less memory than this, the task is sure to fail.
        model_megabytes: The part of `least_megabytes` that a GPU would hold in place of the host.
        gpu_seconds: The time on a GPU.
    """

    seconds: float
    megabytes: float
    least_megabytes: float = 0
    model_megabytes: float = 0
    gpu_seconds: float = 0


@dataclass(frozen=True)
class TrainTask:
    """Runs that are trained together: a stack of nets, or the fits of related methods on one training set.

    Attributes:
        label: Its name in messages.
        after: The ids of the tasks that train the nets which its heads need.
        unfinished: The ids of its runs that are still to be trained. `Plan.pending_tasks` fills this in.
        stacked: Whether its runs train at the same time, as one batched computation.
        experiments: The experiments that need its runs. It belongs to the first.
        column: Its data set and swept value, as they appear in a job's name.
        method: Its first method, as the tables call it.
        log: The entries of the setting `log`.
        cells: For the log, each run's experiment, data set, method and setting.
        tests: The further tests of each run that has any.
        untested: The ids of the tests that each finished run still lacks. `Plan.pending_tasks` fills this in.
    """

    id: str
    label: str
    runs: list[Run]
    threads: int
    wants_gpu: bool
    needs: Needs
    after: tuple[str, ...] = ()
    unfinished: tuple[str, ...] = ()
    store_scores: bool = True
    stacked: bool = False
    experiments: tuple[str, ...] = ()
    column: str = ""
    method: str = ""
    log: tuple[str, ...] = ()
    cells: dict[str, tuple[str, ...]] = field(default_factory=dict)
    tests: dict[str, tuple[Evaluation, ...]] = field(default_factory=dict)
    untested: dict[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def datasets(self) -> list[str]:
        """The ids of the data sets that it trains or tests on."""
        tested_on = (test.data for tests in self.tests.values() for test in tests if test.data)
        return list(dict.fromkeys([*(data for run in self.runs for data in run.datasets), *tested_on]))

    @property
    def transforms(self) -> list[str]:
        """The ids of its tests that call the user's code."""
        return sorted(
            {test.id for tests in self.tests.values() for test in tests if test.kind == "transform"}
        )


class PublishedFigure(NamedTuple):
    """A paper's result, from the user's table. `margin` is the largest difference that counts as agreeing."""

    metric: str
    mean: float
    std: float | None
    n: int
    margin: float | None


@dataclass(frozen=True)
class Cell:
    """One entry of a results table: one method on one data set at one point of the sweep.

    Attributes:
        setting: The swept values, as text.
        rows: The number of training rows.
        runs: The ids of the runs that it averages.
        not_run: The reason why it has no runs, if it has none.
        values: The value of each swept key.
        published: Its figures in the experiment's `published` table, in the order of the metrics.
        tests: The id of the evaluation for each of the experiment's `tests`, by the test's name.
    """

    dataset: str
    method: str
    setting: str
    rows: int
    runs: list[str]
    not_run: str | None = None
    values: dict[str, Any] = field(default_factory=dict)
    published: tuple[PublishedFigure, ...] = ()
    tests: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Experiment:
    """One results table. Most of its fields are the `ExperimentSettings` of the same names.

    Attributes:
        metric: What the table shows if the user asks for no `metrics`.
        axes: The swept keys.
        resampled: Whether each repeat has its own data.
        against: The methods that the others are compared with.
        latex: The names in LaTeX of those methods that have one.
        published: The name of the file that its cells' published figures come from, without its folder.
    """

    name: str
    title: str
    metric: Literal["accuracy", "error"]
    axes: tuple[str, ...]
    resampled: bool
    regions: str | None
    cells: list[Cell]
    against: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    latex: dict[str, str] = field(default_factory=dict)
    note: str | None = None
    control: bool = False
    folds: int | None = None
    transposed: bool | None = None
    published: str | None = None

    @property
    def axis(self) -> str | None:
        """The swept key, if there is exactly one."""
        return self.axes[0] if len(self.axes) == 1 else None

    @property
    def baseline(self) -> str:
        """The name of the method that gains are measured from."""
        return self.against[0] if self.against else self.cells[0].method


@dataclass(frozen=True)
class Pins:
    """What a plan depends on outside `params.yaml`, much as a lock file pins versions.

    An export carries its pins, so that its runs' ids can be computed where the data or the code is missing.

    Attributes:
        data: Each data set, by a hash of the settings that ask for it.
        own_code: The hash of each of the user's modules.
        versions: The version of each method.
    """

    data: dict[str, DataTask] = field(default_factory=dict)
    own_code: dict[str, str] = field(default_factory=dict)
    versions: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    """Everything that a study's settings ask for.

    The command line may choose a part of the study. `tasks` covers only that part, while `experiments`,
    `data`, `splits` and `runs` always cover the whole study.

    Attributes:
        settings: The study's data sets and experiments, as the user wrote them.
        metric_code: A hash of the code of each of the user's own metrics.
        only_for_heads: The ids of the nets that were not chosen, but that chosen heads need.
        borrowed: The data sets and modules that this folder lacks, for which pins were used.
    """

    study: str
    title: str
    settings: dict[str, Any]
    experiments: list[Experiment]
    data: dict[str, DataTask]
    splits: dict[str, SplitTask]
    runs: dict[str, Run]
    tasks: dict[str, TrainTask]
    report: dict[str, Any] = field(default_factory=dict)
    metric_code: dict[str, str] = field(default_factory=dict)
    pins: Pins = field(default_factory=Pins)
    only_for_heads: tuple[str, ...] = ()
    borrowed: tuple[str, ...] = ()
    evaluations: dict[str, Evaluation] = field(default_factory=dict)

    @cached_property
    def tests_of_runs(self) -> dict[str, tuple[Evaluation, ...]]:
        return tests_of_runs(self.experiments, self.runs, self.evaluations)

    @property
    def chosen(self) -> dict[str, Run]:
        """The runs of the chosen part of the study, by id."""
        return {run.id: run for task in self.tasks.values() for run in task.runs}

    def of_experiment(self, name: str) -> "Plan":
        """Return a plan for reading one experiment's results. It includes the nets that its heads use."""
        (experiment,) = (each for each in self.experiments if each.name == name)
        runs = {run: self.runs[run] for cell in experiment.cells for run in cell.runs}
        runs |= {run.net: self.runs[run.net] for run in runs.values() if run.net}
        return replace(self, experiments=[experiment], runs=runs, tasks={})

    def fold_names(self, runs: Iterable[str]) -> list[str]:
        splits = (self.splits[split] for run in runs if (split := self.runs[run].split))
        return list(dict.fromkeys(split.fold.name for split in splits if split.fold))

    def pending_tasks(
        self, finished: Container[str], untested: Mapping[str, tuple[str, ...]] | None = None
    ) -> dict[str, TrainTask]:
        """Return the tasks that have a run to train or to test. Their `after` names only tasks that train."""
        unfinished = {
            name: tuple(run.id for run in task.runs if run.id not in finished)
            for name, task in self.tasks.items()
        }
        pending = {}
        for name, task in self.tasks.items():
            tests = {run: untested[run] for run in task.tests if run in untested} if untested else {}
            if unfinished[name] or tests:
                after = tuple(other for other in task.after if unfinished.get(other))
                pending[name] = replace(task, after=after, unfinished=unfinished[name], untested=tests)
        return pending


def tests_of_runs(
    experiments: Iterable[Experiment], runs: Mapping[str, Run], evaluations: Mapping[str, Evaluation]
) -> dict[str, tuple[Evaluation, ...]]:
    """Return the tests that each run can take, from all the cells that show it."""
    found: dict[str, dict[str, Evaluation]] = {}
    for cell in (cell for experiment in experiments for cell in experiment.cells if cell.tests):
        for run in cell.runs:
            suitable = {
                test: evaluations[test] for test in cell.tests.values() if evaluations[test].suits(runs[run])
            }
            found[run] = found.get(run, {}) | suitable
    return {run: tuple(tests.values()) for run, tests in found.items() if tests}
