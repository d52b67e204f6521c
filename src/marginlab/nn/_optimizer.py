"""Fused optimisers whose whole state is tensors that exist from the start.

torch.optim's classes would import the compiler, which takes longer than a short run, and would make their
state lazily, which complicates both checkpoints and CUDA graphs.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adamw import adamw
from torch.optim.sgd import sgd

from ._settings import Recipe

Parameters = Sequence[tuple[Tensor, float]]  # each with its factor on the learning rate


class Optimizer:
    """A parameter's factor multiplies its learning rate and divides its weight decay."""

    def __init__(self, parameters: Parameters, weight_decay: float) -> None:
        self.parameters = [parameter for parameter, _ in parameters]
        self._scales = [scale for _, scale in parameters]
        self._weight_decay = weight_decay
        # The fused kernels walk raw memory, so they get every tensor with its axes in storage order.
        self._axes = [_storage_order(parameter) for parameter in self.parameters]
        self._values = [p.detach().permute(axes) for p, axes in zip(self.parameters, self._axes, strict=True)]
        # A CUDA graph would freeze a Python number, so the rates are tensors.
        self._rates = {scale: torch.zeros((), device=self.parameters[0].device) for scale in self._scales}
        self._state: dict[str, list[Tensor]] = {}

    def set_rate(self, learning_rate: float) -> None:
        for scale, rate in self._rates.items():
            rate.fill_(learning_rate * scale)

    def state(self) -> dict[str, Tensor]:
        """What a checkpoint holds, sharing its memory: in storage order, or in a parameter's `saved_axes`."""
        state = {}
        for kind, tensors in self._state.items():
            for index, (tensor, axes) in enumerate(zip(tensors, self._axes, strict=True)):
                saved = getattr(self.parameters[index], "saved_axes", axes) if tensor.ndim else ()
                state[f"{kind}{index}"] = tensor.permute([axes.index(axis) for axis in saved])
        return state

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor | None]) -> None:
        for scale, rate in self._rates.items():
            used = {
                index: gradient.permute(self._axes[index]).contiguous()
                for index, gradient in enumerate(gradients)
                if self._scales[index] == scale and gradient is not None
            }
            values, *state = (
                [group[index] for index in used] for group in (self._values, *self._state.values())
            )
            self._update(values, list(used.values()), state, rate, self._weight_decay / scale)

    def _zeros(self) -> list[Tensor]:
        return [values.new_zeros(values.shape) for values in self._values]

    def _update(
        self,
        values: list[Tensor],
        gradients: list[Tensor],
        state: list[list[Tensor]],
        rate: Tensor,
        decay: float,
    ) -> None:
        raise NotImplementedError


class AdamW(Optimizer):
    """With the paper's betas and eps."""

    def __init__(self, parameters: Parameters, weight_decay: float) -> None:
        super().__init__(parameters, weight_decay)
        steps = [torch.zeros((), device=values.device) for values in self._values]
        self._state = {"adamw.mean": self._zeros(), "adamw.square": self._zeros(), "adamw.step": steps}

    def _update(
        self,
        values: list[Tensor],
        gradients: list[Tensor],
        state: list[list[Tensor]],
        rate: Tensor,
        decay: float,
    ) -> None:
        means, squares, steps = state
        adamw(
            values,
            gradients,
            means,
            squares,
            [],
            steps,
            fused=True,
            capturable=rate.is_cuda,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=rate,
            weight_decay=decay,
            eps=1e-8,
            maximize=False,
        )


class SGD(Optimizer):
    """As torch.optim.SGD with momentum: the weight decay is added to the gradient."""

    def __init__(self, parameters: Parameters, weight_decay: float, momentum: float) -> None:
        super().__init__(parameters, weight_decay)
        self._momentum, self._state = momentum, {"sgd.velocity": self._zeros()}

    def _update(
        self,
        values: list[Tensor],
        gradients: list[Tensor],
        state: list[list[Tensor]],
        rate: Tensor,
        decay: float,
    ) -> None:
        sgd(
            values,
            gradients,
            list(state[0]),
            fused=True,
            weight_decay=decay,
            momentum=self._momentum,
            lr=rate,
            dampening=0.0,
            nesterov=False,
            maximize=False,
        )


def make_optimizer(recipe: Recipe, parameters: Parameters) -> Optimizer:
    if recipe.optimizer == "sgd":
        return SGD(parameters, recipe.weight_decay or 0, recipe.momentum)
    return AdamW(parameters, recipe.weight_decay or 0)


def _storage_order(parameter: Tensor) -> list[int]:
    """Its axes from the outermost. A parameter that is a view with gaps first gets memory of its own."""
    axes = sorted(range(parameter.ndim), key=parameter.stride, reverse=True)
    if parameter.permute(axes).is_contiguous():
        return axes
    parameter.data = parameter.data.contiguous()
    return list(range(parameter.ndim))
