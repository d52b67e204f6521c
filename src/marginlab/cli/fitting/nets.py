"""Margin-bound nets, as `fit` trains them: LeNet for images, and a perceptron for rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from marginlab._errors import InputError
from marginlab.cli.fitting.learner import Options
from marginlab.cli.fitting.terminal import Terminal
from marginlab.nn import Member, Recipe, Result, TrainedNetwork, load_network, train_stack
from marginlab.readers.dataset import Part
from marginlab.readers.holdout import stratified_split
from marginlab.readers.limits import TABLE_CELLS
from marginlab.methods.nets.names import net_method_name, parse_net_method

# The paper's value for LeNet comes first, and wins a tie.
_ALPHAS = (1e-3, 1e-4, 1e-5)
_DROPOUT = 0.5
_VALIDATION_SHARE = 0.2
_FEWEST_EPOCHS, _MOST_EPOCHS, _ROWS_TO_SEE = 10, 200, 100_000
_SHARE_AT_FULL_RATE = 0.75
_DENSE_VALUES_AT_ONCE = 2**24


@dataclass(frozen=True)
class Net:
    network: TrainedNetwork

    @classmethod
    def load(cls, path: Path) -> "Net":
        return cls(load_network(path))

    @property
    def shape(self) -> tuple[int, int]:
        return math.prod(self.network.input_shape), self.network.n_classes

    def scores(self, X: Any) -> np.ndarray:
        step = 1 + _DENSE_VALUES_AT_ONCE // self.shape[0]
        return np.concatenate(
            [self.network.scores(_dense(X[at : at + step])) for at in range(0, X.shape[0], step)]
        )

    def save(self, path: Path) -> None:
        self.network.save(path)


class NetLearner:
    def __init__(self, method: str, options: Options, terminal: Terminal) -> None:
        parsed = parse_net_method(method)
        assert parsed is not None
        if options.alpha is not None and (parsed.alpha is not None or not parsed.margin):
            raise InputError(f"--alpha sets the strength of a bare +lm, which {method} does not have.")
        self._method, self._options, self._terminal = parsed, options, terminal

    def tune(self, part: Part) -> float:
        for given in (self._method.alpha if self._method.margin else 0.0, self._options.alpha):
            if given is not None:
                return given
        kept, held = stratified_split(part.y, _VALIDATION_SHARE, self._options.seed)
        if not len(held):
            return _ALPHAS[0]
        results = self._train(part.take(kept), part.take(held), _ALPHAS, "Choosing alpha")
        return _ALPHAS[int(np.argmax([result.metrics["accuracy"] or 0 for result in results]))]

    def train(self, part: Part, alpha: float, task: str) -> Net:
        # train_stack wants test rows. Their score is not used.
        (result,) = self._train(part, part.take(np.arange(1)), [alpha], task)
        if result.diverged:
            raise InputError("the net diverged. Try a smaller --alpha, or another --method.")
        return Net(result.model)

    def describe(self, alpha: float) -> str:
        return net_method_name(self._method, alpha, self._beta(alpha))

    def _beta(self, alpha: float) -> float:
        return alpha if self._method.beta is None else self._method.beta

    def _train(self, train: Part, test: Part, alphas: Sequence[float], task: str) -> list[Result]:
        method, options, images = self._method, self._options, train.X.ndim == 4
        if method.augment and not images:
            raise InputError("+aug rotates and shifts images, and this data holds none. Leave it out.")
        epochs = options.epochs or min(max(_ROWS_TO_SEE // len(train.y), _FEWEST_EPOCHS), _MOST_EPOCHS)
        recipe = Recipe(
            "lenet" if images else "mlp", epochs=epochs, decay_every=math.ceil(_SHARE_AT_FULL_RATE * epochs)
        )
        dropout = _DROPOUT if method.dropout else 0.0
        members = [
            Member(options.seed, method.loss, alpha, self._beta(alpha), dropout, method.augment)
            for alpha in alphas
        ]
        arrays = _dense(train.X), train.y, _dense(test.X), test.y
        with self._terminal.progress(task, epochs) as advance:
            return train_stack(recipe, members, *arrays, device=options.device, on_epoch=lambda _: advance())


def _dense(X: Any) -> np.ndarray:
    if isinstance(X, np.ndarray):
        return X
    if math.prod(X.shape) > TABLE_CELLS:
        raise InputError(
            f"a net needs dense rows, and {X.shape[0]:,} of {X.shape[1]:,} features are above the limit of "
            f"{TABLE_CELLS:,} cells. Use linear-svm or gamm, which keep them sparse."
        )
    return X.toarray()
