"""Each member's own shuffled, augmented and normalised batches, made on the device."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from marginlab._errors import InputError

from ._augment import augment, draw, draw_flip_crop, flip_crop
from ._inputs import check_rows, moments, to_float, to_tensor
from ._random import Stream, generator, torch_seed
from ._settings import Member, Recipe

if TYPE_CHECKING:
    from ._compiled import Images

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
        self._members, self._batch_size = members, recipe.batch_size
        self._draw: Callable[..., np.ndarray] = partial(draw, elastic=recipe.elastic)
        self._augment = augment
        if recipe.augmentation == "flip-crop":
            self._draw, self._augment = draw_flip_crop, flip_crop
        self.has_papers_augmentation = not self._augmented or (
            self._augment is augment and not recipe.elastic
        )
        self._classes, self._device = classes, device
        self.chunk = recipe.batch_size * max(1, _CHUNK[device.type] // recipe.batch_size)

        used = np.unique(rows)
        self.X, self.y = X[used], y[used]
        self.rows = np.searchsorted(used, rows)
        self.moments = np.stack([moments(self.X[own], recipe.mean, recipe.std) for own in self.rows])
        self._X, self._y = to_tensor(self.X, device), to_tensor(self.y, device)
        self._mean, self._std = to_tensor(self.moments, device).split(1, dim=1)
        # A user's step takes raw inputs, unless their transform of the batch needs normalised ones first.
        self._stay_raw = bool(recipe.step and not recipe.batch)
        self._augmented_index = torch.tensor(self._augmented, dtype=torch.int64, device=device)

    def batches(
        self, epoch: int, dropout_widths: Sequence[int], compiled: bool = False
    ) -> Iterator[tuple[Tensor, ...]]:
        """Inputs, one-hot labels and any dropout masks, each of shape (stack, batch, ...).

        `compiled` allows numba's kernels on a CPU. They give the same batches sooner, once they are loaded.
        """
        order, draws, size = self._shuffle(epoch), self._draw_augmentation(epoch), self.chunk
        compiled = compiled and self._device.type == "cpu"
        images = self._compiled_images(order, draws) if compiled and self.has_papers_augmentation else None
        droppers = self.droppers(epoch, compiled) if dropout_widths else {}
        for start in range(0, order.shape[1], size):
            rows = order[:, start : start + size]
            chunk = [F.one_hot(self._y[rows], self._classes).float()]
            if droppers:
                chunk += self._masks(droppers, rows.shape[1], dropout_widths)
            if images is None:
                x = self._inputs(rows, None if draws is None else draws[:, start : start + size])
                inputs = x.split(self._batch_size, dim=1)
            else:
                inputs = images.batches(start, start + rows.shape[1], self._batch_size)
            yield from zip(inputs, *(tensor.split(self._batch_size, dim=1) for tensor in chunk), strict=True)

    def compiled_epoch(self, epoch: int) -> tuple["Images", np.ndarray]:
        """The same images and labels, for a loop that takes one net at a time."""
        order = self._shuffle(epoch)
        return self._compiled_images(order, self._draw_augmentation(epoch)), self.y[order.numpy()]

    def droppers(self, epoch: int, compiled: bool) -> dict[int, Any]:
        """For each member with dropout, what fills its masks."""
        make: Callable[[int, float], Callable[[Tensor], None]] = partial(_dropper, device=self._device)
        if compiled:
            from ._compiled import Dropper

            make = Dropper
        return {
            index: make(torch_seed(member.seed, Stream.DROPOUT, epoch), 1 - member.dropout)
            for index, member in enumerate(self._members)
            if member.dropout
        }

    def _compiled_images(self, order: Tensor, draws: Tensor | None) -> "Images":
        from ._compiled import Images

        return Images(self._X, order, self.moments, self._augmented, draws)

    def _shuffle(self, epoch: int) -> Tensor:
        orders = []
        for member, own in zip(self._members, self.rows, strict=True):
            rng = generator(member.seed, Stream.ORDER, epoch)
            orders.append(rng.permutation(_balanced(own, self.y[own], rng) if member.balanced else own))
        return to_tensor(np.stack(orders), self._device)

    def _draw_augmentation(self, epoch: int) -> Tensor | None:
        if not self._augmented:
            return None
        seeds = [self._members[index].seed for index in self._augmented]
        count, (height, width) = self.rows.shape[1], self.X.shape[2:]
        draws = {
            seed: self._draw(generator(seed, Stream.AUGMENTATION, epoch), count, height, width)
            for seed in set(seeds)
        }
        return to_tensor(np.stack([draws[seed] for seed in seeds]), self._device)

    def _inputs(self, rows: Tensor, draws: Tensor | None) -> Tensor:
        x = to_float(self._X.index_select(0, rows.flatten())).unflatten(0, rows.shape)
        if draws is not None:
            chosen = x.index_select(0, self._augmented_index)
            changed = self._augment(chosen.flatten(0, 1), draws.flatten(0, 1)).view_as(chosen)
            for index, images in zip(self._augmented, changed, strict=True):
                x[index] = images
        return x if self._stay_raw else x.sub_(self._mean).div_(self._std)

    def raw(self, x: Tensor) -> Tensor:
        """One of the `batches` as it was before normalisation."""
        return x if self._stay_raw else x * self._std + self._mean

    def _masks(
        self, droppers: dict[int, Callable[[Tensor], None]], count: int, widths: Sequence[int]
    ) -> list[Tensor]:
        # The batch is the innermost axis, as in the stacked layers' outputs.
        masks = torch.ones(len(self._members), sum(widths), count, device=self._device)
        for index, fill in droppers.items():
            fill(masks[index])
        return list(masks.mT.split(list(widths), dim=2))


def _balanced(rows: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As many rows, equally many of each class. A row repeats only once all of its class are drawn.

    Drawing, unlike weighting, also balances a user's loss, which gives one number for the whole batch.
    """
    classes = rng.permutation(np.unique(y))
    counts = (len(rows) + np.arange(len(classes))) // len(classes)
    drawn = (np.resize(rng.permutation(rows[y == c]), n) for c, n in zip(classes, counts, strict=True))
    return np.concatenate(list(drawn))


def _dropper(seed: int, keep: float, device: torch.device) -> Callable[[Tensor], None]:
    """Fills one mask after another with 0 or 1 / keep."""
    source = torch.Generator(device).manual_seed(seed)

    def fill(mask: Tensor) -> None:
        # On a CPU this is much faster than bernoulli_.
        mask.uniform_(generator=source).lt_(keep).div_(keep)

    return fill
