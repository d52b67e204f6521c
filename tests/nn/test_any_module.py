"""Any module trains, follows its seed, and is saved and resumed as it was trained."""

import itertools
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from marginlab._errors import InputError
from marginlab.nn import Member, Recipe, ValidationMetric, load_network, train_stack
from marginlab.nn._own_terms import OwnCode
from tests.nn.support import assert_same_bits, images
from tests.nn.test_own_code import DATA, RECIPE, X_TEST, X, Y, network, plain_loop

HERE = __name__


def trained(name, member=None, **settings):
    return train_stack(replace(RECIPE, network=f"{HERE}:{name}", **settings), [member or Member(0)], *DATA)[0]


class Cosine(nn.Module):
    """Its hidden layer is as wide as the classes are many, and so could pass for the last."""

    def __init__(self, shape, classes):
        super().__init__()
        torch.manual_seed(0)
        self.body, self.directions = nn.Linear(shape[0], classes), nn.Parameter(torch.randn(classes, classes))

    def forward(self, x):
        return 5 * F.normalize(self.body(x)) @ F.normalize(self.directions).T


def calm(scores, targets, features, weight):
    return 0.01 * scores.square().mean()


def test_a_cosine_head_trains_as_in_a_plain_loop_and_has_no_margin_term():
    net, rows = Cosine([4], 3), [torch.tensor((each - X.mean(0)) / X.std(0)).float() for each in (X, X_TEST)]
    optimizer = torch.optim.AdamW(net.parameters(), 0.03, weight_decay=0.1)
    for _ in range(RECIPE.epochs):
        optimizer.zero_grad()
        (F.cross_entropy(scores := net(rows[0]), torch.tensor(Y)) + calm(scores, 0, 0, 0)).backward()
        optimizer.step()
    result = trained("Cosine", Member(0, penalty=f"{HERE}:calm"))
    np.testing.assert_allclose(result.model.scores(X_TEST), net(rows[1]).detach(), atol=2e-3)
    assert "radius2" not in result.metrics
    with pytest.raises(InputError, match="no z and no w"):
        trained("Cosine", Member(0, beta=1e-3))
    with pytest.raises(InputError, match="no features"):
        result.model.features(X_TEST)
    with pytest.raises(InputError, match="got None for features"):
        trained("Cosine", Member(0, penalty="tests.nn.test_own_code:running_centres"))


def ending(shape, classes, layer):
    return nn.Sequential(nn.Linear(shape[0], classes), getattr(nn, layer)(*[1] * ("max" in layer)))


@pytest.mark.parametrize("layer", ["LogSoftmax", "Sigmoid", "LogSigmoid"])
def test_a_network_must_end_in_its_scores(layer):
    with pytest.raises(InputError, match="must end in its scores"):
        trained("ending", network_args={"layer": layer})


class Dicey(nn.Module):
    def __init__(self, shape, classes):
        super().__init__()
        self.last = nn.Linear(shape[0], classes)
        self.last.weight.data = torch.tensor(np.random.randn(classes, shape[0])).float()  # noqa: NPY002

    def forward(self, x):
        return self.last(x + random.random() + np.random.rand() + torch.randn_like(x))  # noqa: NPY002


def test_the_seed_decides_all_that_a_network_draws_and_the_callers_generators_stay():
    def scores(seed, callers):
        for seed_one in (random.seed, np.random.seed, torch.manual_seed):
            seed_one(callers)
        found = trained("Dicey", Member(seed)).model.scores(X_TEST)
        assert random.random() == random.Random(callers).random()
        return found.tolist()

    assert scores(0, 1) == scores(0, 2) != scores(1, 1)


class Waves(nn.Module):
    def __init__(self, shape, classes, registered=False):
        super().__init__()
        self.last = nn.Linear(8, classes)
        keep = self.register_buffer if registered else self.__setattr__
        keep("frequencies", torch.randn(shape[0], 8))

    def forward(self, x):
        return self.last((x @ self.frequencies).sin())


def test_a_net_is_saved_only_if_its_file_gives_its_scores(tmp_path):
    with pytest.raises(InputError, match=r"Waves cannot be saved.* its frequencies would be lost.*buffer"):
        trained("Waves").model.save(tmp_path / "net")
    with pytest.raises(InputError, match="its steps"):
        trained("Fading").model.save(tmp_path / "net")
    assert not list(tmp_path.iterdir())
    model = trained("Waves", network_args={"registered": True}).model
    model.save(tmp_path / "net")
    loaded = load_network(tmp_path / "net", trust=f"{HERE}:Waves")
    np.testing.assert_array_equal(loaded.scores(X_TEST), model.scores(X_TEST))


FOLDER, CALLS = Path("unused"), 0


class Fading(nn.Module):
    """It keeps state wherever Python allows."""

    passes = 0

    def __init__(self, shape, classes, with_iterator=False):
        super().__init__()
        self.hidden, self.last, self.steps, total = nn.Linear(shape[0], 8), nn.Linear(8, classes), 0, 0
        self.register_buffer("centre", torch.zeros(8))
        self.counter = itertools.count() if with_iterator else None

        def add():
            nonlocal total
            return (total := total + 1)

        self.add = add

    def forward(self, x):
        global CALLS
        z = self.hidden(x)
        if self.training and FOLDER:
            self.steps, Fading.passes, CALLS = self.steps + 1, Fading.passes + 1, CALLS + 1
            self.centre = 0.5 * self.centre + 0.5 * z.detach().mean(0)
            z = z * (1 + 0.01 * (Fading.passes + CALLS + self.add() + next(self.counter or iter([0]))))
        return self.last(z * (1 + self.steps / 10) - self.centre)


@pytest.mark.filterwarnings("ignore:a checkpoint cannot hold a count")
@pytest.mark.parametrize(("with_iterator", "first_epoch"), [(False, 6), (True, 1)])
def test_a_network_resumes_with_all_its_state_or_starts_again(tmp_path, with_iterator, first_epoch):
    def kill(done):
        if done == 5:
            raise KeyboardInterrupt

    arguments = {
        "network": f"{HERE}:Fading",
        "network_args": {"with_iterator": with_iterator},
        "average": 0.5,
    }
    call, seen = (replace(RECIPE, **arguments), [Member(0)], *DATA), []
    saving = {"checkpoint": tmp_path / "checkpoint", "checkpoint_seconds": 0}
    with pytest.raises(KeyboardInterrupt):
        train_stack(*call, on_epoch=kill, **saving)
    assert_same_bits(train_stack(*call, on_epoch=seen.append, **saving), train_stack(*call), X_TEST)
    assert seen[0] == first_epoch


def slow_body(named_parameters, lr, weight_decay):
    groups = [
        {"params": [each], "lr": lr / 10 if name.startswith("0.") else lr} for name, each in named_parameters
    ]
    return torch.optim.AdamW(groups, weight_decay=weight_decay)


def warm_up(optimizer, total_steps):
    return torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: (step + 1) / total_steps)


def test_an_optimizer_gets_the_parameters_names():
    names = [name for name, _ in network([4], 3).named_parameters()]
    expected = plain_loop(optimizer=lambda each: slow_body(zip(names, each, strict=True), 0.03, 0.1))
    (result,) = train_stack(replace(RECIPE, optimizer=f"{HERE}:slow_body"), [Member(0)], *DATA)
    np.testing.assert_allclose(result.model.scores(X_TEST), expected, atol=2e-3)


@pytest.fixture
def rates(monkeypatch):
    """Of each step of torch's SGD."""
    seen = []
    monkeypatch.setattr(torch.optim.SGD, "step", lambda self: seen.append(self.param_groups[0]["lr"]))
    return seen


@pytest.mark.filterwarnings("ignore:.*lr_scheduler.step")
def test_a_schedule_that_is_told_its_steps_runs_its_course(rates):
    recipe = replace(RECIPE, epochs=2, batch_size=10, optimizer="torch.optim:SGD", schedule=f"{HERE}:warm_up")
    train_stack(recipe, [Member(0)], *DATA)
    assert len(rates) > 10 and rates == pytest.approx(np.linspace(0, 0.03, len(rates) + 1)[1:])


@pytest.mark.parametrize("mode", ["min", "max"])
@pytest.mark.parametrize("higher_is_better", [True, False])
def test_a_plateau_and_early_stopping_follow_the_metric(rates, mode, higher_is_better):
    values = iter([np.nan, 5, 6, 7, 6, 5, 4, 4] if higher_is_better else [np.nan, 5, 4, 3, 4, 5, 6, 6])
    recipe = replace(RECIPE, optimizer="torch.optim:SGD", validation_share=0.2, patience=4)
    plateau = {"mode": mode, "patience": 1}
    recipe = replace(recipe, schedule="torch.optim.lr_scheduler:ReduceLROnPlateau", schedule_args=plateau)
    metric = ValidationMetric("mine", lambda *_: next(values), higher_is_better)
    (result,) = train_stack(recipe, [Member(0)], *DATA, metric=metric)
    assert result.details["kept_epoch"] == 4 and len(result.curves["validation_mine"]) == 8
    assert rates == pytest.approx([0.03] * 6 + [0.003] * 2)


def test_a_plateau_that_wants_a_rise_watches_the_accuracy():
    own = {"schedule": "torch.optim.lr_scheduler:ReduceLROnPlateau", "schedule_args": {"mode": "max"}}
    call = replace(RECIPE, epochs=30, validation_share=0.2, **own), [Member(0)], *DATA
    assert_same_bits(train_stack(*call), train_stack(*call, metric=ValidationMetric()), X_TEST)


PRIOR = torch.ones(3)


class Scattered:
    def __init__(self):
        self.alone, self.nested = torch.ones(1), {"a": [(torch.ones(1), nn.Linear(1, 1))]}

    def __call__(self, scores, targets):
        return self.alone, self.nested["a"][0][0], self.nested["a"][0][1].weight, PRIOR


def test_every_tensor_of_a_loss_moves_to_the_device():
    own = OwnCode("loss", f"{HERE}:Scattered", {}, 0, {}, torch.device("meta"))
    assert [each.device.type for each in own.call(None, None)] == ["meta"] * 4 and PRIOR.is_cpu


@pytest.mark.slow
def test_a_timm_network_has_its_own_normalisation_and_is_saved_whole(tmp_path):
    data, recipe = images(), Recipe("timm", {"name": "test_resnet"}, epochs=1)
    (result,) = train_stack(recipe, [Member(0, alpha=1e-3, beta=1e-3, dropout=0.1)], *data)
    assert result.model._moments.ravel().tolist() == [0.5, 0.5] and result.metrics["radius2"] > 0
    result.model.save(tmp_path / "net")
    np.testing.assert_array_equal(
        load_network(tmp_path / "net").scores(data[2]), result.model.scores(data[2])
    )
    for name in ("resnet_18", "hf-hub:someone/resnet18"):
        with pytest.raises(InputError, match=r"must name a model of timm, such as .*resnet18"):
            train_stack(replace(recipe, network_args={"name": name}), [Member(0)], *data)
