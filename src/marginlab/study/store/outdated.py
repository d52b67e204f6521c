"""Records whose id is right, but whose result no longer is."""

from contextlib import suppress
from importlib import metadata
from pathlib import Path

from marginlab.study.planning.plan import Plan
from marginlab.study.store import dependencies, release_0_2
from marginlab.study.store.records import Record, imported_from

_NO_CLASSIFIERS = ("marginlab", "python", "numpy", "scipy", "numba", "torch")


def outdated_runs(plan: Plan, finished: dict[str, Record]) -> dict[str, str]:
    """The reason for each. Another copy's runs cannot be held to this folder's files."""
    found, digests = dict[str, str](), dict[Path, str | None]()
    own = {
        name: record
        for name, record in finished.items()
        if not (plan.borrowed and (imported_from(name) or record["own_code"].keys() & set(plan.borrowed)))
    }
    for name, record in own.items():
        if "dependencies" not in record:
            reason = release_0_2.doubt(plan.runs[name])
        else:
            files = dependencies.changed(record["dependencies"], digests)
            reason = f"{files[0]}, which your code uses, has changed" if files else None
        found |= {name: reason} if reason else {}
    chosen = plan.chosen
    for cell in (cell for experiment in plan.experiments for cell in experiment.cells):
        if cell.runs and ":" in plan.runs[cell.runs[0]].method:
            grows = any(run in chosen and (run not in finished or run in found) for run in cell.runs)
            found = _of_other_versions([own[run] for run in cell.runs if run in own], grows) | found
    heads = {name: found[net] for name in finished if (net := plan.runs[name].net) and net in found}
    return found | heads


def _of_other_versions(records: list[Record], grows: bool) -> dict[str, str]:
    """A cell never mixes versions of its classifier's libraries. One that `grows` will get today's."""
    if not records:
        return {}
    latest = max(records, key=lambda record: record["context"].get("finished", 0))["context"]["versions"]
    wanted = {
        name: (grows and _installed(name)) or version
        for name, version in latest.items()
        if name not in _NO_CLASSIFIERS
    }
    return {
        record["id"]: f"their cell would mix {name} {then} with {version}"
        for record in records
        for name, version in wanted.items()
        if (then := record["context"]["versions"].get(name, version)) != version
    }


def _installed(package: str) -> str | None:
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(package)
    return next(map(metadata.version, metadata.packages_distributions().get(package, ())), None)
