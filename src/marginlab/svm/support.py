"""What marginlab's other packages use of the machines, beyond the public names. It is not public."""

from marginlab.svm._base import write_budgetedsvm
from marginlab.svm._formats.budgetedsvm import check_labels_of
from marginlab.svm._io.predictions import write_predictions
from marginlab.svm._settings import enough_epochs, spaced_prunings

__all__ = ["check_labels_of", "enough_epochs", "spaced_prunings", "write_budgetedsvm", "write_predictions"]
