"""The paper's penalty on the features, which shrinks their radius."""

from torch import Tensor

from ._base import Batch, Penalty


class FeatureNorm(Penalty):
    """Σ‖z‖², a sum over the batch. `Member.beta` is its strength."""

    def measure(self, batch: Batch) -> Tensor:
        return (batch.features * batch.features).sum((1, 2))
