"""Multi-hyperplane machines (Pegasos, MM, AMM and GAMM) as scikit-learn classifiers."""

from marginlab.svm._bounds import Bounds, bounds
from marginlab.svm._ensemble.estimator import GAMMEnsembleClassifier
from marginlab.svm._estimators import AMMClassifier, GAMMClassifier, MMClassifier, PegasosClassifier
from marginlab.svm._io.long_files import fit_file
from marginlab.svm._io.models import load_model
from marginlab.svm._many import fit_many
from marginlab.svm._selection import AlphaSelection, select_alpha
from marginlab.svm._tuned import TunedGAMMClassifier

__all__ = [
    "AMMClassifier",
    "AlphaSelection",
    "Bounds",
    "GAMMClassifier",
    "GAMMEnsembleClassifier",
    "MMClassifier",
    "PegasosClassifier",
    "TunedGAMMClassifier",
    "bounds",
    "fit_file",
    "fit_many",
    "load_model",
    "select_alpha",
]
