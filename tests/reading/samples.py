"""Small files of every format, as bytes."""

import io
import tarfile
import warnings
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from marginlab._errors import InputError
from marginlab.datasets import read


def read_quietly(*args, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return read(*args, **options)


def refusal(path, *args, **options):
    """The message, which must be one line that names the file."""
    with pytest.raises(InputError) as caught:
        read_quietly(path, *args, **options)
    message = str(caught.value)
    assert str(path) in message and "\n" not in message
    return message


def rows(data):
    return (data.X if isinstance(data.X, np.ndarray) else data.X.toarray()).tolist()


def noted(data, text):
    return any(text in note for note in data.notes)


def _bytes_of(save):
    buffer = io.BytesIO()
    save(buffer)
    return buffer.getvalue()


def xlsx(*sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for table in sheets:
        sheet = book.create_sheet()
        for row in table:
            sheet.append(row)
    return _bytes_of(book.save)


def parquet(columns):
    return _bytes_of(lambda buffer: pq.write_table(pa.table(columns), buffer))


def npz(**arrays):
    return _bytes_of(lambda buffer: np.savez(buffer, **arrays))


def npy(array):
    return _bytes_of(lambda buffer: np.save(buffer, array))


def idx(array):
    array = np.asarray(array, np.uint8)
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()


def cifar(images, labels):
    return np.column_stack([labels, images.reshape(len(labels), -1)]).astype(np.uint8).tobytes()


def picture(pixels, format="PNG", **options):
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    return _bytes_of(lambda buffer: image.save(buffer, format, **options))


def zipped(members):
    def save(buffer):
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)

    return _bytes_of(save)


def tarred(members):
    def save(buffer):
        with tarfile.open(fileobj=buffer, mode="w") as archive:
            for name, content in members.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))

    return _bytes_of(save)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)
