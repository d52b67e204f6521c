"""Correct the estimates by the times of the user's finished runs, or else by a probe.

A factor is measured seconds over estimated ones. It is narrowed in steps, from all runs of a kind to the
repeats of the very same run, and each step leans on the one before for as long as it has little to go on.
"""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from marginlab import __version__, methods
from marginlab._files import json_digest, write_json
from marginlab._words import count_of
from marginlab.datasets.catalogue import Shape
from marginlab.methods.base import Cost
from marginlab.study import paths
from marginlab.study.planning import estimates
from marginlab.study.planning.plan import Plan, Run, TrainTask
from marginlab.study.store.records import Record, imported_from, stored_records

Device = Literal["cpu", "cuda"]

# What is known so far counts as much as runs that were estimated at this many seconds.
_PRIOR_SECONDS = 2.0
_PROBES = paths.SCRATCH / "probes-1.json"


@dataclass(frozen=True)
class Probe:
    device: Device
    hardware: str
    kind: str
    width: int
    factor: float


class Calibration:
    """The times of a plan's tasks on one kind of device.

    `hardware` names it as records do. None takes that of the latest run, as a cluster's head node must.
    `factor` is the processor's time over the reference's, for the kinds that have not been measured.
    """

    def __init__(self, history: "History", device: Device, hardware: str | None, factor: float = 1) -> None:
        self._history, self.device, self._factor = history, device, factor
        records = [record for record in history.records if record["context"]["device"] == device]
        probes = [probe for probe in kept_probes() if probe.device == device]
        latest = max(records, key=lambda record: record["context"]["finished"], default=None)
        known = latest["context"]["hardware"] if latest else probes[-1].hardware if probes else None
        self.hardware = hardware or known
        self._probed = {(p.kind, p.width): p.factor for p in probes if p.hardware == self.hardware}
        self._sums: dict[Hashable, list[float]] = defaultdict(lambda: [0.0, 0.0])
        self.n_runs = sum(self._learn(r) for r in records if r["context"]["hardware"] == self.hardware)

    @property
    def basis(self) -> str | None:
        """In words. None if nothing has been measured."""
        if self.n_runs:
            return f"{count_of(self.n_runs, 'finished run')} on {self.hardware}"
        return f"a short probe on {self.hardware}" if self._probed or self.device == "cpu" else None

    def run_seconds(self, task: TrainTask) -> dict[str, float]:
        """For each unfinished run. A stack is replayed whole, at the cost of those that it lacks."""
        missing = [run for run in task.runs if run.id not in self._history.finished]
        if not missing:
            return {}
        trained = task.runs if _is_stack(task) else missing
        seconds = {run.id: self._seconds(task, run, cost) for run, cost in self._costs(trained)}
        return (
            {run.id: sum(seconds.values()) / len(missing) for run in missing} if _is_stack(task) else seconds
        )

    def task_seconds(self, task: TrainTask) -> float:
        return sum(self.run_seconds(task).values())

    def start_seconds(self, task: TrainTask) -> float:
        """What a process takes to load the task's libraries."""
        return self._factor * max(cost.start_seconds for _, cost in self._costs(task.runs))

    def unmeasured(self, task: TrainTask) -> Iterator[tuple[Run, Probe]]:
        """The runs whose time is only a guess, each with the probe that it lacks."""
        for run, cost in self._costs(task.runs):
            kind, width = _kind(vars(run), cost), _width(task)
            measured = (kind, width) in self._probed or (kind, "fit", width) in self._sums
            if (cost.guessed or self.device == "cuda") and not measured:
                yield run, Probe(self.device, str(self.hardware), kind, width, 0)

    def add(self, probe: Probe) -> None:
        self._probed[probe.kind, probe.width] = probe.factor
        with suppress(OSError):
            write_json(_PROBES, [vars(each) for each in (*kept_probes(), probe)])

    def _costs(self, runs: list[Run]) -> Iterator[tuple[Run, Cost]]:
        return estimates.costs(runs, self._history.plan.data[runs[0].data], self._history.rows[runs[0].id])

    def _seconds(self, task: TrainTask, run: Run, cost: Cost) -> float:
        kind, width, seconds = _kind(vars(run), cost), _width(task), 0.0
        probed = self._probed.get((kind, width))
        for part, estimate in (
            ("tuning", cost.tuning_seconds),
            ("fit", cost.fit_seconds + cost.scoring_seconds),
        ):
            factor = probed or self._factor / estimates.assumed_speedup(task, on_gpu=self.device == "cuda")
            # A probe of this very width says more than runs of another.
            for key in _likenesses(kind, part, width, run.data, estimate=cost)[2 * bool(probed) :]:
                measured, expected = self._sums.get(key, (0, 0))
                factor = (measured + _PRIOR_SECONDS * factor) / (expected + _PRIOR_SECONDS)
            seconds += estimate * factor
        return seconds

    def _learn(self, record: Record) -> bool:
        if (cost := self._history.cost_of(record)) is None:
            return False
        kind, width = _kind(record, cost), len(record["context"]["stack"] or [record["id"]])
        cost = cost.among(width)
        parts = [("fit", record["seconds"], cost.fit_seconds)]
        parts += [("tuning", record["tuning_seconds"], cost.tuning_seconds)] * bool(cost.tuning_seconds)
        for part, measured, expected in parts:
            for key in _likenesses(kind, part, width, record["data"], estimate=cost):
                self._sums[key][0] += measured
                self._sums[key][1] += expected
        return True


@dataclass(frozen=True)
class History:
    """What the folder knows of earlier runs. `finished` has the plan's own."""

    plan: Plan
    finished: Mapping[str, Record]

    @cached_property
    def rows(self) -> dict[str, int]:
        return {run: cell.rows for each in self.plan.experiments for cell in each.cells for run in cell.runs}

    @cached_property
    def records(self) -> list[Record]:
        """Of any study. An imported run is left out, since a processor's name says little of its speed."""
        stored = {**stored_records(excluding=self.finished), **self.finished}
        whole = (record for record in stored.values() if record["status"] == "finished")
        return [record for record in whole if _of_this_release(record) and not imported_from(record["id"])]

    def cost_of(self, record: Record) -> Cost | None:
        """What would be estimated for that run today, if its size and its method are known."""
        if run := self.plan.runs.get(record["id"]):
            rows = self.rows[run.id]
            shape = estimates.shape_for(run, self.plan.data[run.data], rows)
            return methods.get(run.method).cost(run.settings, rows, shape)
        method, size = methods.find(record["method"]), record["context"].get("size")
        # Another release may have stored other settings, or another description of the data.
        with suppress(KeyError, TypeError):
            if method and size:
                return method.cost(record["settings"], size["rows"], Shape(**size["shape"]))
        return None


def kept_probes() -> list[Probe]:
    with suppress(OSError, ValueError, TypeError):
        return [Probe(**fields) for fields in json.loads(_PROBES.read_bytes())]
    return []


class JobTimes:
    """Times without a new probe, on the hardware of the latest runs. Records are read on first use."""

    def __init__(self, plan: Plan, finished: Mapping[str, Record]) -> None:
        self._history = History(plan, finished)
        self._calibrations: dict[Device, Calibration] = {}

    def seconds(self, task: TrainTask, *, on_gpu: bool) -> float:
        device: Device = "cuda" if on_gpu else "cpu"
        if device not in self._calibrations:
            self._calibrations[device] = Calibration(self._history, device, None)
        return self._calibrations[device].task_seconds(task)


def _likenesses(kind: str, part: str, width: int, data: str, estimate: Cost) -> list[Hashable]:
    """Ever closer. Runs with one estimate on one data set are as good as repeats."""
    closest = (kind, part, width, data.split("_")[0], data, round(estimate.fit_seconds, 6))
    return [*(closest[:length] for length in range(1, 5)), closest]


def _kind(run: Mapping[str, Any], cost: Cost) -> str:
    """An edit to the user's code can change its speed altogether."""
    return (
        f"{cost.kind or run['method']} {json_digest(run['own_code'])[:8]}"
        if run["own_code"]
        else cost.kind or run["method"]
    )


def _of_this_release(record: Record) -> bool:
    """Another release's kernels had another speed."""
    return record["context"]["versions"]["marginlab"].split(".")[:2] == __version__.split(".")[:2]


def _is_stack(task: TrainTask) -> bool:
    return methods.get(task.runs[0].method).together == "stack"


def _width(task: TrainTask) -> int:
    return len(task.runs) if _is_stack(task) else 1
