"""Every net: a loss, with any of augmentation, the margin term and dropout."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from importlib import metadata
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from marginlab._errors import InputError
from marginlab._files import json_digest
from marginlab._user_code import is_import_path
from marginlab.datasets.catalogue import Shape
from marginlab.methods.abilities import Attackable, LearnsFeatures, RunsOwnCode, Stacks
from marginlab.methods.base import Cost, Method, Resolved
from marginlab.methods.nets._cost import net_cost
from marginlab.methods.nets.names import ANY_LOSS, EXAMPLE_NAMES, parse_net_name, spell_net_name
from marginlab.methods.nets.settings import ARGUMENTS, OWN_CODE, NetSettings, score_kind
from marginlab.methods.registry import register
from marginlab.methods.work import Fit, Predictor, Settings, Trained, Tuning, Work
from marginlab.nn.catalogue import LOSSES, default_network, network_facts

_MOST_CANDIDATES = 1_000
# The settings that may differ between the nets of one stack.
_PER_NET = (
    *("loss", "loss_args", "logits", "penalty", "penalty_args", "alpha", "beta"),
    *("dropout", "augment", "label_smoothing", "logit_penalty", "save_weights", "sets_dropout"),
)
# Only seeds of one block share a stack, so that more repeats leave the full blocks alone.
_SEEDS_IN_A_BLOCK = 5


@register
class Net(Method, Stacks, LearnsFeatures, RunsOwnCode, Attackable):
    version = 1
    section = "nets"
    presets = NetSettings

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

    def refusal(self, key: str) -> str | None:
        if key in ("loss", "loss_args", "logits") and self.parts.loss != ANY_LOSS:
            other = self.name.replace(self.parts.loss, ANY_LOSS, 1)
            return f"'{self.name}' has its loss in its name. For another loss, use the method '{other}'."
        return None

    def resolve(self, given: Settings, swept_alpha: float | None = None) -> Resolved:
        """A setting that is tuned is None, and `candidates` lists its values."""
        settings = NetSettings.of(given).values()
        stack, folds, tune = settings.pop("stack"), settings.pop("folds"), settings.pop("tune")
        # Ours would ruin an optimiser that adds it to the gradient. Only training finds out if it is AdamW.
        if is_import_path(settings["optimizer"]) and "weight_decay" not in given:
            settings["weight_decay"] = None
        if swept_alpha:
            tune = tune.model_copy(update={"alpha": [swept_alpha]})
        if (count := tune.count()) > _MOST_CANDIDATES:
            raise InputError(
                f"tune has {count:,} combinations for '{self.name}'; the limit is {_MOST_CANDIDATES:,}."
            )
        grid, candidates = tune.grid(), []
        for values in product(*grid.values()):
            choice = dict(zip(grid, values, strict=True))
            choice |= {key: settings[key] | choice[key] for key in ARGUMENTS if key in choice}
            # Candidates for a key that this method does not read come out the same.
            if (candidate := self._one_net(settings | choice)) not in candidates:
                candidates.append(candidate)
        first = candidates[0]
        tuned = [key for key in first if any(candidate[key] != first[key] for candidate in candidates)]
        used = first | dict.fromkeys(tuned)
        if tuned:
            used |= {"candidates": [{key: each[key] for key in tuned} for each in candidates], "folds": folds}
        # `net` with a built-in loss is that loss's method, and shares its runs.
        parts = replace(self.parts, loss=used["loss"]) if used["loss"] in LOSSES else self.parts
        spelt = spell_net_name(parts, used["alpha"], used["beta"])
        title = self._title(used | {"alpha": None} if swept_alpha and parts.alpha is None else used)
        if tuned:
            title += " (tuned)"
        return Resolved(spelt, title, used, stack, wants_gpu=True)

    def own_code(self, settings: Settings) -> list[str]:
        return [settings[key] for key in OWN_CODE if is_import_path(settings.get(key))]

    def for_inputs(self, settings: Settings, *, images: bool) -> Settings:
        network = default_network(images=images) if settings["network"] == "auto" else settings["network"]
        if not images and network_facts(network).needs_images:
            raise InputError(f"{network} needs images. For a table, set network: mlp.")
        if not images and settings["augment"]:
            raise InputError(f"'{self.name}' augments images, and this data set is a table. Leave out +aug.")
        if not images and settings["image_size"]:
            raise InputError("image_size scales images, and this data set is a table.")
        return settings | {"network": network}

    def search_space(self, settings: Settings) -> dict[str, list[Any] | str]:
        space: dict[str, list[Any]] = {}
        for key, value in (
            pair for candidate in settings.get("candidates", ()) for pair in candidate.items()
        ):
            if value not in space.setdefault(key, []):
                space[key].append(value)
        return dict(space)

    def shown_settings(self, settings: Settings) -> Settings:
        is_read = {"momentum": settings["optimizer"] == "sgd", "augmentation": settings["augment"]}
        return {key: value for key, value in settings.items() if is_read.get(key, True)}

    def may_give_probabilities(self, settings: Settings) -> bool:
        return score_kind(settings) == "logits"

    def task_key(self, settings: Settings, seed: int) -> Hashable:
        """A user's function has tasks of its own, so that editing it leaves the other nets' tasks alone."""
        shared = {key: value for key, value in settings.items() if key not in _PER_NET}
        return seed // _SEEDS_IN_A_BLOCK, json_digest([shared, self.own_code(settings)])

    def cost(self, settings: Settings, rows: int, shape: Shape) -> Cost:
        return net_cost(settings | settings.get("candidates", [{}])[-1], rows, shape, self.own_code(settings))

    def is_worth_saving(self, classifier: Predictor, most_bytes: int, *, has_tests: bool) -> bool:
        network: Any = getattr(classifier, "network", None)
        return 4 * network.n_parameters < most_bytes

    def describe(self, settings: Settings, chosen: Settings) -> str:
        others = [f"{key} = {value}" for key, value in chosen.items() if key not in ("alpha", "beta")]
        return " with ".join(filter(None, (self._title(settings | chosen), ", ".join(others))))

    def code_to_load(self, settings: Settings) -> dict[str, str]:
        """A loss or a penalty has no part in predicting."""
        return {"network": settings["network"]} if is_import_path(settings["network"]) else {}

    def import_libraries(self) -> None:
        import torch  # noqa: F401

    def try_out(self, fits: Sequence[Fit], work: Work, *, saving: bool = False) -> None:
        from marginlab.methods.nets._stacks import check_nets

        check_nets(fits, work, saving=saving)

    def tune(self, fits: Sequence[Fit], work: Work) -> list[Tuning]:
        from marginlab.methods.nets._candidates import tune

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
            classifier = (
                None if result.diverged else FittedNet(result.model, score_kind(nets[index].settings))
            )
            libraries = (
                {"timm": metadata.version("timm")} if fits[index].settings["network"] == "timm" else {}
            )
            yield Trained(
                classifier, seconds, metrics, result.curves, result.details, libraries, result.validation_rows
            )

    def measure(self, trained: Trained, fit: Fit, work: Work, scores: np.ndarray) -> Trained:
        if work.outliers is None:
            return trained
        from marginlab.methods.nets._outliers import outlier_metrics

        assert trained.classifier
        found = outlier_metrics(scores, trained.classifier.scores(work.outliers), fit.settings["loss"])
        return replace(trained, metrics=trained.metrics | found)

    def load(self, path: Path, settings: Settings | None = None) -> Predictor:
        from marginlab.methods.nets._fitted import FittedNet
        from marginlab.nn import load_network

        network = load_network(path, trust=settings["network"]) if settings else load_network(path)
        return FittedNet(network, score_kind({"loss": self.parts.loss} | (settings or {})))

    def _title(self, used: Settings) -> str:
        """A user's loss, penalty, transform, step and optimiser appear under their functions' names, as in
        `hinge+do+spread`.
        """
        loss, penalty = (name and name.rpartition(":")[2] for name in (used["loss"], used["penalty"]))
        spelt = spell_net_name(replace(self.parts, loss=loss), used["alpha"], used["beta"])
        others = (
            used[key].rpartition(":")[2]
            for key in ("batch", "step", "optimizer")
            if is_import_path(used.get(key))
        )
        return "+".join([spelt, *filter(None, [penalty]), *others])

    def _one_net(self, settings: Settings) -> Settings:
        parts, alpha, beta = self.parts, 0.0, 0.0
        if parts.margin:
            alpha = next(value for value in (parts.alpha, settings["alpha"]) if value is not None)
            beta = next(value for value in (parts.beta, settings["beta"], alpha) if value is not None)
        loss = settings["loss"] if parts.loss == ANY_LOSS else parts.loss
        used = settings | {"loss": loss, "augment": parts.augment, "alpha": alpha, "beta": beta}
        is_read = {
            "dropout": parts.dropout,
            "augmentation": parts.augment,
            "elastic": parts.augment and settings["augmentation"] == "affine",
            "label_smoothing": loss == "ce",
            "loss_args": loss not in LOSSES,
            "logits": loss not in LOSSES,
            "penalty_args": settings["penalty"] is not None,
            "momentum": settings["optimizer"] == "sgd",
            **{
                f"{key}_args": is_import_path(settings[key])
                for key in ("batch", "step", "optimizer", "schedule")
            },
        }
        if used["patience"] and not used["validation_share"]:
            raise InputError(
                "nets.patience needs a validation_share, such as 0.1, on which to judge when to stop."
            )
        if parts.dropout and is_import_path(used["network"]):
            used["sets_dropout"] = True
        used |= {key: NetSettings.NEUTRAL[key] for key, read in is_read.items() if not read}
        if used["schedule"] != "steps":
            del used["decay_every"], used["decay_factor"]
        return used
