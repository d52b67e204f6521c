"""Every net: a loss, with any of augmentation, the margin term and dropout."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from marginlab._errors import InputError
from marginlab._files import json_digest
from marginlab.datasets.catalogue import Shape
from marginlab.methods.base import Cost, Method, Resolved, changed_from
from marginlab.methods.nets.names import EXAMPLE_NAMES, parse_net_name, spell_net_name
from marginlab.methods.nets.settings import NEUTRAL, NetCandidates, NetSettings
from marginlab.methods.registry import register
from marginlab.methods.work import Classifier, Fit, Options, Settings, Trained, Tuning, Work
from marginlab.readers.dataset import Part

_MOST_CANDIDATES = 1_000
# The settings that may differ between the nets of one stack.
_PER_NET = ("loss", "alpha", "beta", "dropout", "augment", "label_smoothing", "logit_penalty", "save_weights")
# Only seeds of one block share a stack, so that more repeats leave the full blocks alone.
_SEEDS_IN_A_BLOCK = 5
# Seconds for a row, megabytes in training (weights, gradients, moments and a checkpoint), and once saved.
_COSTS = {"lenet": (1.1e-4, 20, 1), "vgg19": (5e-2, 1_400, 160), "mlp": (1e-5, 20, 1)}
_OWN_NETWORK_COSTS = (1e-2, 1_000, 1)
_FREE_IN_THE_PAPER = ("loss", "augment", "alpha", "beta", "eval_every", "precision", "save_weights")
_PAPER = {
    "mnist": {"network": "lenet", "learning_rate": 1e-3, "mean": 0.1307, "std": 0.3081},
    "cifar10": {"network": "vgg19", "learning_rate": 1e-4, "mean": 0.5, "std": 0.5},
}
# For `fit`. The paper's value for LeNet comes first, and wins a tie.
_FIT_ALPHAS = [1e-3, 1e-4, 1e-5]
_VALIDATION_SHARE = 0.2


@register
class Net(Method):
    version = 1
    section = "nets"
    neutral = NEUTRAL
    together = "stack"
    headline = "accuracy"
    has_features = True
    follows_paper = True

    def __init__(self, name: str) -> None:
        super().__init__(name)
        parts = parse_net_name(name)
        assert parts is not None
        self.label, self.parts = name, parts

    @classmethod
    def answers_to(cls, name: str) -> bool:
        return parse_net_name(name) is not None

    @classmethod
    def examples(cls) -> Sequence[str]:
        return EXAMPLE_NAMES

    def resolve(self, given: Settings, swept_alpha: float | None) -> Resolved:
        """A setting that is tuned is None, and `candidates` lists its values."""
        settings = dict(given)
        stack, folds = settings.pop("stack"), settings.pop("folds")
        grid = settings.pop("tune").model_dump(exclude_none=True)
        if swept_alpha:
            grid["alpha"] = [swept_alpha]
        if (count := math.prod(map(len, grid.values()))) > _MOST_CANDIDATES:
            raise InputError(
                f"tune has {count:,} combinations for '{self.name}'; the limit is {_MOST_CANDIDATES:,}."
            )
        candidates: list[Settings] = []
        for values in product(*grid.values()):
            # Candidates for a key that this method does not read come out the same.
            if (
                candidate := self._one_net(settings | dict(zip(grid, values, strict=True)))
            ) not in candidates:
                candidates.append(candidate)
        first = candidates[0]
        tuned = [key for key in first if any(candidate[key] != first[key] for candidate in candidates)]
        used = first | dict.fromkeys(tuned)
        if tuned:
            used |= {"candidates": [{key: each[key] for key in tuned} for each in candidates], "folds": folds}
        spelt = spell_net_name(self.parts, used["alpha"], used["beta"])
        title = spell_net_name(self.parts, None, None) if swept_alpha and self.parts.alpha is None else spelt
        return Resolved(spelt, title + " (tuned)" * bool(tuned), used, stack, wants_gpu=True)

    def own_code(self, settings: Settings) -> list[str]:
        return [settings["network"]] if ":" in settings["network"] else []

    def check_data(self, settings: Settings, shape: Shape) -> None:
        if settings["network"] in ("lenet", "vgg19") and not shape.images:
            raise InputError(f"{settings['network']} needs images. For a table, set network: mlp.")
        if settings["augment"] and not shape.images:
            raise InputError(f"'{self.name}' augments images, and this data set is a table.")

    def job_key(self, settings: Settings, seed: int) -> Hashable:
        shared = {key: value for key, value in settings.items() if key not in _PER_NET}
        return seed // _SEEDS_IN_A_BLOCK, json_digest(shared)

    def cost(self, settings: Settings, rows: int, shape: Shape) -> Cost:
        per_row, megabytes, saved = _COSTS.get(settings["network"], _OWN_NETWORK_COSTS)
        fit = settings["epochs"] * rows * per_row
        # Each fold trains on all the others, so a candidate costs folds - 1 whole trainings.
        trials = len(settings.get("candidates", ())) * (settings.get("folds", 1) - 1)
        return Cost(trials * fit, fit, megabytes, saved if settings["save_weights"] else 0)

    def fit_settings(self, options: Options, part: Part) -> Settings:
        """LeNet for images and a perceptron for rows, with more epochs for fewer rows."""
        if options.alpha is not None and (self.parts.alpha is not None or not self.parts.margin):
            raise InputError(f"--alpha sets the strength of a bare +lm, which {self.name} does not have.")
        if self.parts.augment and part.X.ndim != 4:
            raise InputError("+aug rotates and shifts images, and this data holds none. Leave it out.")
        tune = NetCandidates(alpha=_FIT_ALPHAS if options.alpha is None else [options.alpha])
        given = NetSettings(network="lenet" if part.X.ndim == 4 else "mlp", tune=tune)
        by_rows = {"epochs": options.epochs, "decay_every": None, "holdout": _VALIDATION_SHARE}
        return self.resolve(dict(given), None).settings | by_rows

    def describe(self, settings: Settings, chosen: Settings) -> str:
        used = settings | chosen
        return spell_net_name(self.parts, used["alpha"], used["beta"])

    def import_libraries(self) -> None:
        import torch  # noqa: F401

    def tune(self, fits: Sequence[Fit], work: Work) -> list[Tuning]:
        from marginlab.methods.nets._tuning import tune

        # Before any training. The plan knows only how many values an input has.
        shape = work.train.X.shape[1:]
        if work.outliers is not None and work.outliers.shape[1:] != shape:
            raise InputError(
                f"the outliers have the shape {work.outliers.shape[1:]}, but the net takes {shape}."
            )
        return tune(self.name, fits, work)

    def train(self, fits: Sequence[Fit], tunings: Sequence[Tuning], work: Work) -> Iterator[Trained]:
        from marginlab.methods.nets._fitted import FittedNet
        from marginlab.methods.nets._stacks import train_nets

        nets = [
            replace(fit, settings=fit.settings | tuning.chosen)
            for fit, tuning in zip(fits, tunings, strict=True)
        ]
        # train_stack wants test rows, even where their score is not used.
        scored = work.test or work.train.take(np.arange(1))
        for index, result, seconds in sorted(train_nets(nets, scored, work, width=len(nets))):
            accuracy = None if result.diverged else result.metrics["accuracy"]
            metrics = {
                **result.metrics,
                "accuracy": accuracy,
                "error": None if accuracy is None else 100 - accuracy,
            }
            classifier = None if result.diverged else FittedNet(result.model, nets[index].settings["loss"])
            yield Trained(classifier, seconds, metrics, result.curves, result.details)

    def measure(self, trained: Trained, fit: Fit, work: Work, scores: np.ndarray) -> Trained:
        if work.outliers is None:
            return trained
        from marginlab.methods.nets._outliers import outlier_metrics

        assert trained.classifier
        found = outlier_metrics(scores, trained.classifier.scores(work.outliers), fit.settings["loss"])
        return replace(trained, metrics=trained.metrics | found)

    def load(self, path: Path, settings: Settings | None = None) -> Classifier:
        from marginlab.methods.nets._fitted import FittedNet
        from marginlab.nn import load_network

        network = load_network(path, trust=settings["network"]) if settings else load_network(path)
        return FittedNet(network, self.parts.loss)

    def departures(self, settings: Settings, source: str) -> list[str]:
        if settings.get("candidates"):
            return ["tuned settings"]
        fixed = {key: value for key, value in NEUTRAL.items() if key not in _FREE_IN_THE_PAPER}
        fixed |= {"dropout": 0.5 if settings["dropout"] else 0, "balanced": False}
        return changed_from(fixed | _PAPER.get(source, {}), settings)

    def _one_net(self, settings: Settings) -> Settings:
        parts, alpha, beta = self.parts, 0.0, 0.0
        if parts.margin:
            alpha = next(value for value in (parts.alpha, settings["alpha"]) if value is not None)
            beta = next(value for value in (parts.beta, settings["beta"], alpha) if value is not None)
        used = settings | {
            "loss": parts.loss,
            "augment": parts.augment,
            "alpha": alpha,
            "beta": beta,
            "dropout": settings["dropout"] if parts.dropout else 0.0,
            "elastic": settings["elastic"] if parts.augment else 0.0,
            "label_smoothing": settings["label_smoothing"] if parts.loss == "ce" else 0.0,
        }
        if used["schedule"] == "cosine":
            del used["decay_every"], used["decay_factor"]
        return used
