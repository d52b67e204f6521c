"""The paper's penalty on the last layer, which widens the margin."""

from torch import Tensor

from ._base import Batch, Penalty


class WeightNorm(Penalty):
    """‖w‖², without the bias. `Member.alpha` is its strength."""

    def measure(self, batch: Batch) -> Tensor:
        return (batch.weight * batch.weight).sum((1, 2))
