"""Fused AdamW whose whole state is tensors that exist from the start."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class AdamW:
    """torch's functional AdamW with the paper's betas and eps.

    torch.optim.AdamW would import the compiler, which takes longer than a short run, and would make
    its state lazily, which complicates both checkpoints and CUDA graphs.
    """

    def __init__(self, parameters: Sequence[tuple[Tensor, float]], weight_decay: float) -> None:
        self.parameters = [parameter for parameter, _ in parameters]
        self._scales = [scale for _, scale in parameters]
        self._weight_decay = weight_decay
        device = self.parameters[0].device
        # The fused kernels walk raw memory, so they get every tensor with its axes in storage order.
        self._axes = [_storage_order(parameter) for parameter in self.parameters]
        self._values = [p.detach().permute(axes) for p, axes in zip(self.parameters, self._axes, strict=True)]
        self._means = [values.new_zeros(values.shape) for values in self._values]
        self._squares = [values.new_zeros(values.shape) for values in self._values]
        self._steps = [torch.zeros((), device=device) for _ in self.parameters]
        # A CUDA graph would freeze a Python number, so the rates are tensors.
        self._rates = {scale: torch.zeros((), device=device) for scale in self._scales}

    def set_rate(self, learning_rate: float) -> None:
        for scale, rate in self._rates.items():
            rate.fill_(learning_rate * scale)

    def state(self) -> dict[str, Tensor]:
        kinds = {"mean": self._means, "square": self._squares, "step": self._steps}
        return {f"adamw.{kind}{i}": tensor for kind, group in kinds.items() for i, tensor in enumerate(group)}

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor | None]) -> None:
        for scale, rate in self._rates.items():
            used = {
                index: gradient.permute(self._axes[index]).contiguous()
                for index, gradient in enumerate(gradients)
                if self._scales[index] == scale and gradient is not None
            }
            values, means, squares, steps = (
                [group[index] for index in used]
                for group in (self._values, self._means, self._squares, self._steps)
            )
            adamw(
                values,
                list(used.values()),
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
                weight_decay=self._weight_decay / scale,
                eps=1e-8,
                maximize=False,
            )


def _storage_order(parameter: Tensor) -> list[int]:
    """Its axes from the outermost. A parameter that is a view with gaps first gets memory of its own."""
    axes = sorted(range(parameter.ndim), key=parameter.stride, reverse=True)
    if parameter.permute(axes).is_contiguous():
        return axes
    parameter.data = parameter.data.contiguous()
    return list(range(parameter.ndim))
