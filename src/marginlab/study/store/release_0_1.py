"""Adopts the runs that release 0.1.0 stored, so that an upgrade does not train them again.

That release computed ids differently. For each missing run, this module computes the id that it would have
had, and copies any such record to the new id. The original stays. `states.run_states` calls this.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict

from marginlab import methods
from marginlab._errors import InputError
from marginlab._words import count_of
from marginlab.datasets.catalogue import OWN, SOURCES
from marginlab.datasets.dataset import load_dataset
from marginlab.study import paths
from marginlab.study.planning import mends
from marginlab.study.planning.identity import distinctive_parameters, hashed_name, run_words, size_word
from marginlab.study.planning.own_data import arrays_digest
from marginlab.study.planning.plan import DataTask, Plan, Run, SplitTask
from marginlab.study.store import backups
from marginlab.study.store.reasons import OWN_ENCODING, newer_source
from marginlab.study.store.records import FORMAT_VERSION, Record, write_record

# The ids of release 0.1.0 included these hashes of its source code.
_TRAINING_CODE = {"nets": "fd2ff58cd5c704d8", "svm": "2e8c8292854af673", "baselines": "147c1e2442e031be"}
_SPLITTING_CODE = "def8771f0a726cb9"
_READING_CODE = {
    "own": "477e7ffc9663c5fe",
    **dict.fromkeys(("checkerboard", "weights"), "8d9a61ac78d64f3d"),
    **dict.fromkeys(("mnist-5k", "digits"), "71f50cf691f3d77d"),
    **dict.fromkeys(("mnist", "fashion-mnist"), "092f4f9169c6d416"),
    **dict.fromkeys(("cifar10", "cifar10-sample"), "a38f9b30775e1d56"),
    **dict.fromkeys(("usps", "letter", "ijcnn1", "a9a", "rcv1", "mnist8m"), "d023df6e1752706c"),
}
# These are the keys that release 0.1.0 had. A run that gives any other key a value that is not neutral cannot
# have been stored by it.
_PARAMETERS = {
    "label",
    "ignore",
    "test_share",
    "seed",
    "train",
    "test",
    "pattern",
    "noise",
    "features",
    "weights",
}
_SETTINGS = {
    "nets": "network network_args loss augment alpha beta dropout elastic label_smoothing logit_penalty "
    "epochs batch_size learning_rate weight_decay schedule decay_every decay_factor mean std eval_every "
    "candidates folds precision save_weights outliers",
    "svm": "alpha folds epochs average scale max_planes prune_every prune_strength clone_prob clone_decay "
    "assignment reassign_every models head_on",
    "baselines": "folds tuning_rows scale head_on",
}


class Adoption:
    """Adopts one plan's runs, and adds them to `finished`. `others` are the records outside the plan."""

    def __init__(self, plan: Plan, finished: dict[str, Record], others: dict[str, Record]) -> None:
        self._plan, self._finished = plan, finished
        self._old = {name: record for name, record in others.items() if record["format"] == 1}
        self._codes = {record["code"] for record in self._old.values()}
        self._same_arrays: dict[str, bool | None] = {}
        self.obstacles: dict[str, str] = {}
        """Why a run that 0.1.0 stored must be trained again, by its new id."""
        self.notices: list[str] = []

    def adopt(self, missing: list[Run]) -> None:
        originals: dict[str, Record] = {}
        # Nets come first, since a head's old id includes the old id of its net.
        for run in sorted(missing, key=lambda run: bool(run.net)) if self._old else ():
            net = run.net and (
                originals.get(run.net, {}).get("id") or self._finished.get(run.net, {}).get("adopted_from")
            )
            # A backup without its run means that the user deleted the run, to have it trained again.
            if (
                (run.net and not net)
                or backups.was_deleted(run.id)
                or not (original := self._original(run, net))
            ):
                continue
            if obstacle := self._obstacle(run):
                self.obstacles[run.id] = obstacle
            else:
                originals[run.id] = original
        known = {
            record["adopted_from"]: name
            for name, record in self._finished.items()
            if "adopted_from" in record
        }
        renamed = known | {original["id"]: name for name, original in originals.items()}
        for name, original in originals.items():
            self._finished[name] = _copy(self._plan.runs[name], original, lambda old: renamed.get(old, old))
        if originals:
            self.notices.append(
                f"Adopted {count_of(len(originals), 'run')} from release 0.1.0, without training."
            )

    def _original(self, run: Run, net: str | None) -> Record | None:
        # The old hash of a user's network cannot be computed any more, so every stored one is tried.
        codes = self._codes if ":" in run.settings.get("network", "") else [None]
        names = (old_run_id(self._plan, run, net, code) for code in codes)
        return next((self._old[name] for name in names if name in self._old), None)

    def _obstacle(self, run: Run) -> str | None:
        """Return why the old result is not valid for this run, or None if it can be adopted."""
        if run.version != 1:
            return f"{run.method} is now at version {run.version}, and was at 1"
        for source in (self._plan.data[data].source for data in run.datasets):
            if SOURCES[source].version != 1:
                return newer_source(source, 1)
        if run.encodes_itself:
            return OWN_ENCODING
        if ":" in run.settings.get("network", ""):
            return "release 0.1.0 did not note which version of your network it trained"
        if mended := mends.new_mends({}, run.settings):
            return mended[0]
        agreements = [self._arrays_agree(data) for data in run.datasets]
        if None in agreements:
            return "the data that release 0.1.0 prepared is gone, so it cannot be compared with today's"
        return None if all(agreements) else "this release reads other values from your data than 0.1.0 did"

    def _arrays_agree(self, data: str) -> bool | None:
        """Return whether 0.1.0 prepared the same arrays from a user's data, or None if its file is gone."""
        task = self._plan.data[data]
        if task.source != OWN:
            return True
        if data not in self._same_arrays:
            self._same_arrays[data] = None
            with suppress(FileNotFoundError, InputError):
                prepared = load_dataset(paths.prepared(str(old_data_id(task))))
                self._same_arrays[data] = arrays_digest(prepared) == task.arrays
        return self._same_arrays[data]


def _copy(run: Run, original: Record, rename: Callable[[str], str]) -> Record:
    stack = original["context"]["stack"]
    context = original["context"] | {"stack": stack and list(map(rename, stack))}
    kept = {key: value for key, value in original.items() if key not in ("code", "sha256")}
    for name in original["files"]:
        if (file := paths.record(original["id"]).with_name(name)).exists():
            backups.link(file, paths.record(run.id).with_name(name))
    changes = {"format": FORMAT_VERSION, "context": context, "adopted_from": original["id"]}
    record = write_record(kept | asdict(run) | changes)
    backups.keep_backup(run.id)
    return record


def old_data_id(data: DataTask) -> str | None:
    """Return the id that release 0.1.0 gave this data set, or None if it could not have prepared it."""
    if (
        data.source not in _READING_CODE
        or data.backbone
        or distinctive_parameters(data.source, data.parameters).keys() - _PARAMETERS
    ):
        return None
    parameters = {key: value for key, value in data.parameters.items() if key in _PARAMETERS}
    content = [parameters, [file.identity for file in data.files], _READING_CODE[data.source]]
    return hashed_name([data.source, parameters.get("pattern", "")], content)


def old_run_id(plan: Plan, run: Run, net: str | None = None, code: str | None = None) -> str | None:
    """Return the id that release 0.1.0 gave this run, or None if it could not have trained it.

    `net` is the old id of a head's net, and `code` is the old hash of a user's network.
    """
    known = _SETTINGS.get(run.family, "").split()
    data, *outliers = (old_data_id(plan.data[name]) for name in run.datasets)
    if (
        not known
        or (run.split and plan.splits[run.split].fold)
        or None in (data, *outliers)
        or methods.get(run.method).presets.distinctive(run.settings).keys()
        - {*known, "raw_columns", "tuning_metric", mends.KEY}
    ):
        return None
    settings = {key: value for key, value in run.settings.items() if key in known}
    settings |= {
        key: value for key, value in (("head_on", net), *(("outliers", each) for each in outliers)) if value
    }
    split = plan.splits[run.split] if run.split else None
    old_split = split and _split_id(split, plan.data[run.data].source, data)
    content = (
        run.family,
        run.method,
        settings,
        run.seed,
        data,
        old_split,
        code or _TRAINING_CODE[run.family],
    )
    return hashed_name(run_words(run.method, run.seed, plan.data[run.data], split), content)


def _split_id(split: SplitTask, source: str, data: str | None) -> str:
    content = [data, split.kind, split.percent, split.count, split.seed, _SPLITTING_CODE]
    return hashed_name([source, split.kind, size_word(split.percent, split.count)], content)
