"""A file's rows as written, before anything is learned from them."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from marginlab.readers.labels import Labels
from marginlab.readers.request import Request
from marginlab.readers.schema import Layout


class Features(Protocol):
    def __len__(self) -> int: ...

    def learn(self, rows: np.ndarray | slice, y: np.ndarray | None, request: Request) -> Layout:
        """The layout that suits these training rows. `y` has the class index of every row in the file."""

    def encode(self, layout: Any, request: Request) -> Any:
        """Every row as float32 features or as a uint8 image."""


@dataclass(frozen=True)
class Source:
    """`test` is the test part of a file that has one. `names` are the files of an image folder."""

    features: Features
    labels: Labels | None
    test: "Source | None" = None
    names: list[str] | None = None
    groups: Labels | None = None
