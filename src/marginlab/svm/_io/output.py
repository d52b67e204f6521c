"""Writing a file that the user named."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from marginlab._files import replacing


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A file is replaced only once it is complete. A device or a pipe, such as /dev/null, is written to."""
    if path.exists() and not path.is_file():
        with path.open("wb") as file:
            yield file
    else:
        with (
            replacing(path.resolve() if path.is_symlink() else path) as temporary,
            temporary.open("wb") as file,
        ):
            yield file
