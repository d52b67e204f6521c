"""Where a report's numbers come from."""

import io
import json
from collections import Counter
from collections.abc import Iterator

from ruamel.yaml import YAML

from marginlab._words import count_of
from marginlab.datasets.catalogue import SOURCES
from marginlab.report.analysis.results import Results
from marginlab.report.rendering.document import Section, Table
from marginlab.report.rendering.wording import listed

_STATUS = {
    "packaged": "from a package",
    "official": "official",
    "download": "downloaded; no published checksum",
    "unverified": "local; no published checksum",
    "differs": "differs from the official file",
    "resized": "local; not the official size",
    "own": "your own",
}


def provenance(results: Results) -> Section:
    plan = results.plan
    contexts = [record["context"] for record in results.records.values()]
    commits = Counter(context["commit"] or "unknown" for context in contexts)
    versions = Counter(", ".join(map(" ".join, context["versions"].items())) for context in contexts)
    hardware = Counter(
        f"{context['hardware']}, {count_of(context['threads'], 'thread')}" for context in contexts
    )
    facts = (("Commit", commits), ("Software", versions), ("Hardware", hardware))
    points = [f"{label}: {_tally(counts)}." for label, counts in facts if counts]
    sources = dict.fromkeys(task.source for task in plan.data.values())
    points += [f"Data, {name}: {SOURCES[name].credit}." for name in sources if SOURCES[name].credit]
    files = _files(results)
    if changed := dict.fromkeys(source for source, *_, status in files if status in ("differs", "resized")):
        points.append(
            f"Local files of {listed(changed)} differ from the official ones. They were accepted because the "
            "data folder's SHA256SUMS lists them."
        )
    notices = (
        f"Data, {r.cell.dataset}: {notice}"
        for r in results.cells
        for record in r.records
        for notice in record["notices"]
    )
    points += dict.fromkeys(notices)
    if "mnist8m" in sources:
        points.append("mnist8m has no test file, so its last 100,000 rows serve as one.")
    points.append(
        "Published figures: Jimeno Yepes, Hyperplane bounds for neural feature mappings, arXiv:2201.05799; "
        "Djuric, Wang and Vucetic, Growing Adaptive Multi-hyperplane Machines, ICML 2020."
    )
    paragraph = (
        f"The study “{plan.study}” has {count_of(len(plan.runs), 'run')}, listed in runs.csv. "
        "Its settings close this section; keys that are left out have the papers' values."
    )
    return Section("Provenance", [paragraph], points, list(_file_table(files)), listing=_settings(results))


def _tally(counts: Counter[str]) -> str:
    return "; ".join(f"{value} ({count_of(runs, 'run')})" for value, runs in counts.most_common())


def _files(results: Results) -> list[tuple[str, str, str, str]]:
    found = (
        (results.plan.data[record["data"]].source, file["file"], file["sha256"], file["status"])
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
    settings = json.loads(json.dumps(results.plan.settings))
    for experiment in settings["experiments"].values():
        experiment["methods"] = [
            entry["method"] if len(entry) == 1 else entry for entry in experiment["methods"]
        ]
    yaml.dump(settings, text)
    return text.getvalue()
