"""Records which files the user's code imports and reads while a task trains.

`runs` puts the result in each record, so that a run is trained again when one of those files changes.
`store.dependencies` does the watching.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from marginlab._files import write_json
from marginlab.study import paths
from marginlab.study.planning.plan import Run, TrainTask
from marginlab.study.store import dependencies
from marginlab.study.store.file_watcher import Accesses


class OwnFiles:
    """The files that one task's runs depend on.

    The list is also saved beside the task's checkpoints. If one of its files has changed when the task
    resumes, the checkpoints are deleted.
    """

    def __init__(self, task: TrainTask) -> None:
        self._runs = list(
            {
                repr([run.own_code, run.settings.get("depends_on")]): run
                for run in task.runs
                if run.needs_trying or run.own_code
            }.values()
        )
        self._file, self._earlier = (
            paths.CHECKPOINTS / task.id / "dependencies.json",
            dependencies.Dependencies(),
        )
        with suppress(OSError, ValueError):
            self._earlier = json.loads(self._file.read_bytes())
        if dependencies.changed(self._earlier, {}):
            shutil.rmtree(self._file.parent)
            self._earlier = {}
        self._declared = {
            repr(names): dependencies.declared(names)
            for run in self._runs
            for names in [run.settings.get("depends_on", ())]
        }
        self._accesses, self._seen = Accesses(), -1

    @contextmanager
    def watching(self) -> Iterator[None]:
        if not self._runs:
            yield
            return
        dependencies.allow_watched_code()
        try:
            with dependencies.watched(self._accesses):
                yield
        finally:
            dependencies.remember({name for run in self._runs for name in run.own_code}, self._accesses)

    def save(self) -> None:
        """Save the list beside the checkpoints, if the code has read more files since the last call."""
        if self._runs and self._seen != (count := len(self._accesses.read)):
            self._seen = count
            write_json(
                self._file,
                {name: about for run in self._runs for name, about in self.dependencies_of(run).items()},
            )

    def dependencies_of(self, run: Run) -> dependencies.Dependencies:
        """Return the files that the run has used so far, including those of earlier attempts."""
        if not (run.needs_trying or run.own_code):
            return {}
        return (
            self._earlier
            | dependencies.collect(run.own_code, self._accesses)
            | self._declared[repr(run.settings.get("depends_on", ()))]
        )
