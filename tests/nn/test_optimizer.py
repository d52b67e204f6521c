import pytest
import torch

from marginlab.nn import Recipe, train_stack
from marginlab.nn._optimizer import make_optimizer
from tests.nn.support import MIXED, assert_same_bits, images


@pytest.mark.parametrize(
    "view",
    [lambda x: x, lambda x: x.permute(2, 0, 1), lambda x: x[:, ::2], lambda x: x[0, 0, 0]],
    ids=["contiguous", "permuted", "with gaps", "scalar"],
)
@pytest.mark.parametrize("settings", [{}, *({"optimizer": "sgd", "momentum": m} for m in (0.8, 0))], ids=str)
def test_any_layout_follows_torchs_optimisers(view, settings):
    ours = view(torch.randn(3, 4, 5)).requires_grad_()
    theirs, unused = ours.detach().clone().requires_grad_(), torch.ones(2, requires_grad=True)
    optimizer = make_optimizer(Recipe(weight_decay=0.1, **settings), [(ours, 4), (unused, 1)])
    optimizer.set_rate(0.01)
    reference = torch.optim.AdamW([theirs], 0.04, weight_decay=0.025)
    if settings:
        reference = torch.optim.SGD([theirs], 0.04, settings["momentum"], weight_decay=0.025)
    for _ in range(5):
        theirs.grad = torch.randn(ours.shape)
        optimizer.step([theirs.grad, None])
        reference.step()
    torch.testing.assert_close(ours, theirs)
    assert unused.tolist() == [1, 1]


def test_sgd_learns_and_resumes_with_its_momentum(tmp_path):
    def interrupt(done):
        if done == 3:
            raise KeyboardInterrupt

    recipe = Recipe("mlp", epochs=6, optimizer="sgd", learning_rate=0.01, weight_decay=5e-4)
    data, checkpoint = images(), tmp_path / "stack.npz"
    whole = train_stack(recipe, MIXED, *data)
    assert whole[0].metrics["accuracy"] > 90
    with pytest.raises(KeyboardInterrupt):
        train_stack(recipe, MIXED, *data, checkpoint=checkpoint, checkpoint_seconds=0, on_epoch=interrupt)
    epochs = []
    assert_same_bits(
        train_stack(recipe, MIXED, *data, checkpoint=checkpoint, on_epoch=epochs.append), whole, data[2]
    )
    assert epochs == [4, 5, 6]


def test_the_saved_state_can_keep_one_order_of_axes_whatever_the_layout():
    gradient, states = torch.randn(3, 4, 5), []
    for parameter in (torch.ones(5, 3, 4).permute(1, 2, 0), torch.ones(4, 5, 3).permute(2, 0, 1)):
        if states:
            parameter.saved_axes = 2, 0, 1
        optimizer = make_optimizer(Recipe(), [(parameter, 1)])
        states.append(optimizer.state())
        optimizer.step([gradient])
    torch.testing.assert_close(*states)
    torch.testing.assert_close(states[1]["adamw.mean0"], 0.1 * gradient.permute(2, 0, 1))
