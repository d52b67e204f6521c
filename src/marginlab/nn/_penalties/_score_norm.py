"""A penalty on the scores, which keeps a net from growing confident."""

from torch import Tensor

from ._base import Batch, Penalty


class ScoreNorm(Penalty):
    """The mean of ‖scores‖² over the batch. `Member.logit_penalty` is its strength."""

    def measure(self, batch: Batch) -> Tensor:
        return (batch.scores * batch.scores).sum(2).mean(1)
