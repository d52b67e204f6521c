"""Data sets: a reader for your own files, and the synthetic generators."""

from marginlab.datasets.synthetic import make_checkerboard, make_weights
from marginlab.readers import Data, read

__all__ = ["Data", "make_checkerboard", "make_weights", "read"]
