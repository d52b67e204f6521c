"""The ids that release 0.1.0 would have given. They held digests of its source, which are frozen here."""

from typing import Any

from marginlab import methods
from marginlab.study.planning.identity import distinctive_parameters, hashed_name, run_words, size_word
from marginlab.study.planning.plan import DataTask, Plan, Run, SplitTask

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
# The keys that it knew. A run that sets any other to more than its neutral value is a new one.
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


def network_module(settings: dict[str, Any]) -> str:
    """Empty unless an import path names the network. That module's bytes were then part of the digest."""
    return settings.get("network", "").rpartition(":")[0]


def data_id(data: DataTask) -> str | None:
    if (
        data.source not in _READING_CODE
        or data.backbone
        or distinctive_parameters(data.source, data.parameters).keys() - _PARAMETERS
    ):
        return None
    parameters = {key: value for key, value in data.parameters.items() if key in _PARAMETERS}
    content = [parameters, [file.identity for file in data.files], _READING_CODE[data.source]]
    return hashed_name([data.source, parameters.get("pattern", "")], content)


def run_id(plan: Plan, run: Run, net: str | None = None, code: str | None = None) -> str | None:
    """`net` is the old id of a head's net, and `code` the digest that an own network had."""
    known = _SETTINGS.get(run.family, "").split()
    data, *outliers = (data_id(plan.data[name]) for name in run.datasets)
    if (
        not known
        or None in (data, *outliers)
        or methods.get(run.method).distinctive(run.settings).keys() - known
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
