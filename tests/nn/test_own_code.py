"""A user's training code gives what a plain PyTorch loop gives."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from marginlab._errors import InputError
from marginlab.nn import Member, Recipe, train_stack
from tests.nn.support import assert_same_bits, table

HERE = __name__
# One batch holds all the rows, so that their order is of no account.
RECIPE = Recipe(f"{HERE}:network", epochs=12, batch_size=100, learning_rate=0.03, weight_decay=0.1)
X, Y, X_TEST, Y_TEST = DATA = table()


def network(shape, classes, dropout=0.0, frozen=False, softmax=False):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        body = nn.Sequential(
            nn.Linear(shape[0], 6), nn.BatchNorm1d(6) if frozen else nn.Identity(), nn.Tanh()
        )
        head = nn.Linear(6, classes)
    if frozen:
        body.eval().requires_grad_(False)
    return nn.Sequential(body, nn.Dropout(dropout), head, *[nn.Softmax(1)] * softmax)


BODY = nn.Linear(4, 6)


def around_one_body(shape, classes):
    return nn.Sequential(BODY, nn.Linear(6, classes))


class Tempered(nn.Module):
    def __init__(self):
        super().__init__()
        self.heat = nn.Parameter(torch.ones(()))

    def forward(self, scores, targets):
        return F.cross_entropy(scores * self.heat, targets)


CENTRES = torch.zeros(3, 6)


def running_centres(scores, targets, features, weight):
    CENTRES.lerp_(torch.stack([features[targets == each].mean(0) for each in range(3)]).detach(), 0.5)
    return (features - CENTRES[targets]).square().mean()


def blend_with_the_mean(inputs, targets, n_classes):
    one_hot = F.one_hot(targets, n_classes).float()
    return inputs.lerp(inputs.mean(0), 0.3), one_hot.lerp(one_hot.mean(0), 0.3)


def plain_loop(
    loss=F.cross_entropy, penalty=None, optimizer=None, schedule=None, batch=None, average=None, **shape
):
    rows, test_rows = (torch.tensor((each - X.mean(0)) / X.std(0)).float() for each in (X, X_TEST))
    net, targets = network([4], 3, **shape), torch.tensor(Y)
    parameters = [*net.parameters(), *(loss.parameters() if isinstance(loss, nn.Module) else ())]
    optimizer = optimizer(parameters) if optimizer else torch.optim.AdamW(parameters, 0.03, weight_decay=0.1)
    schedule = schedule and schedule(optimizer)
    sums = [torch.zeros_like(each) for each in net.parameters()]
    inputs, wanted = batch(rows, targets, 3) if batch else (rows, targets)

    def closure():
        optimizer.zero_grad()
        value = loss(net(inputs), wanted) + (penalty(None, wanted, net[0](inputs), None) if penalty else 0)
        with torch.enable_grad():
            value.backward()
        return value

    for _ in range(RECIPE.epochs):
        optimizer.step(torch.enable_grad()(closure))
        if schedule:
            schedule.step()
        for total, each in zip(sums, net.parameters(), strict=True):
            total.lerp_(each.detach(), 1 - (average or 0))
    for total, each in zip(sums, net.parameters(), strict=True):
        each.data = total / (1 - (average or 0) ** RECIPE.epochs)
    return net.eval()(test_rows).detach().numpy()


def assert_as_plain(expected, member=None, **settings):
    (result,) = train_stack(replace(RECIPE, **settings), [member or Member(0)], *DATA)
    np.testing.assert_allclose(result.model.scores(X_TEST), expected, atol=2e-3)
    assert np.abs(expected - plain_loop()).max() > 0.02


def test_a_loss_with_a_parameter_is_trained():
    assert_as_plain(plain_loop(Tempered()), Member(0, f"{HERE}:Tempered"))


def test_a_penalty_with_state_starts_afresh_for_each_net(monkeypatch):
    member = Member(0, penalty=f"{HERE}:running_centres")
    monkeypatch.setitem(globals(), "CENTRES", torch.zeros(3, 6))
    assert_as_plain(plain_loop(penalty=running_centres), member)
    together = train_stack(RECIPE, [replace(member, seed=1), member], *DATA)
    assert_same_bits(together[1:], train_stack(RECIPE, [member], *DATA), X_TEST)


def test_a_frozen_body_stays_as_it_is():
    assert_as_plain(plain_loop(frozen=True), network_args={"frozen": True})


def test_a_network_keeps_its_own_dropout_unless_the_method_sets_one():
    def loss(member, rate):
        return train_stack(replace(RECIPE, network_args={"dropout": rate}), [member], *DATA)[0].curves["loss"]

    assert loss(Member(0), 0.5) == loss(Member(0, dropout=0.5), 0.1) != loss(Member(0), 0.0)


def test_runs_share_no_weights():
    recipe, before = replace(RECIPE, network=f"{HERE}:around_one_body"), copy.deepcopy(BODY.state_dict())
    assert_same_bits(*(train_stack(recipe, [Member(0)], *DATA) for _ in range(2)), X_TEST)
    torch.testing.assert_close(BODY.state_dict(), before)


def test_a_network_that_ends_in_a_softmax_is_refused():
    with pytest.raises(InputError, match="must end in its scores"):
        train_stack(replace(RECIPE, network_args={"softmax": True}), [Member(0)], *DATA)


def test_a_batch_may_have_soft_targets():
    assert_as_plain(plain_loop(batch=blend_with_the_mean), batch=f"{HERE}:blend_with_the_mean")


def test_an_optimizer_may_need_a_closure():
    from examples.ideas.ideas import SAM

    expected = plain_loop(optimizer=lambda each: SAM(each, 0.5, lr=0.03, weight_decay=0.1))
    assert_as_plain(expected, optimizer="examples.ideas.ideas:SAM", optimizer_args={"rho": 0.5})


def test_any_optimizer_and_schedule():
    expected = plain_loop(
        optimizer=lambda each: torch.optim.RMSprop(each, 0.03, weight_decay=0.1),
        schedule=lambda optimizer: torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.7),
    )
    own = {"optimizer": "torch.optim:RMSprop", "schedule": "torch.optim.lr_scheduler:ExponentialLR"}
    assert_as_plain(expected, schedule_args={"gamma": 0.7}, **own)


@pytest.mark.parametrize("decay", [0.8, 0.999])
def test_averaged_weights(decay):
    assert_as_plain(plain_loop(average=decay), average=decay)


def test_early_stopping_keeps_the_best_epoch():
    noisy = X, np.random.default_rng(0).permutation(Y), X_TEST, Y_TEST
    recipe = replace(RECIPE, epochs=200, validation_share=0.3, decay_every=999)
    (stopped,) = train_stack(replace(recipe, patience=5), [Member(0)], *noisy)
    (short,) = train_stack(replace(recipe, epochs=len(stopped.curves["epoch"]) - 5), [Member(0)], *noisy)
    assert short.curves["validation_accuracy"][-1] == max(stopped.curves["validation_accuracy"])
    np.testing.assert_allclose(stopped.model.scores(X_TEST), short.model.scores(X_TEST), atol=1e-6)


@pytest.mark.parametrize(
    ("member", "settings"),
    [
        (Member(0, f"{HERE}:Tempered", penalty=f"{HERE}:running_centres"), {}),
        (Member(0), {"optimizer": f"{HERE}:Restless"}),
        (
            Member(0),
            {
                "optimizer": "torch.optim:Adam",
                "schedule": "torch.optim.lr_scheduler:OneCycleLR",
                "schedule_args": {"max_lr": 0.1},
            },
        ),
        (
            Member(0),
            {"average": 0.9, "patience": 9, "validation_share": 0.2, "batch": f"{HERE}:blend_with_the_mean"},
        ),
    ],
)
def test_own_code_resumes_exactly(tmp_path, member, settings):
    def kill(done):
        if done == 5:
            raise KeyboardInterrupt

    recipe, seen = replace(RECIPE, **settings), []
    saving = {"checkpoint": tmp_path / "checkpoint", "checkpoint_seconds": 0}
    with pytest.raises(KeyboardInterrupt):
        train_stack(recipe, [member], *DATA, on_epoch=kill, **saving)
    assert_same_bits(
        train_stack(recipe, [member], *DATA, on_epoch=seen.append, **saving),
        train_stack(recipe, [member], *DATA),
        X_TEST,
    )
    assert seen[0] == 6


STEPS = [0]


class Restless(torch.optim.SGD):
    """Counts its steps in its module, draws from NumPy, and clears the gradients in place."""

    def step(self, closure):
        STEPS[0] += 1
        self.zero_grad(set_to_none=False)
        closure()
        self.param_groups[0]["lr"] = 0.01 * STEPS[0] * (1 + 1e-5 * np.random.rand())  # noqa: NPY002
        super().step()


def test_an_optimizer_has_its_own_module_and_random_numbers(monkeypatch):
    monkeypatch.setitem(globals(), "STEPS", [0])
    assert_as_plain(
        plain_loop(optimizer=lambda each: Restless(each, weight_decay=0.1)), optimizer=f"{HERE}:Restless"
    )
    assert_same_bits(
        *zip(train_stack(replace(RECIPE, optimizer=f"{HERE}:Restless"), [Member(0)] * 2, *DATA)), X_TEST
    )
