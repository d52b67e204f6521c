"""Put a report's files in place. Only what a report wrote is replaced, and only once the new files are
whole.
"""

import itertools
import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from marginlab._errors import InputError
from marginlab._files import file_digest, write_json
from marginlab._words import say
from marginlab.study import paths

# The checksum of each file that was written. It lies among the tables, so that DVC keeps the two together.
_WRITTEN = "tables/.written.json"
_UNKNOWN = ""


@contextmanager
def staged(folder: Path, *, is_whole: bool) -> Iterator[Path]:
    """A folder to write into. With `is_whole`, the earlier tables, figures and PDF that it lacks are
    removed.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".new-") as scratch:
        yield (stage := Path(scratch))
        new = {
            file.relative_to(stage).as_posix(): file_digest(file)
            for file in sorted(stage.rglob("*.*"))
            if file.is_file()
        }
        written = _written(folder)
        require_room(folder, new)
        stale = [name for name in written if is_whole and name not in new and name not in paths.REPORT_FILES]
        # A stale file that stays may be the user's, so it leaves the list. The PDF is only waiting for LaTeX.
        dropped = set(stale) - {paths.REPORT_PDF}
        listed = {name: digest for name, digest in (written | new).items() if name not in dropped}
        write_json(stage / _WRITTEN, listed)
        for name, digest in new.items():
            if (
                (file := folder / name).is_file()
                and written.get(name) != _UNKNOWN
                and file_digest(file) not in (written.get(name), digest)
            ):
                _keep(file, folder)
        for name in paths.REPORT_FOLDERS:
            (folder / name).mkdir(exist_ok=True)
        for name in (*new, _WRITTEN):
            (stage / name).replace(folder / name)
        for name in stale:
            if (
                (file := folder / name).is_file()
                and file.resolve().is_relative_to(folder.resolve())
                and file_digest(file) == written[name]
            ):
                file.unlink()


def require_room(folder: Path, names: Iterable[str]) -> None:
    """A folder that the user chose may hold a manuscript under one of the report's names."""
    if folder.resolve().parent == paths.REPORTS.resolve():
        return
    written = _written(folder)
    for name in names:
        if name not in written and (folder / name).exists():
            raise InputError(
                f"{folder / name} is not a report's, and would be replaced. Choose another folder."
            )


def _written(folder: Path) -> dict[str, str]:
    with suppress(OSError, ValueError):
        return json.loads((folder / _WRITTEN).read_bytes())
    # Earlier releases kept no list. Their reports' files may be replaced, but none is known to be safe to
    # delete.
    with suppress(OSError), (folder / "summary.csv").open("rb") as summary:
        if summary.readline().startswith(b"experiment,dataset,method,setting,metric,"):
            inner = (
                file.relative_to(folder).as_posix()
                for name in paths.REPORT_FOLDERS
                for file in (folder / name).glob("*")
            )
            return dict.fromkeys([*paths.REPORT_FILES, paths.REPORT_PDF, *inner], _UNKNOWN)
    return {}


def _keep(file: Path, folder: Path) -> None:
    places = (
        folder / "earlier" / f"edited-{number}" / file.relative_to(folder) for number in itertools.count(1)
    )
    (copy := next(place for place in places if not place.exists())).parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(file, copy)
    say(f"{file} is not as the report wrote it, and is written again. Yours is kept as {copy}.")
