"""Loads a task's prepared data and splits, and turns them into the `Fit`s and `Work` that a method takes.

Training, the check of the user's code and `verify` all get their data here.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from marginlab import methods
from marginlab._errors import InputError
from marginlab._words import duration, say
from marginlab.datasets.dataset import Dataset, Part, load_dataset, load_split
from marginlab.methods.abilities import Streams
from marginlab.methods.work import Fit, Progress, Work
from marginlab.readers.labels import class_array
from marginlab.readers.libsvm.stored_rows import StoredRows, in_memory
from marginlab.study import paths
from marginlab.study.planning.estimates import HELD_MEGABYTES
from marginlab.study.planning.plan import Run, TrainTask
from marginlab.study.store.dependencies import allow_watched_code
from marginlab.study.store.records import WEIGHTS, Record, lacks, read_record

_SECONDS_BETWEEN_REPORTS = 30


@dataclass(frozen=True)
class LoadedData:
    """One task's data in memory, with the threads and the device that it may use.

    Attributes:
        splits: The indices of the training rows and of the held-out rows, by split id.
        checkpoints: The task's folder for checkpoints, or None if it should write none.
        outliers: Inputs that belong to no class, which a net should reject.
        on_progress: A function to call whenever a method reports its progress.
        log: A function to call with each run's values after each epoch.
    """

    label: str
    dataset: Dataset
    splits: dict[str, tuple[np.ndarray, np.ndarray]]
    threads: int
    gpu_name: str | None
    checkpoints: Path | None
    stacked: bool
    outliers: Any = None
    on_progress: Callable[[], None] = lambda: None
    log: Callable[[Run, int, dict[str, float]], None] | None = None
    _nets: dict[str, Record] = field(default_factory=dict)
    _features: dict[str, tuple[Part, Part]] = field(default_factory=dict)

    @property
    def device(self) -> str:
        return "cuda" if self.gpu_name else "cpu"

    @property
    def train_part(self) -> Part:
        """The training part with any label noise. Rows that are tested on keep their true labels."""
        train, noisy = self.dataset.train, self.dataset.noisy_y
        return train if noisy is None else replace(train, y=noisy)

    @cached_property
    def progress(self) -> Progress:
        return ProgressPrinter(self.label, self.on_progress).report

    @property
    def test_part(self) -> Part:
        return self.dataset.test or self.dataset.train

    @cached_property
    def n_classes(self) -> int:
        return max(
            len(self.dataset.classes), 1 + int(max(self.dataset.train.y.max(), self.test_part.y.max()))
        )

    def rows(self, run: Run) -> tuple[np.ndarray | None, np.ndarray | None]:
        """Return the run's indices into the training part and into `test_part`. None stands for all rows."""
        train, rest = self.splits[run.split] if run.split else (None, None)
        return train, None if self.dataset.test else rest

    def work_for(self, runs: list[Run]) -> tuple[list[Fit], Work]:
        """Return a method's arguments for these runs.

        A stack gets all the data, and each of its fits names its own rows. Other runs get only their rows.
        """
        method = methods.get(runs[0].method)
        if self.stacked and not runs[0].encodes_itself:
            fits = [Fit(run.settings, run.seed, *self.rows(run)) for run in runs]
            parts = self.train_part, self.test_part
        else:
            fits = [Fit(run.settings, run.seed) for run in runs]
            parts = self._head_parts(runs[0]) if runs[0].net else self.parts(runs[0])
        report, labels = (
            ProgressPrinter(self.label, self.on_progress).report,
            class_array(self.dataset.classes) if self.dataset.classes else None,
        )
        train, test = (_loaded_unless_streamed(part, isinstance(method, Streams)) for part in parts)
        work = Work(
            train, test, self.threads, self.device, self.checkpoints, self.outliers, report, labels=labels
        )
        if log := self.log:
            work = replace(work, log=lambda position, epoch, values: log(runs[position], epoch, values))
        return fits, work

    def net_of(self, head: Run) -> Record:
        """Return the record of the net whose features the head trains on."""
        name = str(head.net)
        if name not in self._nets:
            record = read_record(name, thorough=True)
            if record is None or lacks(record, WEIGHTS):
                raise InputError(f"a head needs the net {name}, which is not stored. Start the study again.")
            self._nets[name] = record
        return self._nets[name]

    def load_net(self, head: Run) -> Any:
        import torch

        torch.set_num_threads(self.threads)
        allow_watched_code()
        record = self.net_of(head)
        # Importing the network's code is safe: params.yaml names it, and the run's id covers it.
        weights = paths.record(record["id"]).with_name(WEIGHTS)
        return methods.get(record["method"]).load(weights, record["settings"])

    def parts(self, run: Run) -> tuple[Part, Part]:
        """Return the run's training and test rows, with an encoding fitted on the former if it needs one."""
        train, test = self.rows(run)
        parts = self.train_part.take(train), self.test_part.take(test)
        if not run.encodes_itself:
            return parts
        if self.dataset.columns is None:
            raise InputError(f"{paths.prepared(run.data)} lacks the table's columns. Start the study again.")
        y, groups = self.train_part.y, self.train_part.groups
        X, X_test = self.dataset.columns.encode(
            y, groups, np.arange(len(y)) if train is None else train, test
        )
        return replace(parts[0], X=X), replace(parts[1], X=X_test)

    def _head_parts(self, head: Run) -> tuple[Part, Part]:
        """Return the net's features. Only the last net's are cached, so its heads should train in a row."""
        record = self.net_of(head)
        if record["id"] not in self._features:
            net = self.load_net(head)
            train, test = (replace(part, X=net.features(in_memory(part.X))) for part in self.parts(head))
            self._features.clear()
            self._features[record["id"]] = train, test
        return self._features[record["id"]]


def load_task_data(
    task: TrainTask, threads: int, gpu_name: str | None, checkpoints: bool = True
) -> LoadedData:
    dataset, *others = (load_dataset(paths.prepared(data)) for data in task.runs[0].datasets)
    return LoadedData(
        label=task.label,
        dataset=dataset,
        splits={run.split: load_split(paths.split(run.split)) for run in task.runs if run.split},
        threads=threads,
        gpu_name=gpu_name,
        checkpoints=paths.CHECKPOINTS / task.id if checkpoints else None,
        stacked=task.stacked,
        outliers=(others[0].test or others[0].train).X if others else None,
    )


def _loaded_unless_streamed(part: Part, may_stream: bool) -> Part:
    """Read rows from disk into memory, unless they are large and the method can stream them.

    Streaming gives the same results, but is slower.
    """
    if isinstance(part.X, StoredRows) and not (may_stream and part.X.nbytes > HELD_MEGABYTES * 1e6):
        return replace(part, X=part.X.read())
    return part


class ProgressPrinter:
    """Prints a long training's progress and remaining time, at most twice a minute.

    The speed is measured from the first step seen, since a resumed stack does not start at zero.
    """

    def __init__(self, label: str, on_report: Callable[[], None] = lambda: None) -> None:
        self._label, self._on_report, self._reported = label, on_report, time.monotonic()
        self._first: dict[str, tuple[int, float]] = {}

    def report(self, what: str, done: int, total: int) -> None:
        self._on_report()
        now = time.monotonic()
        first, since = self._first.setdefault(what, (done, now))
        if now - self._reported > _SECONDS_BETWEEN_REPORTS and done > first:
            self._reported = now
            left = duration((now - since) / (done - first) * (total - done))
            say(f"{self._label}: {what} {done:,} of {total:,}, about {left} left")
