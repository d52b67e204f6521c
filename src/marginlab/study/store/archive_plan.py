"""Plans the report of an export for `marginlab report --from`.

This release may give a cell other runs than the release that made the export did. So `params.yaml` decides
only how the tables are laid out, and the export says which runs fill each cell.
"""

import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any

from marginlab import methods
from marginlab._words import count_of
from marginlab.splits.subsets import rows_for_percent
from marginlab.study.planning.data import rows_in_a_fold
from marginlab.study.planning.identity import split_task
from marginlab.study.planning.plan import Cell, DataTask, Experiment, Plan, Run, SplitTask
from marginlab.study.store import reasons
from marginlab.study.store.export_file import Export

_MOST_SPLIT_SEEDS = 1000


@dataclass(frozen=True)
class ArchivePlan(Plan):
    """A plan whose cells hold an export's runs. It is only for reporting.

    Attributes:
        why_again: The reason for each of the export's runs that would be trained again today.
        left_out: The number of runs that have no place in the study's tables, by their experiment's name.
    """

    why_again: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, int] = field(default_factory=dict)

    @property
    def notices(self) -> list[str]:
        return [*reasons.sentences(self.why_again.values(), "Would be trained again today"), *self.omissions]

    @property
    def omissions(self) -> list[str]:
        return [
            f"Not shown: {count_of(count, 'run')} of the export's experiment '{name}', which params.yaml no "
            "longer describes. The params.yaml that the export was made with shows them."
            for name, count in self.left_out.items()
        ]


def archive_plan(layout: Plan, export: Export) -> ArchivePlan:
    """Fill the cells of `layout`, which was planned with the export's pins, with the export's runs."""
    filler = _Filler(layout, export)
    experiments = [replace(each, cells=filler.cells(each)) for each in layout.experiments]
    runs = {run: filler.runs[run] for each in experiments for cell in each.cells for run in cell.runs}
    left_out: dict[str, set[str]] = {}
    for cell in export.cells:
        if hidden := {run for run in cell["runs"] if run in filler.held and run not in runs}:
            left_out.setdefault(cell["experiment"], set()).update(hidden)
    runs |= {run.net: filler.runs[run.net] for run in runs.values() if run.net in filler.runs and run.net}
    exported_data = (
        cell.dataset for each in experiments for cell in each.cells if filler.held.keys() & cell.runs
    )
    changes: dict[str, Any] = {
        "experiments": experiments,
        "runs": runs,
        "data": {name: filler.data[name] for run in runs.values() for name in run.datasets}
        | {test.data: layout.data[test.data] for test in layout.evaluations.values() if test.data},
        "splits": {run.split: filler.splits[run.split] for run in runs.values() if run.split},
        "tasks": {},
        "borrowed": tuple(dict.fromkeys([*layout.borrowed, *exported_data])),
    }
    return ArchivePlan(
        **vars(layout) | changes, left_out={name: len(hidden) for name, hidden in left_out.items()}
    )


class _Filler:
    """Pairs the planned cells with the export's.

    Attributes:
        held: The runs that have a record in the export.
        runs: Those, the planned runs, and the runs that the export's cells lack.
    """

    def __init__(self, layout: Plan, export: Export) -> None:
        self.data = layout.data | {task.id: task for task in export.pins.data.values()}
        self.splits = layout.splits | export.splits
        planned = {run.method: run for run in layout.runs.values()}
        self.held = {record["id"]: _run_of(record, planned) for record in export.records}
        self.runs = layout.runs | self.held
        self._exported = {
            _names(cell): cell
            for cell in export.cells
            if (held := [self.held[run] for run in cell["runs"] if run in self.held])
            and all(map(self._find_inputs, held))
        }
        self._by_run = {run: cell for cell in self._exported.values() for run in cell["runs"]}
        self._planned = {
            (cell.dataset, cell.method, cell.setting) for each in layout.experiments for cell in each.cells
        }
        self._paired = {
            _names(exported)
            for each in layout.experiments
            for cell in each.cells
            if (exported := self._counterpart(cell))
        }

    def cells(self, experiment: Experiment) -> list[Cell]:
        """Return the experiment's cells, followed by those of methods that only the export has."""
        cells = [
            self._filled(cell, exported) if (exported := self._counterpart(cell)) else cell
            for cell in experiment.cells
        ]
        columns = {(cell.dataset, cell.setting): cell for cell in experiment.cells}
        return cells + [
            self._filled(Cell(*names, column.rows, [], values=column.values), exported)
            for names, exported in self._exported.items()
            if names not in self._paired
            and names not in self._planned
            and exported["experiment"] == experiment.name
            and (column := columns.get((exported["dataset"], exported["setting"])))
        ]

    def _counterpart(self, cell: Cell) -> dict[str, Any] | None:
        """A cell is known by its runs if they have kept their ids, since it may have been renamed."""
        named = self._exported.get((cell.dataset, cell.method, cell.setting))
        if named and set(named["runs"]) & set(cell.runs):
            return named
        return next((self._by_run[run] for run in cell.runs if run in self._by_run), named)

    def _filled(self, cell: Cell, exported: dict[str, Any]) -> Cell:
        if exported["runs"] == cell.runs:
            return cell
        first = next(self.held[run] for run in exported["runs"] if run in self.held)
        # A run that failed or was never trained has no record, but its cell must still count it as missing.
        for seed, run in enumerate(exported["runs"]):
            self.runs.setdefault(run, replace(first, id=run, seed=seed))
        return replace(cell, runs=exported["runs"], rows=self._rows(first), not_run=None)

    def _rows(self, run: Run) -> int:
        data = self.data[run.data]
        if not run.split:
            return data.shape.rows[0]
        split, available = self.splits[run.split], data.shape.rows[0]
        if split.fold:
            available = rows_in_a_fold(available, split.fold.count, data.in_order)
        return split.count or rows_for_percent(split.percent or 100, available)

    def _find_inputs(self, run: Run) -> bool:
        """Return whether the run's data and split are known, after looking for a split that is not."""
        if not self.data.keys() >= set(run.datasets):
            return False
        if run.split and run.split not in self.splits:
            candidates = _possible_splits(run.split, self.data[run.data])
            if not (found := next((each for each in candidates if each.id == run.split), None)):
                return False
            self.splits[found.id] = found
        return True


def _run_of(record: dict[str, Any], planned: dict[str, Run]) -> Run:
    """A record lacks the settings that came after its release, and was trained at their neutral values.

    `planned` has a run of today's for each method, which tells what settings the method reads now.
    """
    run = Run(**{key.name: record[key.name] for key in fields(Run)})
    if not (method := methods.find(run.method)):
        return run
    neutral = method.presets.NEUTRAL
    keys = planned[run.method].settings if run.method in planned else neutral
    return replace(run, settings={key: neutral[key] for key in keys if key in neutral} | run.settings)


def _names(cell: dict[str, Any]) -> tuple[str, str, str]:
    return cell["dataset"], cell["method"], cell["setting"]


def _possible_splits(name: str, data: DataTask) -> Iterator[SplitTask]:
    """Earlier exports do not describe their splits, but a split's id spells out all except its seed."""
    if words := re.search(r"_([a-z]+)_(?:(\d+(?:\.\d+)?)pc|(\d+))_[0-9a-f]+$", name):
        kind, percent, count = words.groups()
        # The id tells 50 from 50.0.
        percents = (json.loads(percent), float(percent)) if percent else (None,)
        for seed, share in itertools.product(range(_MOST_SPLIT_SEEDS), percents):
            yield split_task(data, kind, share, int(count) if count else None, seed)
