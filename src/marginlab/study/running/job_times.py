"""Corrects the estimated training times by the measured times of the study's finished runs.

`marginlab plan` and the time requests to a cluster use the result. A correction *factor* is measured seconds
divided by estimated seconds. It is computed first from all runs of one kind, and then from those on the same
data source. Each step is smoothed toward the one before, so a few short runs change it little.
"""

from collections import defaultdict
from collections.abc import Container, Hashable, Iterator, Mapping, Sequence

from marginlab import __version__
from marginlab.methods.base import Cost
from marginlab.study.planning import estimates
from marginlab.study.planning.plan import Plan, Run, TrainTask
from marginlab.study.store.records import Record, imported_from

# In that smoothing, the previous factor weighs as much as runs that were estimated at this many seconds.
_PRIOR_SECONDS = 2.0


class JobTimes:
    """Predicts the training time of a plan's unfinished runs.

    Only finished runs on the given `processor` are used. For a GPU, or if no processor is given, as on a
    cluster's login node, those on the latest run's hardware are used. `factor` is this processor's time
    divided by the reference processor's. `probed` holds the factors that `probes` measures, by kind of run.
    The runs `without_models` are finished, but must be trained once more for a further test.
    """

    def __init__(
        self,
        plan: Plan,
        finished: Mapping[str, Record],
        processor: str | None = None,
        factor: float = 1,
        without_models: Container[str] = (),
    ) -> None:
        self.plan, self._finished, self._factor = plan, finished, factor
        self._without_models = without_models
        self.rows = {run: cell.rows for each in plan.experiments for cell in each.cells for run in cell.runs}
        self.probed: dict[Hashable, float] = {}
        records = sorted(
            filter(_has_usable_time, finished.values()), key=lambda each: each["context"]["finished"]
        )
        self.hardware = {record["context"]["device"]: record["context"]["hardware"] for record in records}
        self.hardware |= {"cpu": processor} if processor else {}
        self.n_runs = {"cpu": 0, "cuda": 0}
        self._sums: dict[Hashable, list[float]] = defaultdict(lambda: [0.0, 0.0])
        for record in records:
            if record["context"]["hardware"] == self.hardware[record["context"]["device"]]:
                self._learn(record)

    def costs(self, runs: Sequence[Run], *, on_gpu: bool = False) -> Iterator[tuple[Run, Cost]]:
        return estimates.costs(runs, self.plan.data[runs[0].data], self.rows[runs[0].id], on_gpu=on_gpu)

    def is_guess(self, run: Run, cost: Cost) -> bool:
        """Return whether the run's cost is a guess that no probe and no finished run has corrected."""
        kind = kind_of(run, cost)
        return cost.guessed and kind not in self.probed and ("cpu", kind, "fit") not in self._sums

    def run_seconds(self, task: TrainTask, *, on_gpu: bool) -> dict[str, float]:
        """Return the time that each run still needs, for its search, its training and its further tests."""
        seconds = {run: tuning + fit for run, tuning, fit in self._corrected(task, on_gpu)}
        for run, cost in self.costs(task.runs, on_gpu=on_gpu) if task.tests else ():
            left = task.untested.get(run.id, ())
            if tests := [each for each in task.tests.get(run.id, ()) if run.id in seconds or each.id in left]:
                more = estimates.testing_seconds(cost, tests)
                more += cost.fit_seconds if run.id in self._without_models else 0
                seconds[run.id] = seconds.get(run.id, 0) + self._correction(run, cost, "fit", on_gpu) * more
        return seconds

    def fit_seconds(self, task: TrainTask, *, on_gpu: bool) -> list[float]:
        """Return the time of each unfinished run, without its hyperparameter search."""
        return [fit for _, _, fit in self._corrected(task, on_gpu)]

    def seconds(self, task: TrainTask, *, on_gpu: bool) -> float:
        return sum(self.run_seconds(task, on_gpu=on_gpu).values())

    def _corrected(self, task: TrainTask, on_gpu: bool) -> Iterator[tuple[str, float, float]]:
        missing = [run for run in task.runs if run.id not in self._finished]
        for run, cost in self.costs(missing, on_gpu=on_gpu) if missing else ():
            tuning, fit = (self._correction(run, cost, part, on_gpu) for part in ("tuning", "fit"))
            yield run.id, tuning * cost.tuning_seconds, fit * (cost.fit_seconds + cost.scoring_seconds)

    def _correction(self, run: Run, cost: Cost, part: str, on_gpu: bool) -> float:
        # What a probe measured on this processor says nothing of a GPU.
        factor = 1 if on_gpu else self.probed.get(kind_of(run, cost), self._factor)
        for key in _similarity_keys("cuda" if on_gpu else "cpu", run, cost, part):
            measured, expected = self._sums.get(key, (0, 0))
            factor = (measured + _PRIOR_SECONDS * factor) / (expected + _PRIOR_SECONDS)
        return factor

    def _learn(self, record: Record) -> None:
        run, device = self.plan.runs[record["id"]], record["context"]["device"]
        _, cost = next(self.costs([run] * len(record["context"]["stack"] or [run]), on_gpu=device == "cuda"))
        self.n_runs[device] += 1
        parts = (
            ("fit", record["seconds"], cost.fit_seconds),
            ("tuning", record["tuning_seconds"], cost.tuning_seconds),
        )
        for part, measured, expected in parts:
            for key in _similarity_keys(device, run, cost, part) if expected else ():
                self._sums[key][0] += measured
                self._sums[key][1] += expected


def kind_of(run: Run, cost: Cost) -> str:
    return cost.kind or run.method


def _similarity_keys(device: str, run: Run, cost: Cost, part: str) -> list[Hashable]:
    """Return the keys of the groups of similar runs: those of its kind, and those also on its data source."""
    kind = device, kind_of(run, cost), part
    return [kind, (*kind, run.data.split("_")[0])]


def _has_usable_time(record: Record) -> bool:
    """Return whether the run's time predicts others.

    An imported run's does not, since its processor is known only by name. Nor does that of a run from another
    release, whose code had another speed.
    """
    release = record["context"]["versions"]["marginlab"].split(".")[:2]
    return (
        record["status"] == "finished"
        and release == __version__.split(".")[:2]
        and not imported_from(record["id"])
    )
