"""What differs between a study now and an earlier export of it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from marginlab.report.analysis.cells import CellResult
from marginlab.report.analysis.claims import CLAIMS, judge, tests_of
from marginlab.report.analysis.labels import without_latex
from marginlab.report.analysis.results import Results
from marginlab.report.analysis.statistics import Spread, spread
from marginlab.report.rendering.phrases import plus_minus
from marginlab.report.rendering.tables import bold_places
from marginlab.study.planning.entries import spell
from marginlab.study.store.export_file import Export

Cell = dict[str, Any]
_IDS = {"head_on", "outliers", "raw_columns"}


def shown(results: Results) -> dict[str, Any]:
    """What the report says. An export keeps it, since it usually lacks the scores that this follows from."""
    bold = defaultdict(list)
    for grid in results.grids():
        for metric in grid.metrics:
            for place in bold_places(grid, metric):
                bold[grid.cells[place]].append(metric.name)
    cells = [
        {
            "numbers": {name: vars(found) for name in _metrics(result) if (found := result.spread(name))}
            | {
                key: vars(found)
                for key, name, view in results.tested_metrics(result)
                if (found := view.spread(name))
            },
            "bold": bold[result],
            "verdict": _verdicts(result, results),
        }
        for result in results.cells
    ]
    judged = judge(tests_of(results)) if results.output.claims else []
    claims = {
        without_latex(f"{CLAIMS[test.claim]} ({test.quantity})"): verdict for test, *_, verdict in judged
    }
    return {"cells": cells, "claims": claims}


def _verdicts(result: CellResult, results: Results) -> str | None:
    found = results.comparisons.get(result, {})
    if len(found) > 1:
        return ", ".join(f"{each.verdict} in {metric}" for metric, each in found.items())
    return next((each.verdict for each in found.values()), None)


def differences(results: Results, export: Export) -> Iterator[str]:
    """Lines for the terminal, under headings."""
    records, now = {record["id"]: record for record in export.records}, shown(results)
    then = export.shown or {
        "cells": [_recomputed(cell, records) for cell in export.cells],
        "claims": now["claims"],
    }
    earlier = [
        cell | figures
        for cell, figures in zip(export.cells, then["cells"], strict=True)
        if figures["numbers"]
    ]
    found: dict[str, dict[str, None]] = {
        key: {} for key in ("Names", "Results", "Numbers", "Bold cells", "Verdicts", "Settings")
    }
    twins = _twins(results.cells, earlier)
    for result, figures in zip(results.cells, now["cells"], strict=True):
        if old := twins.get(result):
            for heading, line in _changes(result, figures, old, records, results):
                found[heading][line] = None
        elif figures["numbers"]:
            found["Results"][f"{_name(vars(result.cell))} is new"] = None
    found["Results"] |= {f"{_name(cell)} is gone": None for cell in earlier if cell not in twins.values()}
    for claim in then["claims"] | now["claims"]:
        if len(pair := dict.fromkeys(each["claims"].get(claim, "not tested") for each in (then, now))) > 1:
            found["Verdicts"][f"{claim}: {' → '.join(pair)}"] = None
    for heading, lines in found.items():
        yield from [heading, *(f"  {line}" for line in lines)] if lines else ()
    if not any(found.values()):
        yield "Nothing differs."
    if not export.shown:
        yield "That export notes no bold cells, verdicts or listed metrics, so those are not compared."


def _metrics(result: CellResult) -> list[str]:
    return [result.experiment.metric, *result.experiment.metrics]


def _recomputed(cell: Cell, records: dict[str, Any]) -> Cell:
    errors = [records[run]["metrics"]["error"] if run in records else None for run in cell["runs"]]
    if not errors or None in errors:
        return {"numbers": {}}
    return {
        "numbers": {
            name: vars(spread([records[run]["metrics"][name] for run in cell["runs"]]))
            for name in ("error", "accuracy")
        }
    }


def _twins(results: list[CellResult], earlier: list[Cell]) -> dict[CellResult, Cell]:
    """A cell is known by its runs, and failing that by its name."""
    twins: dict[CellResult, Cell] = {}
    for keys in (
        ("runs", "method", "dataset", "setting"),
        ("runs", "setting"),
        ("runs",),
        ("method", "dataset", "setting"),
    ):
        free = {
            _key(cell, keys): cell for cell in earlier if not any(cell is taken for taken in twins.values())
        }
        for result in results:
            if result not in twins and (twin := free.pop(_key(vars(result.cell), keys), None)):
                twins[result] = twin
    return twins


def _key(cell: Cell, keys: tuple[str, ...]) -> str:
    return repr([cell[key][:1] if key == "runs" else cell[key] for key in keys])


def _name(cell: Cell) -> str:
    return "/".join(filter(None, (cell["dataset"], cell["method"], cell["setting"])))


def _changes(
    result: CellResult, new: Cell, old: Cell, records: dict[str, Any], results: Results
) -> Iterator[tuple[str, str]]:
    cell, name = result.cell, _name(vars(result.cell))
    for key in ("dataset", "method"):
        if old[key] != getattr(cell, key):
            yield "Names", f"the {key} {old[key]} is now {getattr(cell, key)}"
    # Errors and accuracies say the same, and an export that notes nothing has both.
    for metric in new["numbers"] | (old["numbers"] if "bold" in old or not new["numbers"] else {}):
        decimals = results.output.metric(metric.partition("@")[0]).decimals
        before, after = (_figure(each["numbers"].get(metric), decimals) for each in (old, new))
        if before != after and (metric in old["numbers"] or "bold" in old):
            yield "Numbers", f"{name}/{metric}: {before} → {after}"
    for metric in sorted(set((new | old)["bold"]) ^ set(new["bold"])):
        yield "Bold cells", f"{name}/{metric} is {'now' if metric in new['bold'] else 'no longer'} bold"
    if old.get("verdict", new["verdict"]) != new["verdict"]:
        yield "Verdicts", f"{name}: {old['verdict'] or 'none'} → {new['verdict'] or 'none'}"
    if result.runs:
        yield from (
            ("Settings", f"{cell.dataset}/{cell.method}: {line}") for line in _settings(result, old, records)
        )


def _figure(fields: Cell | None, decimals: int) -> str:
    return (
        f"{plus_minus(Spread(**fields), decimals)} (n = {fields['n']})".replace("\u00a0", " ")
        if fields
        else "none"
    )


def _settings(result: CellResult, old: Cell, records: dict[str, Any]) -> Iterator[str]:
    run, record = result.runs[0], next(records[run] for run in old["runs"] if run in records)
    assert result.method
    neutral = {**result.method.presets.NEUTRAL, "tuning_metric": None, "mends": None}
    then = (
        neutral
        | record["settings"]
        | {"runs": len(old["runs"]), "method": record["method"], "version": record["version"]}
    )
    now = neutral | run.settings | {"runs": len(result.runs), "method": run.method, "version": run.version}
    for key in sorted((then.keys() | now.keys()) - _IDS):
        yield from _changed(key, then.get(key), now.get(key))
    what = {"data": "its data", "split": "its choice of training rows", "own_code": "your code"}
    yield from (f"{words} has changed" for key, words in what.items() if record[key] != getattr(run, key))


def _changed(key: str, then: Any, now: Any) -> Iterator[str]:
    if isinstance(then, dict) and isinstance(now, dict):
        for inner in then | now:
            yield from _changed(f"{key}.{inner}", then.get(inner), now.get(inner))
    elif then != now:
        yield f"{key} {spell(then)} → {spell(now)}"
