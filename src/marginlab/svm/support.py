"""What marginlab's other packages use of the machines, beyond the public names. It is not public."""

from marginlab.svm._io import budgetedsvm
from marginlab.svm._io.predictions import write_predictions
from marginlab.svm._settings import enough_epochs, spaced_prunings

__all__ = ["budgetedsvm", "enough_epochs", "spaced_prunings", "write_predictions"]
