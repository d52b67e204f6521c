"""Explains why a run must be trained although its cell was trained before, by comparing it with the record.

The explanations appear when a study starts, and in `marginlab plan` and `marginlab prune`.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from marginlab import methods
from marginlab._words import count_of
from marginlab.datasets.catalogue import SOURCES
from marginlab.study.planning import mends
from marginlab.study.planning.identity import earlier_version
from marginlab.study.planning.plan import DataTask, Run
from marginlab.study.store.records import Record

OWN_ENCODING = "each run now learns gaps and categories from its own training rows alone"
_MOST_REASONS, _MOST_SETTINGS = 8, 3


def predecessors(runs: Iterable[Run], others: Iterable[Record]) -> Iterator[tuple[Run, list[Record]]]:
    """Pair each run with the stored records of the same cell and seed, oldest first, if there are any."""
    by_place = defaultdict(list)
    for record in sorted(others, key=lambda record: record["context"]["finished"]):
        by_place[record.get("place"), record["seed"]].append(record)
    return ((run, earlier) for run in runs if (earlier := by_place.get((run.place, run.seed))))


def local_files(record: Record) -> set[str]:
    """Return the names of those of the run's data files that were local and may differ from a download."""
    return {
        file["file"] for file in record["origin"] if file["status"] in ("differs", "unverified", "resized")
    }


def difference(run: Run, earlier: Record, data: DataTask) -> str:
    """Describe the first difference between a run and an earlier record, as a clause to follow "since"."""
    if earlier["version"] != run.version:
        return f"{run.method} is now at version {run.version}, and was at {earlier['version']}"
    if earlier["data"] != run.data:
        if version := earlier_version(earlier["data"], data):
            return newer_source(data.source, version)
        if local_files(earlier) & {file.name for file in data.files if file.status == "download"}:
            return "they used local data files, which MARGINLAB_DATA or data_dir no longer leads to"
        finding = f" (now {data.finding})" if data.finding else ""
        return f"the data, or how it is read, has changed{finding}"
    if earlier["split"] != run.split:
        return "the choice of training rows has changed"
    distinctive = methods.get(run.method).presets.distinctive
    then, now = distinctive(earlier["settings"]), distinctive(run.settings)
    changed = [key for key in then | now if then.get(key) != now.get(key)]
    if "raw_columns" in changed:
        return OWN_ENCODING if "raw_columns" not in then else "the data, or how it is read, has changed"
    # A mend is the reason only if the user has changed nothing.
    if set(changed) <= {mends.KEY, "tuning_metric"} and (mended := mends.new_mends(then, now)):
        return " and ".join(mended)
    if "tuning_metric" in changed:
        return f"tuning now serves {now.get('tuning_metric', {'name': 'accuracy'})['name']}, the first metric"
    if keys := [key for key in changed if key not in ("head_on", mends.KEY)]:
        return " and ".join(_change(key, earlier["settings"], run.settings) for key in keys[:_MOST_SETTINGS])
    if "head_on" in changed:
        return "the net that they are heads of has changed"
    if modules := [name for name, found in run.own_code.items() if earlier["own_code"].get(name) != found]:
        return f"your code in {', '.join(modules)} has changed"
    return f"the method is now {run.method}, and was {earlier['method']}"


def newer_source(source: str, then: int) -> str:
    return f"the data source '{source}' is now at version {SOURCES[source].version}, and was at {then}"


def sentences(reasons: Iterable[str], what: str) -> list[str]:
    """Return a sentence for each distinct reason, such as "To be trained again: 4 runs, since …"."""
    counts = Counter(reasons).most_common()
    lines = [f"{what}: {count_of(count, 'run')}, since {reason}." for reason, count in counts[:_MOST_REASONS]]
    if rest := sum(count for _, count in counts[_MOST_REASONS:]):
        lines.append(f"{what}: {count_of(rest, 'more run')}, for other such reasons.")
    return lines


def _change(key: str, then: dict[str, object], now: dict[str, object]) -> str:
    old, new = ("not set" if each.get(key) is None else json.dumps(each[key]) for each in (then, now))
    return f"{key} was {old} and is {new}" if len(old + new) < 80 else f"{key} has changed"
