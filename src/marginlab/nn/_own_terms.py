"""A user's own loss, penalty, transform of the batch or step, called for one net of a stack."""

import ast
import inspect
from collections.abc import Mapping
from numbers import Real
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from marginlab._errors import InputError
from marginlab._seeding import seed_generators
from marginlab._user_code import blaming, defined_at, fresh_callable

from ._attributes import moved
from ._penalties import Batch
from ._random import Stream, generator, torch_seed

_PARAMETERS = {
    "loss": ("scores", "targets"),
    "penalty": ("scores", "targets", "features", "weight"),
    "batch": ("inputs", "targets", "n_classes"),
    "step": ("model", "inputs", "targets", "loss"),
}


class OwnCode:
    """One net's own copy of what `path` names. A class is built from `args`, and a function is given them.

    A class also gets those of `facts` that it asks for by name.
    """

    def __init__(
        self,
        role: str,
        path: str,
        args: Mapping[str, Any],
        seed: int,
        facts: Mapping[str, int],
        device: torch.device,
    ) -> None:
        self.role, self._args, self._seed = role, args, seed
        self.name, self._failure = f"the {role} {path}", f"the {role} {path} failed"
        if role == "penalty" and not facts.get("n_features", 1):
            self._failure += ", and got None for features and weight since the network has no last nn.Linear"
        self.start_epoch(0)
        first = torch_seed(seed, Stream.OWN_WEIGHTS, list(_PARAMETERS).index(role))
        seed_generators(first)
        found: Any = fresh_callable(path, role)
        self.function: Any = found
        self.description = self.name + defined_at(found)
        if inspect.isclass(found):
            wanted = {
                key: value for key, value in facts.items() if key in inspect.signature(found).parameters
            }
            with blaming(f"cannot make {self.name}", found.__init__):
                self.function, self._args = found(**wanted | dict(args)), {}
        elif inspect.isfunction(found):
            try:
                inspect.signature(found).bind(*_PARAMETERS[role], **args)
            except TypeError as error:
                raise InputError(
                    f"{self.description} must take ({', '.join(_PARAMETERS[role])}, **{role}_args): {error}"
                ) from None
        if device.type != "cpu":
            self._move_to(device)
        self.parameters = self._find_parameters()
        if any(map(nn.parameter.is_lazy, self.parameters)):
            raise self._made_late()

    def _move_to(self, device: torch.device) -> None:
        """Its attributes, and the tensors of its module that it or its methods name."""
        moved(self.function, device, seen := dict[int, tuple[Any, Any]]())
        methods = [self.function, *vars(type(self.function)).values()]
        for function in map(inspect.unwrap, filter(inspect.isfunction, methods)):
            names = function.__globals__.keys() & function.__code__.co_names
            function.__globals__.update(
                {key: moved(function.__globals__[key], device, seen) for key in names}
            )
            function.__defaults__ = moved(function.__defaults__, device, seen)

    def _find_parameters(self) -> list[Tensor]:
        function = self.function
        parts: list[Any]
        if inspect.isfunction(function):
            # Not a module's networks, which may be teachers.
            names = function.__code__.co_names
            parts = [each for each in map(function.__globals__.get, names) if isinstance(each, nn.Parameter)]
        else:
            parts = (
                [function]
                if isinstance(function, nn.Module)
                else list(getattr(function, "__dict__", {}).values())
            )
        found = (part.parameters() if isinstance(part, nn.Module) else [part] for part in parts)
        return [
            each for group in found for each in group if isinstance(each, nn.Parameter) and each.requires_grad
        ]

    def _made_late(self) -> InputError:
        return InputError(
            f"{self.description} makes parameters while it trains, so no optimiser would know them. Make "
            "them in __init__, which may ask for n_classes and n_features."
        )

    def require_same_parameters(self) -> None:
        if len(self._find_parameters()) > len(self.parameters):
            raise self._made_late()

    def check_gradient(self, value: Tensor, trained: list[Tensor]) -> None:
        """Once, alone, so that a fault in a step's backward pass is known to be its own."""
        known = {id(each) for each in (*trained, *self.parameters)}
        late = [each for each in self._find_parameters() if id(each) not in known]
        with blaming(f"the gradient of {self.name} failed", self.function):
            gradients = torch.autograd.grad(value, [*trained, *late], retain_graph=True, allow_unused=True)
        if all(each is None for each in gradients[: len(trained)]):
            raise InputError(f"{self.description} returns a value that does not depend on the model.")
        if any(each is not None for each in gradients[len(trained) :]):
            raise self._made_late()

    def call(self, *arguments: Any) -> Any:
        # Its random numbers then depend neither on the other nets nor on where training was resumed.
        seed_generators(int(self._stream.integers(2**62)))
        with blaming(self._failure, self.function):
            return self.function(*arguments, **self._args)

    def start_epoch(self, epoch: int) -> None:
        # A net's loss and penalty draw different numbers.
        streams = generator(self._seed, Stream.OWN_CODE, epoch).spawn(len(_PARAMETERS))
        self._stream = streams[list(_PARAMETERS).index(self.role)]

    def code(self) -> str:
        """Its module's syntax, to tell a checkpoint of an earlier edit. In a notebook, its own."""
        for owner in (inspect.getmodule(self.function), self.function):
            try:
                return ast.dump(ast.parse(inspect.getsource(owner)))  # type: ignore[arg-type]
            except (OSError, TypeError, SyntaxError):
                continue
        return ""


class OwnTerm:
    """A loss or a penalty, on the batches of net `index`."""

    def __init__(self, own: OwnCode, role: str, index: int) -> None:
        self.own, self._role, self.index, self.description = own, role, index, own.description
        self._gradient_seen = False

    def __call__(self, batch: Batch, is_soft: bool) -> Tensor:
        # Plain copies, so that the function may reshape or overwrite them without harm to the other terms.
        scores, targets, *others = (
            tensor[self.index].clone(memory_format=torch.contiguous_format)
            for tensor in batch[: len(_PARAMETERS[self._role])]
        )
        given = others if batch.features.shape[2] else [None] * len(others)
        return self._checked(self.own.call(scores, targets if is_soft else targets.argmax(1), *given), batch)

    def _checked(self, value: Any, batch: Batch) -> Tensor:
        if isinstance(value, Tensor) and value.numel() != 1:
            raise InputError(
                f"{self.description} must return one number for the batch, not a tensor of shape "
                f"{tuple(value.shape)}. Take its .mean()."
            )
        if not isinstance(value, Tensor | Real):
            raise InputError(f"{self.description} must return a scalar tensor, not {type(value).__name__}.")
        # A step may ask for the loss without any gradient.
        if isinstance(value, Tensor) and (not batch.scores.requires_grad or self._has_gradient(value, batch)):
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
            self.own.require_same_parameters()
            # Once, alone, so that a fault in its backward pass is known to be its own.
            inputs = [tensor for tensor in (*batch, *self.own.parameters) if tensor.requires_grad]
            with blaming(f"the gradient of {self.own.name} failed", self.own.function):
                gradients = torch.autograd.grad(value, inputs, retain_graph=True, allow_unused=True)
            self._gradient_seen = any(gradient is not None for gradient in gradients)
        return value.requires_grad and self._gradient_seen


def transformed(own: OwnCode, x: Tensor, one_hot: Tensor) -> tuple[Tensor, Tensor, bool]:
    """A stack of one after the user's transform, and whether its targets are now rows of probabilities."""
    classes = one_hot.shape[2]
    found = own.call(x[0].clone(memory_format=torch.contiguous_format), one_hot[0].argmax(1), classes)
    if not (
        isinstance(found, tuple | list)
        and len(found) == 2
        and all(isinstance(each, Tensor) for each in found)
    ):
        raise InputError(f"{own.description} must return two tensors: the inputs and the targets.")
    inputs, targets = found
    is_soft = targets.is_floating_point()
    if inputs.shape != x.shape[1:] or targets.shape != one_hot.shape[1 : 2 + is_soft]:
        raise InputError(
            f"{own.description} must return inputs of the shape that it got, and a class or a row of "
            f"{classes} probabilities for each, not {tuple(inputs.shape)} and {tuple(targets.shape)}."
        )
    rows = targets if is_soft else F.one_hot(targets.long(), classes)
    return inputs.to(x)[None], rows.to(one_hot)[None], is_soft
