"""What a study will do: the tasks that jobs run, and the table cells that the runs fill."""

from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Any, Literal

from marginlab.datasets.catalogue import Shape
from marginlab.datasets.locating import Located
from marginlab.methods.nets.names import Family


@dataclass(frozen=True)
class DataTask:
    """One prepared data set."""

    id: str
    source: str
    parameters: dict[str, Any]
    files: list[Located]
    shape: Shape
    code: str


@dataclass(frozen=True)
class SplitTask:
    id: str
    data: str
    kind: str
    percent: float | None
    count: int | None
    seed: int


@dataclass(frozen=True)
class Run:
    """One training. Its id is a hash of all its other fields."""

    id: str
    family: Family
    method: str
    settings: dict[str, Any]
    seed: int
    data: str
    split: str | None
    code: str

    @property
    def net(self) -> str | None:
        """For a head, the run whose features it trains on."""
        return self.settings.get("head_on")

    @property
    def datasets(self) -> list[str]:
        """Its own, and any whose inputs it should reject."""
        return [self.data, *filter(None, [self.settings.get("outliers")])]


@dataclass(frozen=True)
class Needs:
    """Rough needs of a job on the CPU."""

    seconds: float
    megabytes: float


@dataclass(frozen=True)
class TrainTask:
    """The runs of one job: a stack of nets, or all the fits of a family on one training set.

    `after` names the jobs that train the nets of its heads.
    """

    id: str
    label: str
    runs: list[Run]
    threads: int
    wants_gpu: bool
    needs: Needs
    after: tuple[str, ...] = ()


@dataclass(frozen=True)
class Launch:
    """This invocation: who picks a job's GPU, the most memory for one, and how many it trains."""

    gpu: Literal["none", "lease", "given"]
    megabytes: int | None
    jobs: int


@dataclass(frozen=True)
class Cell:
    """One number of a table, trained on `rows` rows. `not_run` is the reason why it has no runs."""

    dataset: str
    method: str
    setting: str
    rows: int
    runs: list[str]
    not_run: str | None = None


@dataclass(frozen=True)
class Experiment:
    """`axis` is the swept key, and `resampled` says that each repeat has its own data.

    `against` names the methods that the others are compared with.
    """

    name: str
    title: str
    metric: Literal["accuracy", "error"]
    axis: str | None
    resampled: bool
    regions: str | None
    cells: list[Cell]
    against: tuple[str, ...] = ()


@dataclass(frozen=True)
class Plan:
    study: str
    title: str
    settings: dict[str, Any]
    experiments: list[Experiment]
    data: dict[str, DataTask]
    splits: dict[str, SplitTask]
    runs: dict[str, Run]
    jobs: dict[str, TrainTask]

    def pending_jobs(self, finished: Container[str]) -> dict[str, TrainTask]:
        """The jobs with a run that is not finished. Each waits only for others of them."""
        pending = {job.id: job for job in self.jobs.values() if any(r.id not in finished for r in job.runs)}
        return {
            name: replace(job, after=tuple(other for other in job.after if other in pending))
            for name, job in pending.items()
        }
