"""Keeps small models beside their records, so that a further test costs only its scoring."""

from pathlib import Path
from typing import NamedTuple

from marginlab._errors import InputError
from marginlab._files import file_digest, replacing
from marginlab.methods.work import Predictor
from marginlab.study import paths
from marginlab.study.planning.plan import Evaluation
from marginlab.study.store.evaluations import Result, model_name, retrained_results
from marginlab.study.store.records import VALIDATION_SCORES, WEIGHTS, Record

MOST_BYTES = 2_000_000


class KeptModel(NamedTuple):
    """`retrained` is the model's own plain result, if it is not the one that the record describes."""

    path: Path
    retrained: Result | None


class _TooLarge(Exception):
    pass


def keep_if_small(model: Predictor, path: Path) -> bool:
    """Return whether the model was saved. Some of a user's own cannot be, and are then trained again."""
    try:
        with replacing(path) as temporary:
            model.save(temporary)
            if temporary.stat().st_size >= MOST_BYTES:
                raise _TooLarge
    except (_TooLarge, InputError):
        return False
    return True


def kept_model(record: Record, tests: list[Evaluation], net: Record | None) -> KeptModel | None:
    """Return a stored model that can take these tests. `net` is the record of a head's net."""

    def intact(owner: Record | Result, name: str) -> bool:
        path = paths.record(record["id"]).with_name(name)
        return name in owner["files"] and path.is_file() and file_digest(path) == owner["files"][name]

    def has_its_net(finished: float) -> bool:
        return net is None or net["context"]["finished"] <= finished

    folder = paths.record(record["id"]).parent
    for result in sorted(retrained_results(record["id"]), key=lambda each: -each["finished"]):
        if intact(result, model_name(result["test"])) and has_its_net(result["finished"]):
            return KeptModel(folder / model_name(result["test"]), result)
    needed = [WEIGHTS, *(VALIDATION_SCORES for test in tests if test.kind == "temperature")]
    if all(intact(record, name) for name in needed) and has_its_net(record["context"]["finished"]):
        return KeptModel(folder / WEIGHTS, None)
    return None
