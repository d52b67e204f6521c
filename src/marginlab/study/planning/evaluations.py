"""Turns an experiment's `tests` into the `Evaluation`s of each cell. The planner calls this."""

from collections.abc import Callable
from typing import Any

from marginlab._errors import InputError
from marginlab.datasets.catalogue import OWN, SOURCES
from marginlab.study.planning.data import DataPlanner
from marginlab.study.planning.identity import hashed_name
from marginlab.study.planning.own_code import modules_of
from marginlab.study.planning.plan import DataTask, Evaluation
from marginlab.study.settings.evaluations import EvaluationSettings
from marginlab.study.settings.output import METRICS
from marginlab.study.settings.params_file import at_key
from marginlab.study.settings.schema import ExperimentSettings, Settings


class EvaluationPlanner:
    """Collects a study's evaluations, and the data sets that they test on, both by id."""

    def __init__(self, settings: Settings, datasets: DataPlanner, code_hash: Callable[[str], str]) -> None:
        self._settings, self._datasets, self._code_hash = settings, datasets, code_hash
        self.evaluations: dict[str, Evaluation] = {}
        self.data: dict[str, DataTask] = {}

    def of_cell(self, experiment: str, dataset: str, swept: dict[str, Any], data: DataTask) -> dict[str, str]:
        """Return the id of each test's evaluation, by the test's name."""
        written, found = self._settings.studies[self._settings.study].experiments[experiment], {}
        for name, test in written.tests.items():
            try:
                evaluation = self._evaluation(test, written, dataset, swept, data)
            except InputError as error:
                key = ["studies", self._settings.study, "experiments", experiment, "tests", name]
                raise at_key(key, str(error)) from None
            self.evaluations[evaluation.id], found[name] = evaluation, evaluation.id
        return found

    def _evaluation(
        self,
        test: EvaluationSettings,
        experiment: ExperimentSettings,
        dataset: str,
        swept: dict[str, Any],
        data: DataTask,
    ) -> Evaluation:
        _require_suitable_inputs(test, dataset, data)
        settings, other = test.values(), None
        if test.dataset:
            other = self._datasets.test_task(test.dataset, dataset, swept, whole=bool(experiment.folds))
            _require_same_problem(test.dataset, other, dataset, data)
            self.data[other.id], settings = other, {"dataset": other.id}
        if test.attack and any(map(_reads_scores, experiment.metrics or ())):
            # For a metric of predictions, an attack can leave a row as soon as that is misclassified.
            settings["exhaustive"] = True
        hashes = {module: self._code_hash(module) for module in modules_of(filter(None, [test.transform]))}
        own_code = {module: found for module, found in hashes.items() if found}
        return Evaluation(hashed_name([test.kind], [settings, own_code]), test.kind, settings, own_code)


def _reads_scores(metric: str) -> bool:
    return metric not in METRICS or METRICS[metric].reads in ("scores", "probabilities")


def _require_suitable_inputs(test: EvaluationSettings, dataset: str, data: DataTask) -> None:
    if data.backbone and test.kind in ("corrupt", "attack", "transform"):
        raise InputError(
            f"'{dataset}' holds a backbone's features, and no pixels to change. To test a pretrained network "
            "in this way, train it with network: timm."
        )
    if not data.shape.images and test.corrupt not in (None, "noise"):
        raise InputError(f"{test.corrupt} needs images, and '{dataset}' is a table.")
    if data.shape.images and (test.epsilon or 0) > 1:
        raise InputError(f"pixels run from 0 to 1, so write {test.epsilon:g}/255 as a decimal fraction.")


def _require_same_problem(name: str, other: DataTask, dataset: str, data: DataTask) -> None:
    sources = SOURCES[data.source], SOURCES[other.source]
    if data.source == other.source == OWN:
        return  # the reader has checked the file against the training set
    if data.shape.images != other.shape.images:
        raise InputError(f"one of '{dataset}' and '{name}' holds images, and the other is a table.")
    if OWN not in (data.source, other.source):
        if (sources[0].classes or data.source) != (sources[1].classes or other.source):
            raise InputError(
                f"'{name}' has other classes than '{dataset}'. To test rejecting it, use outliers."
            )
        if not other.shape.rows[1] and data.source in (other.source, sources[1].drawn_from):
            raise InputError(f"'{name}' has no test set, and its rows are training rows of '{dataset}'.")
    elif not (data.shape.images or data.backbone):
        raise InputError(f"the columns of '{name}' cannot be matched with those of '{dataset}'.")
    if not data.shape.images and data.shape.features != other.shape.features:
        counts = f"{other.shape.features:,} features, and '{dataset}' has {data.shape.features:,}"
        raise InputError(f"'{name}' has {counts}.")
    if unknown := [each for each in other.class_names if each not in data.class_names]:
        known = ", ".join(data.class_names[:10])
        raise InputError(f"'{name}' has the class '{unknown[0]}', but those of '{dataset}' are {known}.")
