"""Tell a file's format from its content, and hand it to that format's reader."""

import re
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from marginlab.readers import text, unpacking
from marginlab.readers.request import Request
from marginlab.readers.schema import Layout
from marginlab.readers.source import Source

_IMAGE = rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|BM....\0\0\0\0|RIFF....WEBP|....ftyp|P[1-6]\n[#\d]"
# A first comment may be longer than the head.
_ARFF = re.compile(rb"(?i)(%.*|\s)*+@(relation|attribute)\s|\s*(%.*\s*){100,}+\Z")
_HEAD_BYTES = 2**18
_FOREIGN = {
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml)": (
        "this is a web page or XML, not data. If it was a download, that failed: download it again."
    ),
    rb"version https://git-lfs": "this is a Git LFS pointer, not the data. Run `git lfs pull`.",
    rb"(\xef\xbb\xbf)?\s*(\[\s*)?(\{\s*\"|\[\s*[-\d])": "this is JSON. Save the table as CSV.",
    rb"\xd0\xcf\x11\xe0": "this is an xls or password-protected workbook. Save it as plain xlsx or CSV.",
    rb"\x80[\x02-\x05]": "this is a pickle, which could run code and is never opened. Save it as npz.",
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "this is packed with zstd, 7-Zip or RAR. Unpack it first.",
    rb"\x89HDF|MATLAB \d": "this is an HDF5 or MATLAB file. Save its arrays as npz.",
    rb"%PDF-": "this is a PDF document, not data.",
}


def load(request: Request) -> Source:
    """The rows of a file or folder. Of one with a training and a test part, `like` selects the test part."""
    if request.path.is_dir():
        from marginlab.readers.image_folders import read_folder

        source = read_folder(request)
    else:
        with tempfile.TemporaryDirectory(prefix="marginlab-") as scratch:
            source = _read_file(unpacking.unpack(request, Path(scratch)), request)
    if source.test and request.like:
        request.say("this has a training and a test part; the test part is the one scored.")
        source = replace(source.test, test=None)
    if not len(source.features):
        raise request.error("there are no rows of data.")
    return source


def learn_layout(source: Source, rows: np.ndarray | slice, y: np.ndarray | None, request: Request) -> Layout:
    layout = source.features.learn(rows, y, request)
    if request.embed and layout.kind != "images":
        raise request.error("a backbone is for images, and this holds none.")
    if request.image_size is not None and layout.kind != "images":
        raise request.error("this holds no images, so it takes no image size.")
    return layout


def _read_file(file: Path, request: Request) -> Source:
    from marginlab.readers import arrays, benchmark_files

    head = unpacking.head_of(file)
    if not head:
        raise request.error("the file is empty.")
    if head.startswith(unpacking.ZIP_SIGNATURES):
        with zipfile.ZipFile(file) as archive:
            if not unpacking.is_workbook(archive):
                return arrays.read_npz(archive, request)
        from marginlab.readers.workbook import read_workbook

        return read_workbook(file, request)
    if head.startswith(b"\x93NUMPY"):
        return arrays.read_npy(file, request)
    if head.startswith(b"PAR1") and not head[4:5].isalnum() and head[4:5] not in b",;\t ":
        from marginlab.readers.parquet import read_parquet

        return read_parquet(file, request)
    if re.match(_IMAGE, head, re.DOTALL):
        from marginlab.readers.image_files import read_image

        return read_image(file, request)
    if reader := benchmark_files.reader_for(file, head):
        return reader(file, request)
    for signature, cause in _FOREIGN.items():
        if re.match(signature, head):
            raise request.error(cause)
    with file.open("rb") as stream:
        return _read_text(text.utf8_lines(stream, request.path, request.encoding, request.tell), request)


def _read_text(blocks: Iterator[bytes], request: Request) -> Source:
    from marginlab.readers import libsvm

    try:
        head = text.take(blocks, _HEAD_BYTES)
    except text.FormatError as error:
        if error.line:
            raise
        raise request.error(
            f"unknown format, for {error.cause} Give CSV, TSV, ARFF, xlsx, Parquet, LIBSVM, npz, IDX, "
            "a whole CIFAR-10 batch, or a folder of images."
        ) from None
    blocks = chain([head], blocks)
    if _ARFF.match(head):
        from marginlab.readers.arff import read_arff

        return read_arff(blocks, request)
    if libsvm.is_libsvm(head.decode(), request):
        return libsvm.read_sparse(blocks, request)
    from marginlab.readers.delimited import read_delimited

    return read_delimited(blocks, request)
