"""LeNet's layers compiled for the CPU, in float32. `_lenet` has the same two functions in torch's operations.

Every sum has one fixed order, whatever the stack, the threads and the width of the processor's registers.
"""

from ._classifier import classifier
from ._convolutions import convolutions

__all__ = ["classifier", "convolutions"]
