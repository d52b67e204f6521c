"""Keep track of what the user's code uses while a job trains."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from marginlab._files import write_json
from marginlab.study import paths
from marginlab.study.planning.plan import Run, TrainTask
from marginlab.study.store import dependencies


class OwnFiles:
    """A note lies beside the job's checkpoints, which are of no use once a file in it has changed."""

    def __init__(self, task: TrainTask) -> None:
        self._runs = list(
            {
                repr([run.own_code, run.settings.get("depends_on")]): run
                for run in task.runs
                if run.needs_trying or run.own_code
            }.values()
        )
        self._file, self._earlier = paths.CHECKPOINTS / task.id / "dependencies.json", dependencies.Note()
        with suppress(OSError, ValueError):
            self._earlier = json.loads(self._file.read_bytes())
        if dependencies.changed(self._earlier, {}):
            shutil.rmtree(self._file.parent)
            self._earlier = {}
        self._declared = {
            repr(names): dependencies.note_of((), names)
            for run in self._runs
            for names in [run.settings.get("depends_on", ())]
        }
        self._seen = -1

    @contextmanager
    def watching(self) -> Iterator[None]:
        dependencies.watch(bool(self._runs))
        try:
            yield
        finally:
            dependencies.watch(False)

    def keep(self) -> None:
        if self._runs and self._seen != (count := dependencies.files_seen()):
            self._seen = count
            write_json(
                self._file, {name: about for run in self._runs for name, about in self.note(run).items()}
            )

    def note(self, run: Run) -> dependencies.Note:
        if not (run.needs_trying or run.own_code):
            return {}
        return (
            self._earlier
            | dependencies.note_of(run.own_code, ())
            | self._declared[repr(run.settings.get("depends_on", ()))]
        )
