import pytest
import torch
import torch.nn.functional as F
import torchvision

from benchmarks.nets_baseline import lenet
from marginlab.nn import FeatureTap, MarginBoundLoss
from marginlab.nn._networks import _winograd, build
from marginlab.nn._optimizer import AdamW


def assert_same_function(ours, our_inputs, theirs, their_inputs):
    direction = torch.randn_like(theirs)
    found = ours, torch.autograd.grad(ours, our_inputs, direction)
    wanted = theirs, torch.autograd.grad(theirs, their_inputs, direction)
    torch.testing.assert_close(found, wanted, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("shape", [(1, 28, 28), (3, 32, 32), (2, 13, 19)])
@pytest.mark.parametrize("blank", [False, True], ids=["noise", "ties in the pools"])
def test_lenet_equals_torchs_layers(shape, blank):
    ours, plain = build("lenet", {}, shape, 10).double(), lenet(shape).double()
    plain.load_state_dict(ours.state_dict())
    x = torch.randn(5, *shape, dtype=torch.float64)
    if blank:
        x[:, :, 3:] = -0.4
    assert_same_function(ours(x)[0], list(ours.parameters()), plain(x), list(plain.parameters()))


def test_lenets_dropout_sits_before_each_linear_layer_and_after_z():
    ours, plain = build("lenet", {}, (1, 28, 28), 10), lenet()
    plain.load_state_dict(ours.state_dict())
    x, masks = torch.randn(5, 1, 28, 28), [2.0 * torch.randint(2, (5, width)) for width in (400, 120, 84)]
    z = plain[6:8](plain[4:6](plain[:4](x) * masks[0]) * masks[1])
    torch.testing.assert_close(ours(x, masks), (plain.head(z * masks[2]), z))


@pytest.mark.parametrize("size", [(2, 2), (3, 3), (4, 4), (8, 8), (5, 7)])
def test_winograd_equals_the_direct_convolution(size):
    shapes = (3, 4, *size), (5, 4, 3, 3), (5,)
    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    assert_same_function(_winograd.conv3x3(*inputs), inputs, F.conv2d(*inputs, padding=1), inputs)


def folded_weights(vgg):
    weights = [parameter.detach() for parameter in vgg.parameters()]
    weights[-6] = weights[-6].view(4096, 512, 49).sum(2)
    return weights


@pytest.mark.slow
def test_folded_vgg19_follows_torchvisions_through_optimiser_steps():
    plain = torchvision.models.vgg19(num_classes=10, dropout=0.0)
    ours = build("vgg19", {}, (3, 32, 32), 10)
    assert sum(parameter.numel() for parameter in ours.parameters()) == 38_947_914
    start = [weight.clone() for weight in folded_weights(plain)]
    for parameter, weight in zip(ours.parameters(), start, strict=True):
        assert parameter.std().item() == pytest.approx(weight.std().item(), rel=0.06)
        parameter.data.copy_(weight)

    # The decay is strong enough to show if it were scaled wrongly.
    rate, decay = 1e-5, 20.0
    our_optimizer = AdamW([(p, ours.rate_scales.get(name, 1)) for name, p in ours.named_parameters()], decay)
    our_optimizer.set_rate(rate)
    optimizer = torch.optim.AdamW(plain.parameters(), rate, weight_decay=decay, fused=True)
    criterion, tap = MarginBoundLoss("ce", 1e-5, 1e-5), FeatureTap(plain)
    for _ in range(3):
        x, y = torch.randn(4, 3, 32, 32), torch.randint(10, (4,))
        scores, features = ours(x)
        our_loss = criterion(scores, y, features, ours.head_weight())
        our_optimizer.step(torch.autograd.grad(our_loss, our_optimizer.parameters))
        plain_scores = plain(x)
        criterion(plain_scores, y, tap.features, tap.weight).backward()
        optimizer.step()
        optimizer.zero_grad()
        torch.testing.assert_close((scores, features), (plain_scores, tap.features), rtol=0, atol=1e-3)
    for parameter, weight, before in zip(ours.parameters(), folded_weights(plain), start, strict=True):
        assert (parameter - weight).norm() < 0.02 * (weight - before).norm()


@pytest.mark.parametrize(
    ("name", "args", "shape", "message"),
    [
        ("resnet", {}, (4,), "unknown network 'resnet': use lenet, mlp, vgg19"),
        ("lenet", {}, (4,), "for rows of numbers use 'mlp'"),
        ("lenet", {}, (1, 8, 8), "at least 12 pixels"),
        ("vgg19", {}, (3, 64, 64), "32 to 63 pixels"),
        ("mlp", {"hiden": [3]}, (4,), r"no network_args \['hiden'\]; it takes hidden"),
        ("mlp", {"hidden": 3}, (4,), "list of positive integers"),
        ("tests.nn.support:absent", {}, (4,), "cannot import the network"),
        ("tests.nn.support:own_network", {"depth": 2}, (4,), "unexpected keyword argument 'depth'"),
        ("tests.nn.support:headless_network", {}, (4,), r"scores of shape \(batch, 3\), not shape \(2, 4\)"),
    ],
)
def test_mistakes_are_named(name, args, shape, message):
    with pytest.raises(ValueError, match=message):
        build(name, args, shape, 3)
