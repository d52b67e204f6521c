"""Passes each epoch's values to the entries of the setting `log`, while a task trains."""

import importlib.util
import inspect
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any
from urllib.parse import quote

from marginlab._errors import InputError
from marginlab._seeding import seeded
from marginlab._user_code import blaming, defined_at, import_callable
from marginlab._words import say
from marginlab.study import paths
from marginlab.study.planning.plan import Run, TrainTask
from marginlab.study.store import dependencies

TENSORBOARD = "tensorboard"
_MOST_NAME_BYTES = 200


def check_loggers(entries: Iterable[str]) -> None:
    """Find a missing package or a wrong signature before any training."""
    for entry in entries:
        if entry != TENSORBOARD:
            dependencies.allow_watched_code()
            function = import_callable(entry, "log function")
            try:
                inspect.signature(function).bind("run", "epoch", "values")
            except TypeError:
                raise InputError(
                    f"the log function {entry}{defined_at(function)} must take (run, epoch, values)."
                ) from None
        elif importlib.util.find_spec(TENSORBOARD) is None:
            raise InputError("log: tensorboard is not installed. Install it with: pip install tensorboard")


class LiveCurves(ExitStack):
    """Logging is no part of a run, so a logger that fails is dropped, and the training goes on."""

    def __init__(self, task: TrainTask) -> None:
        super().__init__()
        self._cells, self._entries = task.cells, list(task.log)
        self._writers: dict[str, Any] = {}

    def __call__(self, run: Run, epoch: int, values: dict[str, float]) -> None:
        cell = dict(zip(("experiment", "dataset", "method", "setting"), self._cells[run.id], strict=True))
        dependencies.allow_watched_code()
        for entry in list(self._entries):
            try:
                with dependencies.unwatched(), seeded(run.seed), blaming(f"the log function {entry} failed"):
                    logger = self._write if entry == TENSORBOARD else import_callable(entry, "log function")
                    logger({"id": run.id, **cell, "seed": run.seed}, epoch, dict(values))
            except InputError as error:
                say(f"warning: {error}. This task trains on without it.")
                self._entries.remove(entry)

    def _write(self, run: dict[str, Any], epoch: int, values: dict[str, float]) -> None:
        if run["id"] not in self._writers:
            from torch.utils.tensorboard import SummaryWriter

            names = (*self._cells[run["id"]], f"seed {run['seed']}")
            folder = paths.TENSORBOARD.joinpath(*map(_folder_name, filter(None, names)))
            # TensorBoard then hides what an earlier attempt wrote from this epoch on.
            self._writers[run["id"]] = self.enter_context(SummaryWriter(str(folder), purge_step=epoch))
        writer = self._writers[run["id"]]
        for name, value in values.items():
            writer.add_scalar(name, value, epoch)
        writer.flush()


def _folder_name(name: str) -> str:
    """The name as it is, except for what would lead to another folder."""
    safe = "".join(
        quote(each, safe="") if each in "/\\%" or not each.isprintable() else each for each in name
    )
    safe = safe.replace(".", "%2E") if safe in (".", "..") else safe
    return safe.encode()[:_MOST_NAME_BYTES].decode(errors="ignore")
