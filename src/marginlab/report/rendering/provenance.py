"""Where a report's numbers come from."""

import io
import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from marginlab._words import count_of, without_folders
from marginlab.datasets.catalogue import SOURCES
from marginlab.report.analysis.results import Results
from marginlab.report.rendering.agreement import published_sources
from marginlab.report.rendering.document import Chapter, Table
from marginlab.report.rendering.phrases import listed
from marginlab.study.store.archive_plan import ArchivePlan
from marginlab.study.store.portable import portable_notice

_STATUS = {
    "packaged": "from a package",
    "official": "official",
    "download": "downloaded; no published checksum",
    "unverified": "local; no published checksum",
    "differs": "differs from the official file",
    "resized": "local; not the official size",
    "own": "your own",
}
_EVERY_RUNS = ("marginlab", "python", "numpy", "scipy", "scikit-learn", "numba", "torch")


def provenance(results: Results) -> Chapter:
    plan, files = results.plan, _files(results)
    points = [*_history(results), *_since_the_export(results), *_data(results, files)]
    points += published_sources(results)
    paragraph = (
        f"The study “{plan.study}” has {count_of(len(plan.runs), 'run')}, listed in runs.csv. "
        "Its settings close this section. Keys that are left out have their defaults."
    )
    return Chapter("Provenance", [paragraph], points, [*_file_table(files)], listing=_settings(results))


def _history(results: Results) -> Iterator[str]:
    """The runs that were not trained in this folder under their present ids."""
    for file in dict.fromkeys(results.imported.values()):
        runs = {run_id for run_id, name in results.imported.items() if name == file}
        yield f"Imported from {Path(file).name}, and not trained here: {_which(runs, results)}."
    if adopted := {run_id for run_id, record in results.records.items() if record.get("adopted_from")}:
        yield f"Adopted from an earlier release, without training them again: {_which(adopted, results)}."


def _since_the_export(results: Results) -> Iterator[str]:
    """In the report of an export, say which of its runs this release would not reuse."""
    if isinstance(plan := results.plan, ArchivePlan):
        for reason in dict.fromkeys(plan.why_again.values()):
            runs = {run_id for run_id, why in plan.why_again.items() if why == reason}
            cells = [result for result in results.cells if runs.intersection(result.cell.runs)]
            where = (
                f"{listed(dict.fromkeys(r.label for r in cells if r.experiment is each))} in “{each.title}”"
                for each in plan.experiments
                if any(result.experiment is each for result in cells)
            )
            yield (
                f"Shown as exported, but would be trained again today: {count_of(len(runs), 'run')} "
                f"({'; '.join(where)}), since {without_folders(reason)}."
            )
        yield from plan.omissions


def _which(runs: set[str], results: Results) -> str:
    if len(runs) == len(results.records):
        finished = count_of(len(runs), "finished run")
        return f"all {finished}" if len(runs) > 1 else finished
    places = {
        grid.title: {run.id for result in grid.results for run in result.runs} & runs
        for grid in results.grids()
    }
    counts = (f"{len(found):,} in “{title}”" for title, found in places.items() if found)
    return f"{count_of(len(runs), 'run')} ({listed(counts)}), which runs.csv marks"


def environment(results: Results) -> Iterator[str]:
    contexts = [record["context"] for record in results.records.values()]
    commits = Counter(context["commit"] or "unknown" for context in contexts)
    versions = Counter(_versions(context, own=False) for context in contexts)
    hardware = Counter(
        f"{context['hardware']}, {count_of(context['threads'], 'thread')}" for context in contexts
    )
    facts = (("Commit", commits), ("Software", versions), ("Hardware", hardware))
    yield from (f"{label}: {_tally(counts)}." for label, counts in facts if counts)
    libraries: dict[str, dict[str, str]] = defaultdict(dict)
    for result in results.cells:
        for record in result.records:
            if used := _versions(record["context"], own=True):
                libraries[result.label][record["id"]] = used
    yield from (
        f"Libraries of {label}: {_tally(Counter(used.values()))}." for label, used in libraries.items()
    )


def _versions(context: dict[str, Any], *, own: bool) -> str:
    """Of what every run uses, or of what only the user's `own` classifier brought in."""
    versions = context["versions"].items()
    return ", ".join(f"{name} {version}" for name, version in versions if (name not in _EVERY_RUNS) == own)


def _data(results: Results, files: list[tuple[str, str, str, str]]) -> Iterator[str]:
    used = [result for result in results.cells if result.records and result.data]
    tested_on = (test.data for test in results.plan.evaluations.values() if test.data and used)
    datasets = [*(data for result in used for data in result.runs[0].datasets), *tested_on]
    sources = dict.fromkeys(results.plan.data[data].source for data in datasets)
    yield from (f"Data, {name}: {SOURCES[name].credit}." for name in sources if SOURCES[name].credit)
    if changed := dict.fromkeys(source for source, *_, status in files if status in ("differs", "resized")):
        yield (
            f"Local files of {listed(changed)} differ from the official ones. They were accepted because the "
            "data folder's SHA256SUMS lists them."
        )
    yield from dict.fromkeys(
        f"Data, {result.dataset}: {portable_notice(notice, results.plan.data[record['data']])}"
        for result in used
        for record in result.records
        for notice in (*results.plan.data[record["data"]].notices, *record["notices"])
    )
    if "mnist8m" in sources:
        yield "mnist8m's rows are deformations of MNIST's training digits, so MNIST's test images test it."


def _portable(setting: Any) -> Any:
    if isinstance(setting, dict):
        return {key: _portable(value) for key, value in setting.items()}
    if isinstance(setting, list):
        return list(map(_portable, setting))
    return (
        f".../{Path(setting).name}"
        if isinstance(setting, str) and setting.startswith(("/", "~/"))
        else setting
    )


def _tally(counts: Counter[str]) -> str:
    return "; ".join(f"{value} ({count_of(runs, 'run')})" for value, runs in counts.most_common())


def _files(results: Results) -> list[tuple[str, str, str, str]]:
    found = (
        (results.plan.data[record["data"]].source, Path(file["file"]).name, file["sha256"], file["status"])
        for record in results.records.values()
        for file in record["origin"]
    )
    return list(dict.fromkeys(found))


def _file_table(files: list[tuple[str, str, str, str]]) -> Iterator[Table]:
    if files:
        rows = [[source, name, digest[:16], _STATUS[status]] for source, name, digest, status in files]
        caption = "The data files, with the start of their SHA-256. Each run's record holds all of it."
        yield Table("_files", caption, "llll", ["Source", "File", "SHA-256", "Origin"], rows)


def _settings(results: Results) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.width = 90
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    settings = _portable(json.loads(json.dumps(results.plan.settings)))
    for experiment in settings["experiments"].values():
        experiment["methods"] = [
            entry["method"] if len(entry) == 1 else entry for entry in experiment["methods"]
        ]
    yaml.dump(settings, text)
    return text.getvalue()
