"""LeNet's compiled layers and batches, against torch's own layers and operations."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from marginlab.nn import Member, Recipe, _compiled, _training, train_stack
from marginlab.nn._batches import TrainingSet
from marginlab.nn._loss import StackLoss
from marginlab.nn._networks import _lenet
from marginlab.nn._optimizer import CompiledAdamW
from tests.nn.support import MIXED, assert_close, assert_same_bits, images


def torch_convolutions(x, *weights):
    def one_net(x, first, first_bias, second, second_bias):
        x = F.max_pool2d(F.conv2d(x, first, first_bias, padding=2).relu(), 2)
        return F.max_pool2d(F.conv2d(x, second, second_bias).relu(), 2).flatten(1)

    return torch.stack([one_net(*own) for own in zip(x, *weights, strict=True)])


def conv_weights(channels, nets=2):
    shapes = (6, channels, 5, 5), (6,), (16, 6, 5, 5), (16,)
    return [0.1 * torch.randn(nets, *shape) for shape in shapes]


def values_and_gradients(function, inputs, dtype):
    inputs = [tensor.to(dtype, copy=True).requires_grad_() for tensor in inputs]
    outputs = function(*inputs)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    rng = np.random.default_rng(0)
    # Dropout leaves zeros in a gradient, and a well classified image leaves nothing else.
    directions = [torch.from_numpy(rng.integers(-2, 3, output.shape)).to(dtype) for output in outputs]
    for direction in directions:
        direction[:, 1::3] = 0
    return [tensor.detach() for tensor in (*outputs, *torch.autograd.grad(outputs, inputs, directions))]


def assert_as_in_double(ours, theirs, inputs):
    found = values_and_gradients(ours, inputs, torch.float32)
    for array, wanted in zip(found, values_and_gradients(theirs, inputs, torch.float64), strict=True):
        torch.testing.assert_close(array.double(), wanted, rtol=0, atol=5e-6 * wanted.abs().max().item())
    return found


def assert_convolves_as_torch(x, weights):
    return assert_as_in_double(
        lambda *own: _compiled.convolutions(x, *own),
        lambda *own: torch_convolutions(x.double(), *own),
        weights,
    )


SHAPES = [(1, 28, 28), (3, 32, 32), (1, 12, 12), (2, 13, 19), (4, 35, 14), (3, 46, 71)]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("batch", [1, 7, 19])
def test_convolutions_equal_torchs_layers(shape, batch):
    found = assert_convolves_as_torch(torch.randn(2, batch, *shape), conv_weights(shape[0]))
    assert all(array.any() for array in found)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("background", [-0.42, 0.0])
def test_blank_areas_with_their_ties_equal_torchs_layers(shape, background):
    """Each image is blank but for one pixel of one channel, anywhere or nowhere, or its corner."""
    x = torch.full((2, 24, *shape), background)
    for image in x.flatten(0, 1)[2:]:
        image[tuple(torch.randint(size, ()) for size in shape)] = 2.0
    x[0, 1, 0, 0, 0] = x[1, 0, -1, -1, -1] = 2.0
    assert_convolves_as_torch(x, conv_weights(shape[0]))


def test_the_first_corner_wins_a_tie_between_unlike_patches_of_the_image():
    weights = conv_weights(1)
    weights[0] = torch.randint(-1, 2, weights[0].shape).float()  # sums of small integers are exact
    assert assert_convolves_as_torch(torch.randint(2, (2, 3, 1, 16, 16)).float(), weights)[1].any()


def test_the_first_corner_wins_a_tie_in_the_second_layer():
    weights = conv_weights(1)
    weights[2].zero_()
    assert assert_convolves_as_torch(torch.randn(2, 3, 1, 16, 16), weights)[3].any()


@pytest.mark.parametrize(("batch", "features", "classes"), [(32, 400, 10), (1, 16, 2), (19, 48, 101)])
@pytest.mark.parametrize("dropout", [False, True])
def test_the_classifier_equals_torchs_operations(batch, features, classes, dropout):
    shapes = (batch, features), (120, features), (120,), (84, 120), (classes, 84), (classes,)
    masks = [2.0 * torch.randint(2, (3, batch, width)) for width in (features, 120, 84)] if dropout else []
    assert_as_in_double(
        lambda x, *weights: _compiled.classifier(x, masks, *weights),
        lambda x, *weights: _lenet.classifier(x, masks, *weights),
        [torch.randn(3, *shape) for shape in shapes],
    )


@pytest.mark.parametrize("name", _lenet._CONVOLUTIONS + _lenet._CLASSIFIER)
def test_a_weight_that_is_not_a_number_spoils_its_own_net_only(name):
    network = _lenet.LeNet((1, 16, 16), 3)
    weights = {
        key: value.detach().expand(2, *value.shape).clone() for key, value in network.named_parameters()
    }
    weights[name][0].view(-1)[0] = torch.nan
    inputs = [weight.requires_grad_() for weight in weights.values()]
    scores, _ = network.forward_stack(weights, torch.randn(2, 5, 1, 16, 16), ())
    assert scores[0].isnan().any(1).all()
    assert all(array[1].isfinite().all() for array in (scores, *torch.autograd.grad(scores.sum(), inputs)))


def test_a_nets_bits_depend_neither_on_its_stack_nor_on_the_threads():
    x, weights = torch.randn(3, 9, 1, 28, 28), conv_weights(1, nets=3)
    together = values_and_gradients(lambda *own: _compiled.convolutions(x, *own), weights, torch.float32)
    torch.set_num_threads(2)
    first = [weight[:1] for weight in weights]
    alone = values_and_gradients(lambda *own: _compiled.convolutions(x[:1], *own), first, torch.float32)
    assert all(torch.equal(one[0], all_three[0]) for one, all_three in zip(alone, together, strict=True))

    data = images()
    with_two = train_stack(Recipe(epochs=2), MIXED, *data)
    torch.set_num_threads(1)
    assert_same_bits(train_stack(Recipe(epochs=2), MIXED, *data), with_two, data[2])


def test_inputs_can_have_a_gradient():
    x = torch.randn(2, 1, 16, 16, requires_grad=True)
    _lenet.LeNet((1, 16, 16), 3)(x)[0].sum().backward()
    assert x.grad.any()


@pytest.mark.parametrize("shape", [(1, 28, 28), (3, 17, 30), (2, 12, 13)], ids=str)
@pytest.mark.parametrize(
    "recipe", [{}, {"batch_size": 50}, {"elastic": 0.02}, {"augmentation": "flip-crop"}], ids=str
)
def test_compiled_batches_follow_the_same_random_streams(shape, recipe):
    members = [*MIXED, Member(2**40, dropout=0.3, augment=True)]
    data = TrainingSet(Recipe(**recipe), members, *images(150, shape=shape)[:2], 3, torch.device("cpu"))
    for (x, *rest), (plain_x, *plain_rest) in zip(
        data.batches(1, (40, 7), compiled=True), data.batches(1, (40, 7)), strict=True
    ):
        assert len(rest) == 3
        torch.testing.assert_close(rest, plain_rest, rtol=0, atol=0)
        torch.testing.assert_close(x, plain_x, rtol=0, atol=1e-5)


@pytest.mark.parametrize("scale", [1, 100])
def test_the_compiled_loss_equals_that_in_torchs_operations(scale):
    members = [*MIXED, Member(4, logit_penalty=0.1, penalty="score_norm", penalty_args={"strength": 0.5})]
    members.append(Member(5, "torch.nn.functional:multi_margin_loss", alpha=0.1, beta=0.2))
    one_hot = F.one_hot(torch.randint(4, (len(members), 9)), 4).float()
    inputs = [scale * torch.randn(len(members), *shape) for shape in ((9, 4), (9, 7), (4, 7))]
    found = []
    for compiled in (True, False):
        loss = StackLoss(members, torch.device("cpu"), compiled)
        for term in loss.own_terms:
            term.own.start_epoch(0)
        scores, features, weight = leaves = [tensor.clone().requires_grad_() for tensor in inputs]
        totals = loss(scores, one_hot, features, weight)
        found.append([totals, *torch.autograd.grad(totals, leaves, torch.arange(len(members)) + 1.0)])
    torch.testing.assert_close(*found)


def test_training_follows_that_with_torchs_operations(monkeypatch):
    recipe, data = Recipe(epochs=3), images()
    compiled = train_stack(recipe, MIXED, *data)
    monkeypatch.setattr(_lenet.LeNet, "compiled", False)
    for ours, theirs in zip(compiled, train_stack(recipe, MIXED, *data), strict=True):
        assert_close(ours, theirs, data[2])


@pytest.mark.parametrize(
    ("recipe", "shape"),
    [({}, (1, 28, 28)), ({"batch_size": 50}, (3, 17, 30)), ({"batch_size": 7}, (1, 16, 16)),
     ({"batch_size": 500}, (2, 16, 13)), ({"patience": 5, "validation_share": 0.1}, (1, 16, 16))],
    ids=str,
)  # fmt: skip
def test_the_loop_without_autograd_gives_the_bits_of_the_general_step(monkeypatch, recipe, shape):
    recipe, data, nets = Recipe(epochs=2, **recipe), images(150, shape=shape), []
    train = _compiled.EpochLoop.train
    monkeypatch.setattr(_compiled.EpochLoop, "train", lambda *given: nets.append(given[1]) or train(*given))
    looped = train_stack(recipe, MIXED, *data)
    assert len(nets) == 2 * len(MIXED)
    monkeypatch.setattr(_training, "CompiledEpochs", lambda *_: None)
    assert_same_bits(train_stack(recipe, MIXED, *data), looped, data[2])
    assert len(nets) == 2 * len(MIXED)


def test_a_net_that_diverges_leaves_nothing_in_the_arrays_that_the_next_one_uses():
    recipe, data = Recipe(epochs=2, batch_size=20), images()
    diverged, *others = train_stack(recipe, [Member(9, "mh", beta=1e38, dropout=0.5), *MIXED], *data)
    assert diverged.diverged
    assert_same_bits(others, train_stack(recipe, MIXED, *data), data[2])


def test_the_compiled_adamw_equals_torchs():
    ours, theirs = (torch.linspace(-1, 1, 37).requires_grad_() for _ in range(2))
    compiled, reference = CompiledAdamW([(ours, 1)], 0.1), torch.optim.AdamW([theirs], 0.01, weight_decay=0.1)
    compiled.set_rate(0.01)
    for _ in range(20):
        theirs.grad = torch.randn(37) * torch.logspace(-10, 1, 37)
        compiled.step([theirs.grad])
        reference.step()
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-6)


@pytest.mark.slow
def test_a_stack_of_mlps_does_not_load_numba():
    program = (
        "import sys; from marginlab.nn import Member, Recipe, train_stack\n"
        "from tests.nn.support import images\n"
        "train_stack(Recipe('mlp', epochs=1), [Member(0, dropout=0.5, augment=True)], *images())\n"
        "sys.exit('numba' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parents[2], check=True)
