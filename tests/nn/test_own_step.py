"""A user's training step gives what a plain PyTorch loop gives."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from marginlab._errors import InputError
from marginlab.nn import Member, Recipe, check_stack, train_stack
from tests.nn.support import images
from tests.nn.test_own_code import DATA, RECIPE, X_TEST, X, Y, network

HERE = __name__


def usual(model, inputs, targets, loss):
    return loss(inputs, targets)


def fgsm(model, inputs, targets, loss, epsilon=0.5):
    """As it is often written: with `backward`, and leaving the model in evaluation mode."""
    F.cross_entropy(model.eval()(inputs.requires_grad_()), targets).backward()
    return loss(inputs.detach() + epsilon * inputs.grad.sign(), targets)


def slope(model, inputs, targets, loss):
    value = loss(inputs.requires_grad_(), targets)
    return value + 300 * torch.autograd.grad(value, inputs, create_graph=True)[0].square().sum()


def softened(model, inputs, targets, loss):
    teacher = copy.deepcopy(model)
    with torch.no_grad():
        soft = 0.5 * teacher(inputs).softmax(1) + 0.5 * F.one_hot(targets, 3)
        assert not loss(inputs, soft).requires_grad
    return loss(inputs, soft)


def plain_loop(step, alpha):
    mean, std = (torch.tensor(each).float() for each in (X.mean(0), X.std(0)))

    class Whole(nn.Module):
        def __init__(self):
            super().__init__()
            self.net = network([4], 3)

        def forward(self, x):
            return self.net((x - mean) / std)

    def loss(inputs, targets):
        z = model.net[0]((inputs - mean) / std)
        margin = alpha * (z.square().sum() + model.net[2].weight.square().sum())
        return F.cross_entropy(model(inputs), targets) + margin

    model = Whole()
    optimizer = torch.optim.AdamW(model.parameters(), 0.03, weight_decay=0.1)
    for _ in range(RECIPE.epochs):
        value = step(model.train(), torch.tensor(X).float(), torch.tensor(Y), loss)
        optimizer.zero_grad()
        value.backward()
        optimizer.step()
    return model.eval()(torch.tensor(X_TEST).float()).detach().numpy()


@pytest.mark.parametrize("optimizer", ["adamw", "torch.optim:AdamW"])
@pytest.mark.parametrize("step", [fgsm, slope, softened])
def test_a_step_with_the_margin_term(step, optimizer):
    recipe = replace(RECIPE, step=f"{HERE}:{step.__name__}", optimizer=optimizer)
    (result,) = train_stack(recipe, [Member(0, alpha=1e-3, beta=1e-3)], *DATA)
    expected = plain_loop(step, 1e-3)
    np.testing.assert_allclose(result.model.scores(X_TEST), expected, atol=2e-3)
    assert np.abs(expected - plain_loop(usual, 1e-3)).max() > 0.02


@pytest.mark.parametrize(
    "settings", [{}, {"network": "mlp", "image_size": 8}, {"batch": "examples.ideas.ideas:mixup"}], ids=str
)
def test_the_usual_step_changes_nothing(monkeypatch, settings):
    monkeypatch.setattr("marginlab.nn._networks._lenet.LeNet.compiled", False)
    recipe, data = Recipe(epochs=2, **settings), images()
    member = Member(0, "mh", 1e-3, 1e-3, dropout=0.3, augment=True)
    plain, stepped = (
        train_stack(each, [member], *data)[0] for each in (recipe, replace(recipe, step=f"{HERE}:usual"))
    )
    np.testing.assert_allclose(stepped.curves["loss"], plain.curves["loss"], rtol=1e-4)
    np.testing.assert_allclose(stepped.model.scores(data[2]), plain.model.scores(data[2]), atol=1e-3)


def inspecting(model, inputs, targets, loss):
    assert inputs.min() >= 0 and 0.9 < inputs.max() <= 1
    assert not torch.equal(model(inputs), model(inputs))
    by_func = torch.func.jacrev(model.eval())(inputs[:1])
    torch.testing.assert_close(by_func, torch.autograd.functional.jacobian(model, inputs[:1]))
    (slopes,) = torch.autograd.grad(model(inputs.requires_grad_())[:, 0].sum(), inputs, create_graph=True)
    return slopes.square().sum()


def test_lenet_takes_pixels_draws_new_masks_and_has_second_derivatives():
    recipe = Recipe(epochs=3, step=f"{HERE}:inspecting", weight_decay=0)
    (result,) = train_stack(recipe, [Member(0, dropout=0.5)], *images())
    assert result.curves["loss"][-1] < 0.8 * result.curves["loss"][0]


def detached(model, inputs, targets, loss):
    return loss(inputs, targets).item()


def of_the_inputs(model, inputs, targets, loss):
    return inputs.requires_grad_().sum()


def short(model, inputs, targets, loss):
    return loss(inputs, targets[1:])


class Late:
    def __call__(self, model, inputs, targets, loss):
        self.heat = nn.Parameter(torch.ones(()))
        return self.heat * loss(inputs, targets)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("detached", r"line \d+\) must return what to minimise"),
        ("of_the_inputs", "does not depend on the model"),
        ("short", r"test_own_step.py, line \d+\): ValueError: loss needs a class"),
        ("Late", "makes parameters while it trains"),
    ],
)
def test_a_faulty_step_is_named(name, message):
    with pytest.raises(InputError, match=message):
        check_stack(Recipe("mlp", step=f"{HERE}:{name}"), [Member(0)], (4,), 3)
