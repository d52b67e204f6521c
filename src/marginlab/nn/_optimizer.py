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
        self._means = [torch.zeros_like(parameter) for parameter in self.parameters]
        self._squares = [torch.zeros_like(parameter) for parameter in self.parameters]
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
            rows = [
                (parameter, _laid_out_like(parameter, gradient), mean, square, step)
                for parameter, gradient, mean, square, step, own_scale in zip(
                    self.parameters,
                    gradients,
                    self._means,
                    self._squares,
                    self._steps,
                    self._scales,
                    strict=True,
                )
                if own_scale == scale and gradient is not None
            ]
            parameters, grads, means, squares, steps = map(list, zip(*rows, strict=True))
            adamw(
                parameters,
                grads,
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


def _laid_out_like(parameter: Tensor, gradient: Tensor) -> Tensor:
    # The fused kernels walk raw memory, and autograd.grad promises no layout.
    return (
        gradient if gradient.stride() == parameter.stride() else torch.empty_like(parameter).copy_(gradient)
    )
