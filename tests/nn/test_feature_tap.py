import copy
import pickle

import pytest
import torch
import torchvision
from torch import nn

from marginlab.nn import FeatureTap


def test_it_finds_a_resnets_features_and_weights():
    model, x = torchvision.models.resnet18(num_classes=7), torch.randn(2, 3, 32, 32)
    untapped = model(x)
    with FeatureTap(model) as tap:
        assert torch.equal(model(x), untapped)
        assert tap.weight is model.fc.weight
        assert torch.equal(model.fc(tap.features), untapped)
        tap.features.square().sum().backward()
    assert model.conv1.weight.grad.any()
    model(x)
    with pytest.raises(RuntimeError, match="call the model"):
        _ = tap.features


@pytest.mark.parametrize("inplace", [False, True])
def test_features_come_from_before_the_dropout(inplace):
    model, x = (
        nn.Sequential(nn.Linear(3, 20), nn.Dropout(inplace=inplace), nn.Linear(20, 2)),
        torch.randn(4, 3),
    )
    tap = FeatureTap(model)
    model(x)
    assert torch.equal(tap.features, model[0](x))


def test_the_head_is_the_last_layer_to_run_unless_named():
    class Reordered(nn.Module):
        def __init__(self):
            super().__init__()
            self.last, self.first = nn.Linear(4, 2), nn.Linear(3, 4)

        def forward(self, x):
            return self.last(self.first(x))

    model = Reordered()
    found, named = FeatureTap(model), FeatureTap(model, "first")
    model(torch.randn(1, 3))
    assert found.weight is model.last.weight
    assert named.weight is model.first.weight


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_model_is_copied_in_the_middle_of_a_step(duplicate):
    model, x = nn.Sequential(nn.Linear(3, 5), nn.Dropout(), nn.Linear(5, 2)), torch.randn(4, 3)
    tap = FeatureTap(model)
    model(x)
    features = tap.features
    other, other_tap = duplicate((model, tap))
    other(2 * x)
    assert tap.features is features
    assert other_tap.weight is other[2].weight
    assert torch.equal(other_tap.features, model[0](2 * x))
    other_tap.close()
    assert not other[2]._forward_hooks
    assert model[2]._forward_hooks


def test_weights_are_averaged_during_training():
    model, x = nn.Sequential(nn.Linear(3, 5), nn.Linear(5, 2)), torch.randn(4, 3)
    tap, weights = FeatureTap(model), []
    model(x)
    averaged = torch.optim.swa_utils.AveragedModel(model)
    for _ in range(3):
        model(x)
        averaged(x)
        (gradient,) = torch.autograd.grad(tap.features.square().sum(), model[0].weight)
        model[0].weight.data -= 0.01 * gradient
        averaged.update_parameters(model)
        weights.append(model[0].weight.detach().clone())
    torch.testing.assert_close(averaged.module[0].weight, torch.stack(weights).mean(0))


def test_mistakes_are_named():
    with pytest.raises(ValueError, match=r"ReLU has no nn\.Linear"):
        FeatureTap(nn.ReLU())
    with pytest.raises(ValueError, match="'fc' is not one of the model's linear layers: 0"):
        FeatureTap(nn.Sequential(nn.Linear(1, 1)), "fc")
