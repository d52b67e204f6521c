import pytest
import torch

from marginlab.nn._optimizer import AdamW


@pytest.mark.parametrize(
    "view",
    [lambda x: x, lambda x: x.permute(2, 0, 1), lambda x: x[:, ::2], lambda x: x[0, 0, 0]],
    ids=["contiguous", "permuted", "with gaps", "scalar"],
)
def test_any_layout_follows_torchs_adamw(view):
    ours = view(torch.randn(3, 4, 5)).requires_grad_()
    theirs, unused = ours.detach().clone().requires_grad_(), torch.ones(2, requires_grad=True)
    optimizer = AdamW([(ours, 4), (unused, 1)], weight_decay=0.1)
    optimizer.set_rate(0.01)
    reference = torch.optim.AdamW([theirs], 0.04, weight_decay=0.025)
    for _ in range(5):
        theirs.grad = torch.randn(ours.shape)
        optimizer.step([theirs.grad, None])
        reference.step()
    torch.testing.assert_close(ours, theirs)
    assert unused.tolist() == [1, 1]
