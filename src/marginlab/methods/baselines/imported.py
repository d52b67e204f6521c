"""Any classifier with scikit-learn's interface, named by the import path of its class or of a factory."""

import inspect
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from copy import deepcopy
from typing import Any

from marginlab._errors import InputError
from marginlab._user_code import blaming, import_callable, is_import_path
from marginlab.methods.baselines.baseline import Baseline
from marginlab.methods.baselines.settings import SEED_ARGUMENTS, ImportedSettings
from marginlab.methods.registry import register
from marginlab.methods.work import Settings


@register
class ImportedClassifier(Baseline):
    version = 1
    presets = ImportedSettings
    sees_labels = True
    # Parts of scikit-learn's own classifiers. The trees are checked when a file is opened.
    trusted = (
        "sklearn.tree._tree.Tree",
        "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
        "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
        "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    )

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.label = name

    @classmethod
    def answers_to(cls, name: str) -> bool:
        return is_import_path(name)

    @classmethod
    def examples(cls) -> Sequence[str]:
        return ["sklearn.linear_model:LogisticRegression"]

    def own_code(self, settings: Settings) -> list[str]:
        return [self.name]

    def import_libraries(self) -> None:
        super().import_libraries()
        import_callable(self.name, "classifier")

    def estimator(self, X: Any, seed: int) -> Any:
        return self.build({}, X, seed, None)

    def build(self, arguments: Settings, X: Any, seed: int, threads: int | None) -> Any:
        """A key such as `svc__C` is set on the estimator, and any other is passed to the class or factory."""
        factory = import_callable(self.name, "classifier")
        nested = {key: value for key, value in arguments.items() if "__" in key}
        given = {key: value for key, value in arguments.items() if key not in nested}
        if name := _unset_seed(factory, given):
            given[name] = seed
        with blaming(f"cannot make the classifier {self.name}", factory):
            # A copy, since a factory may hand out one object again and again.
            estimator = deepcopy(factory(**given))
            if nested:
                estimator.set_params(**nested)
        if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
            raise InputError(f"{self.name} gave a {type(estimator).__name__}, which lacks fit or predict.")
        parameters = _parameters(estimator)
        for key in (key for key, value in parameters.items() if value is None and key not in arguments):
            name = key.rpartition("__")[2]
            # One thread is scikit-learn's own default, and some of its classes warn when it is set.
            if (
                name == "n_jobs"
                and threads
                and not (threads == 1 and _owner(estimator, key).startswith("sklearn."))
            ):
                estimator.set_params(**{key: threads})
            elif name == "random_state":
                estimator.set_params(**{key: seed})
        # Some, as CatBoost's do, list only the arguments that they were given.
        for part in (estimator, *parameters.values()):
            if not inspect.isclass(part) and hasattr(part, "set_params"):
                known = {key: value for key, value in _parameters(part).items() if value is not None}
                if name := _unset_seed(type(part), known):
                    part.set_params(**{name: seed})
        return estimator

    def takes_sparse(self, estimator: Any) -> bool:
        return hasattr(estimator, "__sklearn_tags__") and estimator.__sklearn_tags__().input_tags.sparse

    def libraries(self, estimator: Any) -> dict[str, str]:
        """Those of its parts, and those that the user's module imports."""
        module = sys.modules[self.name.partition(":")[0]]
        is_library = hasattr(sys.modules[module.__name__.partition(".")[0]], "__version__")
        used = [
            module,
            estimator,
            *_parameters(estimator).values(),
            *(() if is_library else vars(module).values()),
        ]
        packages = {found.__name__.partition(".")[0] for found in map(inspect.getmodule, used) if found}
        return {
            name: str(version)
            for name in sorted(packages - sys.stdlib_module_names - {"sklearn"})
            if (version := getattr(sys.modules.get(name), "__version__", None))
        }

    def faults(self, settings: Settings) -> AbstractContextManager[None]:
        return blaming(f"the classifier {self.name} failed")


def _unset_seed(factory: Callable[..., Any], given: Settings) -> str | None:
    """The argument that takes the run's seed, unless the user or a default has chosen one."""
    try:
        takes = inspect.signature(factory).parameters
    except ValueError:  # A class that is written in C has no signature.
        return None
    names = [name for name in SEED_ARGUMENTS if name in takes]
    is_chosen = any(name in given for name in SEED_ARGUMENTS)
    is_chosen = is_chosen or any(takes[name].default not in (None, inspect.Parameter.empty) for name in names)
    return names[0] if names and not is_chosen else None


def _parameters(estimator: Any) -> dict[str, Any]:
    return estimator.get_params() if hasattr(estimator, "get_params") else {}


def _owner(estimator: Any, key: str) -> str:
    """The module of the part of `estimator` that has this parameter."""
    return type(_parameters(estimator).get(key.rpartition("__")[0], estimator)).__module__
