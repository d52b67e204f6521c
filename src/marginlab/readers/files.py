"""Which files a path stands for."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePath

# HEIC and DICOM cannot be decoded. They are named here so that they are refused, and not passed over.
_IMAGE_SUFFIX = re.compile(
    r"\.(avif|bmp|gif|jfif|jpe|jpe?g|p[bgnp]m|png|tiff?|webp|hei[cf]|dcm)", re.IGNORECASE
)
_SYSTEM_FILES = {"__macosx", "__pycache__", "@eadir", "desktop.ini", "icon\r", "thumbs.db"}
_PACKED_SUFFIXES = ("", ".gz", ".bz2", ".xz")


def files_of(path: Path) -> list[Path]:
    """The sorted files whose content decides what `read(path)` gives."""
    if path.is_dir():
        return [file for file in visible_files(path) if is_image_name(file)]
    labels = idx_label_file(path)
    return sorted([path, labels]) if labels else [path]


def is_hidden(path: PurePath) -> bool:
    return any(part.startswith(".") or part.casefold() in _SYSTEM_FILES for part in path.parts)


def is_image_name(path: Path) -> bool:
    return bool(_IMAGE_SUFFIX.fullmatch(path.suffix))


def visible_entries(folder: Path) -> list[Path]:
    """Sorted by name, alike on every system."""
    entries = (entry for entry in folder.iterdir() if not is_hidden(PurePath(entry.name)))
    return sorted(entries, key=lambda entry: entry.name)


def visible_files(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Links to folders are followed, unless they lead back up."""
    above |= {folder.resolve()}
    for entry in visible_entries(folder):
        if not entry.is_dir():
            yield entry
        elif not any(seen.is_relative_to(entry.resolve()) for seen in above):
            yield from visible_files(entry, above)


def idx_label_file(images: Path) -> Path | None:
    """`train-labels-idx1-ubyte` for `train-images-idx3-ubyte`, however either is compressed."""
    name, found = re.subn(r"images([-._])idx\d", r"labels\1idx1", images.name)
    if not found:
        return None
    bare = re.sub(r"\.(gz|bz2|xz)$", "", name)
    candidates = (images.with_name(name), *(images.with_name(bare + suffix) for suffix in _PACKED_SUFFIXES))
    return next((file for file in candidates if file.is_file()), None)
