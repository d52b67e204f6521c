"""Data sets: a reader for your own files, and the synthetic generators."""

from marginlab.datasets._read import Data, read
from marginlab.datasets.synthetic import make_checkerboard, make_weights

__all__ = ["Data", "make_checkerboard", "make_weights", "read"]
