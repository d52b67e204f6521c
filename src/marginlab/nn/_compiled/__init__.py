"""LeNet's training step compiled for the CPU, in float32: its batches, its layers and its loss.

Each has a twin in torch's operations, which defines it. Every sum has one fixed order, whatever the stack,
the threads and the width of the processor's registers. Importing this package loads numba.
"""

from ._batches import Dropper, Images
from ._classifier import classifier
from ._convolutions import convolutions
from ._loss import CompiledLoss

__all__ = ["CompiledLoss", "Dropper", "Images", "classifier", "convolutions"]
