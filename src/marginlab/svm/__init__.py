"""Multi-hyperplane machines (Pegasos, MM, AMM and GAMM) as scikit-learn classifiers."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from marginlab.svm._bounds import Bounds, bounds
    from marginlab.svm._ensemble.estimator import GAMMEnsembleClassifier
    from marginlab.svm._estimators import AMMClassifier, GAMMClassifier, MMClassifier, PegasosClassifier
    from marginlab.svm._io.fit_file import fit_file
    from marginlab.svm._io.models import load_model
    from marginlab.svm._many import fit_many
    from marginlab.svm._selection import AlphaSelection, select_alpha
    from marginlab.svm._tuned import TunedGAMMClassifier

_MODULES = {
    "Bounds": "_bounds",
    "bounds": "_bounds",
    "GAMMEnsembleClassifier": "_ensemble.estimator",
    "AMMClassifier": "_estimators",
    "GAMMClassifier": "_estimators",
    "MMClassifier": "_estimators",
    "PegasosClassifier": "_estimators",
    "fit_file": "_io.fit_file",
    "load_model": "_io.models",
    "fit_many": "_many",
    "AlphaSelection": "_selection",
    "select_alpha": "_selection",
    "TunedGAMMClassifier": "_tuned",
}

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


def __getattr__(name: str) -> Any:
    """Loaded on first use, since scikit-learn takes longer to import than a small file does to train."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
