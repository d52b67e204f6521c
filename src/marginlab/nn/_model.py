"""A trained net: prediction, and its file."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from marginlab._errors import InputError

from . import _archive
from ._device import arithmetic, resolve
from ._inputs import check_inputs, resize, seen_shape, to_float, to_tensor
from ._networks import Network, build

_KIND, _VERSION = "marginlab network", 2  # version 1 has no image_size
_BATCH = {"cpu": 128, "cuda": 2048}  # on a CPU, small enough for the cache
_SIDE = 64  # images that are scaled up beyond this come in smaller batches


class TrainedNetwork:
    """A net with its normalisation. `train_stack` and `load_network` make these.

    Its methods take inputs as `train_stack` does: uint8 images or raw rows.
    """

    def __init__(self, network: Network, description: Mapping[str, Any], moments: np.ndarray) -> None:
        self._network, self._description, self._moments = network, dict(description), moments

    @property
    def input_shape(self) -> tuple[int, ...]:
        """(C, H, W) or (d,)."""
        return tuple(self._description["input_shape"])

    @property
    def n_classes(self) -> int:
        return self._description["n_classes"]

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The index of the best-scoring class, for each input."""
        scores = self.scores(X)
        if not np.isfinite(scores).all():
            raise InputError("the scores are not finite: this net diverged, or the inputs are far too large")
        return scores.argmax(axis=1)

    def scores(self, X: ArrayLike) -> np.ndarray:
        """(n, classes) outputs of the last layer. Under "mh", a row of negatives means "no class"."""
        return torch.cat([scores for scores, _ in self._outputs(X)]).cpu().numpy()

    def features(self, X: ArrayLike) -> np.ndarray:
        """The features z that the last layer sees, one row for each input."""
        return torch.cat([features for _, features in self._outputs(X)]).cpu().numpy()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an npz file for `load_network`. A failed write leaves an existing file as it was."""
        arrays = {
            f"weights.{name}": value.cpu().numpy() for name, value in self._network.state_dict().items()
        }
        _archive.write(Path(path), _KIND, _VERSION, self._description, {"moments": self._moments, **arrays})

    def __repr__(self) -> str:
        name = self._description["network"]
        return f"<TrainedNetwork {name}: input_shape={self.input_shape}, n_classes={self.n_classes}>"

    def _outputs(self, X: ArrayLike) -> Iterator[tuple[Tensor, Tensor]]:
        """Scores and features, a batch at a time."""
        X = check_inputs("X", X)
        if X.shape[1:] != self.input_shape:
            raise InputError(f"this net takes inputs of shape {self.input_shape}, not {X.shape[1:]}")
        device = next(self._network.parameters()).device
        mean, std = to_tensor(self._moments, device)
        self._network.eval()
        if len(X) == 0:
            scores, features = next(self._outputs(np.zeros((1, *self.input_shape), X.dtype)))
            yield scores[:0], features[:0]
        size = self._description.get("image_size")
        step = max(1, _BATCH[device.type] * _SIDE**2 // max(size or 0, _SIDE) ** 2)
        for start in range(0, len(X), step):
            x = to_float(to_tensor(X[start : start + step], device))
            with torch.no_grad(), arithmetic(device):
                outputs = self._network(resize((x - mean).div_(std), size))
            yield outputs


def load_network(
    path: str | os.PathLike[str], *, device: str | torch.device = "cpu", trust: str | None = None
) -> TrainedNetwork:
    """Read a file that `TrainedNetwork.save` wrote.

    Args:
        path: The file.
        device: Where the net predicts.
        trust: For a net of your own, its "package.module:factory". Building it runs that code, so the
            file's word alone is not enough.
    """
    header, arrays = _archive.read(Path(path), _KIND, _VERSION)
    target = resolve(device)
    try:
        description = {key: header[key] for key in ("network", "network_args", "input_shape", "n_classes")}
        name, args, shape, classes = description.values()
        size = description["image_size"] = header.get("image_size")
        if ":" in name and name != trust:
            raise InputError(f"{path} needs the code {name!r}; if you trust it, pass trust={name!r}")
        with torch.random.fork_rng(devices=[]):
            network = build(name, args, seen_shape(shape, size), classes)
        moments = arrays.pop("moments")
        network.load_state_dict(
            {key.removeprefix("weights."): torch.from_numpy(a) for key, a in arrays.items()}
        )
    except (KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"{path} does not fit the network that it names: {error}") from error
    return TrainedNetwork(network.place(target), description, moments)
