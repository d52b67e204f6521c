"""A user's own training step, which gets the model, the batch and the method's loss."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from marginlab._errors import InputError

from ._device import autocast
from ._inputs import resize
from ._loss import StackLoss
from ._networks import Network
from ._own_terms import OwnCode


class WholeModel(nn.Module):
    """An ordinary module from raw inputs, with pixels from 0 to 1, to scores.

    In training mode, each pass of a built-in network gets dropout masks of its own.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        network: Network,
        moments: Tensor,
        image_size: int | None,
        dropout: float = 0.0,
        precision: str = "full",
    ) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("mean", moments[0], persistent=False)
        self.register_buffer("std", moments[1], persistent=False)
        self._image_size, self._dropout, self._precision = image_size, dropout, precision
        self.next_masks: Sequence[Tensor] = ()

    def forward(self, inputs: Tensor) -> Tensor:
        return self.scores_and_features(inputs)[0]

    def scores_and_features(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        x = resize((inputs - self.mean) / self.std, self._image_size)
        with autocast(x.device, self._precision):
            scores, features = self.network.plain_forward(x, self._masks(x))
        return scores.float(), features.float()

    def _masks(self, x: Tensor) -> Sequence[Tensor]:
        """The first pass takes the batch's own, so that a step which only calls the loss changes nothing."""
        if not (self.training and self._dropout):
            return ()
        masks, self.next_masks = self.next_masks, ()
        if masks and len(masks[0]) == len(x):
            return masks
        return [F.dropout(x.new_ones(len(x), width), self._dropout) for width in self.network.dropout_widths]


class OwnStep:
    """Called like a stack's forward pass and loss, for a stack of one."""

    def __init__(self, own: OwnCode, model: WholeModel, loss: StackLoss) -> None:
        self.own, self._model, self._stack_loss = own, model, loss
        self._is_first = True

    def __call__(self, x: Tensor, one_hot: Tensor, masks: Sequence[Tensor]) -> Tensor:
        model, is_soft = self._model.train(), self._stack_loss.is_soft
        model.next_masks = [mask[0] for mask in masks]
        inputs = x[0].clone(memory_format=torch.contiguous_format)
        value = self.own.call(
            model, inputs, one_hot[0].clone() if is_soft else one_hot[0].argmax(1), self._loss
        )
        self._stack_loss.is_soft = is_soft
        if not (isinstance(value, Tensor) and value.numel() == 1 and value.requires_grad):
            found = f"a tensor of shape {tuple(value.shape)}" if isinstance(value, Tensor) else repr(value)
            raise InputError(
                f"{self.own.description} must return what to minimise, as one number with a gradient, not "
                f"{found}{' without one' if isinstance(value, Tensor) and not value.requires_grad else ''}."
            )
        if self._is_first:
            self._is_first = False
            self.own.check_gradient(value, [each for each in model.parameters() if each.requires_grad])
        return value.reshape(1)

    def _loss(self, inputs: Tensor, targets: Tensor) -> Tensor:
        """`targets` are class indices, or rows of probabilities."""
        scores, features = self._model.scores_and_features(inputs)
        is_soft = self._stack_loss.is_soft = targets.is_floating_point()
        if targets.shape != scores.shape[: 1 + is_soft]:
            raise ValueError(
                f"loss needs a class, or a row of {scores.shape[1]} probabilities, for each of the "
                f"{len(scores)} inputs, not targets of shape {tuple(targets.shape)}"
            )
        rows = targets if is_soft else F.one_hot(targets.long(), scores.shape[1])
        weight = self._model.network.head_weight()
        return self._stack_loss(scores[None], rows.to(scores)[None], features[None], weight[None])[0]
