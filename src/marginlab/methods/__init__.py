"""One class for each method, and their registry.

Planning imports every module here whose name has no leading underscore, so those import torch, numba and
scikit-learn only inside their functions.
"""

from marginlab.methods.base import Method
from marginlab.methods.registry import example_names, find, get

__all__ = ["Method", "example_names", "find", "get"]
