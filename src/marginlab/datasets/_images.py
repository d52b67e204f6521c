"""The catalogue's image sets. The first two ship inside installed packages, as CSV with the label last."""

from pathlib import Path

import numpy as np

from marginlab._errors import InputError
from marginlab.datasets.dataset import Dataset, Part
from marginlab.readers.arrays import cifar
from marginlab.readers.arrays.idx import read_idx


def mnist_sample(table: Path) -> Dataset:
    rows = np.loadtxt(table, delimiter=",", dtype=np.float32)
    images = rows[:, :-1].astype(np.uint8).reshape(-1, 1, 28, 28)
    return Dataset(Part(images, rows[:, -1].astype(np.int64)), None)


def digits(table: Path) -> Dataset:
    rows = np.loadtxt(table, delimiter=",", dtype=np.float32)
    return Dataset(Part(rows[:, :-1] / 16, rows[:, -1].astype(np.int64)), None)


def idx_images(train_images: Path, train_labels: Path, test_images: Path, test_labels: Path) -> Dataset:
    return Dataset(idx_part(train_images, train_labels), idx_part(test_images, test_labels))


def idx_part(image_file: Path, label_file: Path) -> Part:
    images, labels = read_idx(image_file), read_idx(label_file)
    if images.dtype != np.uint8 or images.ndim != 3 or labels.shape != images.shape[:1]:
        raise InputError(
            f"{image_file} has shape {images.shape} and {label_file} {labels.shape}: "
            "expected one label for each grey image of bytes."
        )
    return Part(images[:, None], labels.astype(np.int64))


def cifar10(archive: Path) -> Dataset:
    train, test = cifar.read_archive(archive)
    return Dataset(Part(*train), Part(*test))


def cifar10_sample(archive: Path) -> Dataset:
    """The first 10,000 training and 1,000 test images."""
    (X, y), (X_test, y_test) = cifar.read_archive(archive)
    return Dataset(Part(X[:10_000], y[:10_000]), Part(X_test[:1_000], y_test[:1_000]))


def cifar100(archive: Path) -> Dataset:
    train, test = cifar.read_archive(archive, hundred=True)
    return Dataset(Part(*train), Part(*test))
