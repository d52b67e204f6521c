"""A trained net: prediction, and its file."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from marginlab._errors import InputError
from marginlab._seeding import seeded

from . import _archive
from ._attributes import differing
from ._device import arithmetic, resolve
from ._inputs import check_inputs, resize, seen_shape, to_float, to_tensor
from ._networks import ForeignNetwork, Network, build, saved_arguments

_KIND, _VERSION = "marginlab network", 2  # version 1 has no image_size
_BATCH = {"cpu": 128, "cuda": 2048}  # on a CPU, small enough for the cache
_SIDE = 64  # images that are scaled up beyond this come in smaller batches
_PROBE_ROWS, _MOST_NAMED = 8, 3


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

    @property
    def n_parameters(self) -> int:
        return sum(each.numel() for each in self._network.parameters())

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
        if not self._network.has_head:
            raise InputError(f"{self._description['network']} has no features, as it has no last nn.Linear")
        return torch.cat([features for _, features in self._outputs(X)]).cpu().numpy()

    def differentiate(
        self, inputs: np.ndarray, *, features: bool = False
    ) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """The scores, or the features, of one batch of floats whose pixels run from 0 to 1.

        The second result takes a weight for each output, and gives the gradient of their sum in the inputs.
        """
        device = self._device
        x = to_tensor(inputs.astype(np.float32, copy=False), device).requires_grad_()
        mean, std = to_tensor(self._moments, device)
        seen = resize((x - mean) / std, self._description.get("image_size"))
        with arithmetic(device), seeded(0) if self._network.foreign else nullcontext():
            outputs = self._network.eval().plain_forward(seen)[int(features)]

        def gradient(weights: np.ndarray) -> np.ndarray:
            with arithmetic(device):
                (slope,) = torch.autograd.grad(outputs, x, to_tensor(weights, device), allow_unused=True)
            if slope is None:
                raise InputError(f"{self._description['network']} has no gradient in its inputs to attack")
            return slope.cpu().numpy()

        return outputs.detach().cpu().numpy(), gradient

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an npz file for `load_network`. A failed write leaves an existing file as it was.

        Raises:
            ValueError: The network is your own, and the file would not give its scores.
        """
        arrays = {}
        for name, value in self._network.state_dict().items():
            if not isinstance(value, Tensor) or value.dtype == torch.bfloat16:
                raise InputError(f"{self._description['network']} cannot be saved: no file holds its {name}")
            arrays[f"weights.{name}"] = value.cpu().numpy()
        if isinstance(self._network, ForeignNetwork):
            self._require_same(_rebuilt(self._description, arrays, self._moments, self._device))
        _archive.write(Path(path), _KIND, _VERSION, self._description, {"moments": self._moments, **arrays})

    def __repr__(self) -> str:
        name = self._description["network"]
        return f"<TrainedNetwork {name}: input_shape={self.input_shape}, n_classes={self.n_classes}>"

    @property
    def _device(self) -> torch.device:
        return next(self._network.parameters()).device

    def _require_same(self, loaded: "TrainedNetwork") -> None:
        """A file holds only a module's `state_dict`, and a user's may depend on more."""
        random, shape = np.random.default_rng(0), (_PROBE_ROWS, *self.input_shape)
        mean, std = self._moments
        X = random.integers(256, size=shape, dtype=np.uint8) if shape[2:] else random.normal(mean, std, shape)
        ours, theirs = self.scores(X), loaded.scores(X)
        if np.allclose(ours, theirs, rtol=1e-4, atol=1e-4 * np.abs(ours).max(), equal_nan=True):
            return
        names = list(differing(self._network.model, loaded._network.model))
        cause = f"its {', '.join(names[:_MOST_NAMED])}" if names else "some of its state"
        raise InputError(
            f"{self._description['network']} cannot be saved: it would give other scores, since {cause} "
            "would be lost. Keep each tensor as a parameter, or as a buffer with register_buffer."
        )

    def _outputs(self, X: ArrayLike) -> Iterator[tuple[Tensor, Tensor]]:
        """Scores and features, a batch at a time."""
        X = check_inputs("X", X)
        if X.shape[1:] != self.input_shape:
            raise InputError(f"this net takes inputs of shape {self.input_shape}, not {X.shape[1:]}")
        device = self._device
        mean, std = to_tensor(self._moments, device)
        self._network.eval()
        if len(X) == 0:
            scores, features = next(self._outputs(np.zeros((1, *self.input_shape), X.dtype)))
            yield scores[:0], features[:0]
        size = self._description.get("image_size")
        step = max(1, _BATCH[device.type] * _SIDE**2 // max(size or 0, _SIDE) ** 2)
        for start in range(0, len(X), step):
            x = to_float(to_tensor(X[start : start + step], device))
            # A user's network may draw random numbers even here.
            with (
                torch.no_grad(),
                arithmetic(device),
                seeded(start) if self._network.foreign else nullcontext(),
            ):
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
        description["image_size"] = header.get("image_size")
        if ":" in (name := description["network"]) and name != trust:
            raise InputError(f"{path} needs the code {name!r}; if you trust it, pass trust={name!r}")
        return _rebuilt(description, arrays, arrays.pop("moments"), target)
    except (KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"{path} does not fit the network that it names: {error}") from error


def _rebuilt(
    description: Mapping[str, Any],
    arrays: Mapping[str, np.ndarray],
    moments: np.ndarray,
    device: torch.device,
) -> TrainedNetwork:
    name, shape = description["network"], seen_shape(description["input_shape"], description["image_size"])
    with seeded(0):
        network = build(
            name, saved_arguments(name, description["network_args"]), shape, description["n_classes"]
        )
    network.load_state_dict({key.removeprefix("weights."): torch.from_numpy(a) for key, a in arrays.items()})
    return TrainedNetwork(network.place(device), description, moments)
