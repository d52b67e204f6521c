"""Data sets: their sources, synthetic generators and splits."""

from marginlab.datasets._synthetic import make_checkerboard, make_weights

__all__ = ["make_checkerboard", "make_weights"]
