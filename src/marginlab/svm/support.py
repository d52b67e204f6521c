"""What marginlab's other packages use of the machines, beyond the public names. It is not public.

Nothing here imports scikit-learn.
"""

from marginlab.svm._ensemble.storage import StoredEnsemble
from marginlab.svm._formats import budgetedsvm
from marginlab.svm._io.long_files import train_on_file
from marginlab.svm._io.predictions import read_planes, write_predictions
from marginlab.svm._job import draw_seed
from marginlab.svm._settings import MachineSettings, enough_epochs, spaced_prunings

__all__ = [
    "MachineSettings",
    "StoredEnsemble",
    "budgetedsvm",
    "draw_seed",
    "enough_epochs",
    "read_planes",
    "spaced_prunings",
    "train_on_file",
    "write_predictions",
]
