import numpy as np
import pytest
import torch
import torch.nn.functional as F

from marginlab.nn import MarginBoundLoss
from marginlab.nn._loss import StackLoss
from tests.nn.support import MIXED


def formulas(loss, scores, targets):
    """The mean loss and its gradient, written out in NumPy."""
    truth = np.eye(scores.shape[1])[targets]
    if loss == "ce":
        p = np.exp(scores) / np.exp(scores).sum(1, keepdims=True)
        return -np.log(p[truth == 1]).mean(), (p - truth) / len(scores)
    sign = 2 * truth - 1
    m = sign * scores
    values = np.select([m <= -1, m <= 1], [-4 * m, (1 - m) ** 2], 0)
    slopes = np.select([m <= -1, m <= 1], [-4, -2 * (1 - m)], 0)
    return values.sum(1).mean(), sign * slopes / len(scores)


def tensors(*stack):
    shapes = (9, 4), (9, 5), (4, 5)
    return [(2 * torch.randn(*stack, *shape, dtype=torch.float64)).requires_grad_() for shape in shapes]


@pytest.mark.parametrize("loss", ["ce", "mh"])
@pytest.mark.parametrize(("alpha", "beta"), [(0, 0), (0.3, 0), (0, 0.02), (0.3, 0.02)])
def test_value_and_gradients_follow_the_formulas(loss, alpha, beta):
    scores, features, weight = inputs = tensors()
    scores.data[:2] = torch.tensor([1.0, -1.0, 1.0, 0.0])  # on the kinks of mh
    targets = torch.arange(9) % 4
    value = MarginBoundLoss(loss, alpha, beta)(scores, targets, features, weight)
    gradients = torch.autograd.grad(value, inputs, materialize_grads=True)

    s, z, w = (tensor.detach().numpy() for tensor in inputs)
    mean, slope = formulas(loss, s, targets.numpy())
    assert value.item() == pytest.approx(mean + alpha * (w**2).sum() + beta * (z**2).sum(), rel=1e-12)
    for gradient, expected in zip(gradients, (slope, 2 * beta * z, 2 * alpha * w), strict=True):
        np.testing.assert_allclose(gradient, expected, atol=1e-12)


@pytest.mark.parametrize("members", [MIXED, MIXED[::2], MIXED[1::2], MIXED[:1]])
def test_each_member_of_a_stack_has_its_own_loss(members):
    scores, features, weight = inputs = tensors(len(members))
    targets = torch.randint(4, (len(members), 9))
    losses = StackLoss(members, torch.device("cpu"))(scores, F.one_hot(targets, 4).double(), features, weight)

    def alone(member, s, z, w, y):
        if member.loss == "ce":
            fit = F.cross_entropy(s, y, label_smoothing=member.label_smoothing)
        else:
            fit = MarginBoundLoss("mh")(s, y, z, w)
        penalties = member.alpha * w.square().sum() + member.beta * z.square().sum()
        return fit + penalties + member.logit_penalty * s.square().sum(1).mean()

    expected = torch.stack([alone(*own) for own in zip(members, *inputs, targets, strict=True)])
    found, wanted = (
        (values, torch.autograd.grad(values.sum(), inputs, materialize_grads=True))
        for values in (losses, expected)
    )
    torch.testing.assert_close(found, wanted, rtol=1e-6, atol=1e-7)


def test_half_precision_inputs_do_not_overflow():
    features = torch.full((2, 3), 300.0).half()
    value = MarginBoundLoss(beta=1)(torch.zeros(2, 2).half(), torch.tensor([0, 1]), features, features)
    assert value.item() == pytest.approx(6 * 300**2 + np.log(2))


def test_mistakes_are_named():
    scores, features, weight = tensors()
    targets = torch.arange(9) % 4
    with pytest.raises(ValueError, match="loss must be one of 'ce', 'mh', not 'hinge'"):
        MarginBoundLoss("hinge")
    with pytest.raises(ValueError, match="beta must be a number of at least 0"):
        MarginBoundLoss(beta=-1)
    with pytest.raises(ValueError, match="class indices"):
        MarginBoundLoss()(scores, targets.float(), features, weight)
    with pytest.raises(ValueError, match=r"features must be \(9, n\)"):
        MarginBoundLoss()(scores, targets, weight, features)
