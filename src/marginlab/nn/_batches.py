"""Each member's own shuffled, augmented and normalised batches, made on the device."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from marginlab._errors import InputError

from ._augment import augment, draw
from ._inputs import check_rows, moments, to_float, to_tensor
from ._random import Stream, generator, torch_seed
from ._settings import Member, Recipe

# Rows prepared at once for each net. Dropout masks are drawn in these pieces, so the size must not
# depend on the stack.
_CHUNK = {"cpu": 128, "cuda": 1024}


class TrainingSet:
    """The rows that a stack trains on, resident on the device."""

    def __init__(
        self,
        recipe: Recipe,
        members: Sequence[Member],
        X: np.ndarray,
        y: np.ndarray,
        classes: int,
        device: torch.device,
    ) -> None:
        rows = [check_rows("rows", member.rows, len(X)) for member in members]
        if len(counts := sorted({len(own) for own in rows})) > 1:
            raise InputError(f"the nets of one stack need equally many training rows, not {counts}")
        self._augmented = [index for index, member in enumerate(members) if member.augment]
        if self._augmented and X.ndim != 4:
            raise InputError("augment needs images, but X holds rows of numbers")
        self._members, self._batch_size, self._elastic = members, recipe.batch_size, recipe.elastic
        self._classes, self._device = classes, device

        used = np.unique(rows)
        self.X, self.y = X[used], y[used]
        self.rows = np.searchsorted(used, rows)
        self.moments = np.stack([moments(self.X[own], recipe.mean, recipe.std) for own in self.rows])
        self._X, self._y = to_tensor(self.X, device), to_tensor(self.y, device)
        self._mean, self._std = to_tensor(self.moments, device).split(1, dim=1)
        self._augmented_index = torch.tensor(self._augmented, dtype=torch.int64, device=device)

    def batches(self, epoch: int, dropout_widths: Sequence[int]) -> Iterator[tuple[Tensor, ...]]:
        """Inputs, one-hot labels and any dropout masks, each of shape (stack, batch, ...)."""
        order, draws = self._shuffle(epoch), self._draw_augmentation(epoch)
        droppers = {
            index: torch.Generator(self._device).manual_seed(torch_seed(member.seed, Stream.DROPOUT, epoch))
            for index, member in enumerate(self._members)
            if member.dropout and dropout_widths
        }
        size = self._batch_size * max(1, _CHUNK[self._device.type] // self._batch_size)
        for start in range(0, order.shape[1], size):
            rows = order[:, start : start + size]
            x = to_float(self._X.index_select(0, rows.flatten())).unflatten(0, rows.shape)
            if draws is not None:
                self._augment(x, draws[:, start : start + size].flatten(0, 1))
            chunk = [x.sub_(self._mean).div_(self._std), F.one_hot(self._y[rows], self._classes).float()]
            if droppers:
                chunk += self._masks(droppers, rows.shape[1], dropout_widths)
            yield from zip(*(tensor.split(self._batch_size, dim=1) for tensor in chunk), strict=True)

    def _shuffle(self, epoch: int) -> Tensor:
        orders = [
            generator(member.seed, Stream.ORDER, epoch).permutation(own)
            for member, own in zip(self._members, self.rows, strict=True)
        ]
        return to_tensor(np.stack(orders), self._device)

    def _draw_augmentation(self, epoch: int) -> Tensor | None:
        if not self._augmented:
            return None
        seeds = [self._members[index].seed for index in self._augmented]
        count, (height, width) = self.rows.shape[1], self.X.shape[2:]
        draws = {
            seed: draw(generator(seed, Stream.AUGMENTATION, epoch), count, height, width, self._elastic)
            for seed in set(seeds)
        }
        return to_tensor(np.stack([draws[seed] for seed in seeds]), self._device)

    def _augment(self, x: Tensor, draws: Tensor) -> None:
        chosen = x.index_select(0, self._augmented_index)
        changed = augment(chosen.flatten(0, 1), draws).view_as(chosen)
        for index, images in zip(self._augmented, changed, strict=True):
            x[index] = images

    def _masks(self, droppers: dict[int, torch.Generator], count: int, widths: Sequence[int]) -> list[Tensor]:
        # The batch is the innermost axis, as in the stacked layers' outputs.
        masks = torch.ones(len(self._members), sum(widths), count, device=self._device)
        for index, dropper in droppers.items():
            keep = 1 - self._members[index].dropout
            # On a CPU this is much faster than bernoulli_.
            masks[index].uniform_(generator=dropper).lt_(keep).div_(keep)
        return list(masks.mT.split(list(widths), dim=2))
