"""A user's own loss or penalty, called for one net of a stack."""

import ast
import inspect
from collections.abc import Mapping
from numbers import Real
from typing import Any

import torch
from torch import Tensor

from marginlab._errors import InputError
from marginlab._user_code import blaming, defined_at, import_callable

from ._penalties import Batch
from ._random import Stream, generator

_PARAMETERS = {"loss": ("scores", "targets"), "penalty": ("scores", "targets", "features", "weight")}


class OwnTerm:
    """Calls the function at `path` on the batches of net `index`. `role` is "loss" or "penalty"."""

    def __init__(self, role: str, path: str, args: Mapping[str, Any], index: int, seed: int) -> None:
        self.index, self._role, self._args, self._seed = index, role, args, seed
        self._function = import_callable(path, role)
        self._name = f"the {role} {path}"
        self.description = self._name + defined_at(self._function)
        self._failure = f"{self._name} failed"
        if inspect.isfunction(self._function):
            try:
                inspect.signature(self._function).bind(*_PARAMETERS[role], **args)
            except TypeError as error:
                wanted = ", ".join(_PARAMETERS[role])
                raise InputError(f"{self.description} must take ({wanted}, **{role}_args): {error}") from None
        self._gradient_seen = False
        self.start_epoch(0)

    def start_epoch(self, epoch: int) -> None:
        # A net's loss and penalty draw different numbers.
        streams = generator(self._seed, Stream.OWN_CODE, epoch).spawn(len(_PARAMETERS))
        self._stream = streams[list(_PARAMETERS).index(self._role)]

    def __call__(self, batch: Batch) -> Tensor:
        # Plain copies, so that the function may reshape or overwrite them without harm to the other terms.
        scores, *others = (
            tensor[self.index].clone(memory_format=torch.contiguous_format)
            for tensor in (batch.scores, *(batch[2:] if self._role == "penalty" else ()))
        )
        # Its random numbers then depend neither on the other nets nor on where training was resumed.
        seed = int(self._stream.integers(2**62))
        torch.default_generator.manual_seed(seed)
        if scores.is_cuda:
            torch.cuda.manual_seed(seed)
        with blaming(self._failure, self._function):
            value = self._function(scores, batch.one_hot[self.index].argmax(1), *others, **self._args)
        return self._checked(value, batch)

    def code(self) -> str:
        """Its module's syntax, to tell a checkpoint of an earlier edit. In a notebook, its own."""
        for owner in (inspect.getmodule(self._function), self._function):
            try:
                return ast.dump(ast.parse(inspect.getsource(owner)))  # type: ignore[arg-type]
            except (OSError, TypeError, SyntaxError):
                continue
        return ""

    def _checked(self, value: Any, batch: Batch) -> Tensor:
        if isinstance(value, Tensor) and value.numel() != 1:
            raise InputError(
                f"{self.description} must return one number for the batch, not a tensor of shape "
                f"{tuple(value.shape)}. Take its .mean()."
            )
        if not isinstance(value, Tensor | Real):
            raise InputError(f"{self.description} must return a scalar tensor, not {type(value).__name__}.")
        if isinstance(value, Tensor) and self._has_gradient(value, batch):
            return value.reshape(()).to(batch.scores)
        # A batch may hold nothing to penalise. Any other constant would silently train nothing.
        if value != 0:
            raise InputError(
                f"{self.description} returns a value without a gradient. Compute it from its arguments with "
                "torch's differentiable operations, and without .item(), .detach(), argmax or NumPy."
            )
        return 0 * batch.scores[self.index].sum()

    def _has_gradient(self, value: Tensor, batch: Batch) -> bool:
        if value.requires_grad and not self._gradient_seen:
            # Once, alone, so that a fault in its backward pass is known to be its own.
            inputs = [tensor for tensor in batch if tensor.requires_grad]
            with blaming(f"the gradient of {self._name} failed", self._function):
                gradients = torch.autograd.grad(value, inputs, retain_graph=True, allow_unused=True)
            self._gradient_seen = any(gradient is not None for gradient in gradients)
        return value.requires_grad and self._gradient_seen
