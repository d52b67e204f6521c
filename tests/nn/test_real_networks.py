"""What photos need: normalisation by channel, an image size, batch norm and a validation curve."""

import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.metrics import log_loss
from torch import nn

from marginlab._errors import InputError
from marginlab.nn import Member, Recipe, load_network, train_stack
from marginlab.nn._inputs import resize
from marginlab.nn._validation import hold_out
from tests.nn.support import OWN, assert_same_bits, images, table

HERE = "tests.nn.test_real_networks"
BATCHES = []


class Spy(nn.Module):
    def forward(self, x):
        if self.training:
            sys.modules[HERE].BATCHES.append(x)  # each net has its own copy of this module
        return x


def spied(shape, classes, kernel=1, norm=False):
    body = nn.Conv2d(shape[0], 2, kernel), nn.BatchNorm2d(2) if norm else nn.Identity()
    return nn.Sequential(Spy(), *body, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(2, classes))


def batches_seen(data, network_args=None, member=None, **settings):
    BATCHES.clear()
    recipe = Recipe(f"{HERE}:spied", network_args or {}, epochs=1, **settings)
    (result,) = train_stack(recipe, [member or Member(0)], *data)
    assert not result.diverged
    return list(BATCHES)


def test_each_channel_has_its_own_normalisation():
    X, *rest = images(shape=(3, 16, 16))
    X[:] = 51
    (x,) = batches_seen((X, *rest), mean=[0.1, 0.2, 0.4], std=(0.5, 1, 0.1), batch_size=100)
    np.testing.assert_allclose(x.mean((0, 2, 3)), [0.2, 0, -2], atol=1e-5)


@pytest.mark.parametrize("side", [5, 24])
def test_images_are_scaled_as_pillow_scales_them(side):
    x = torch.rand(2, 3, 1, 16, 12)
    expected = Image.fromarray(x[1, 2, 0].numpy()).resize((side, side), Image.Resampling.BILINEAR)
    np.testing.assert_allclose(resize(x, side)[1, 2, 0], expected, atol=1e-5)


@pytest.mark.slow
def test_a_net_keeps_its_image_size_in_its_file(tmp_path):
    data = images(shape=(1, 14, 8))  # too narrow for LeNet
    recipe = Recipe(epochs=8, image_size=16, learning_rate=0.003)
    result, _ = train_stack(recipe, [Member(0), Member(1, augment=True)], *data)
    assert result.metrics["accuracy"] > 90
    result.model.save(tmp_path / "net.npz")
    loaded = load_network(tmp_path / "net.npz")
    assert loaded.input_shape == (1, 14, 8)
    np.testing.assert_allclose(loaded.scores(data[2]), result.model.scores(data[2]), atol=1e-5)


@pytest.mark.parametrize(
    ("network_args", "sizes"),
    [
        ({"kernel": 16, "norm": True}, [32, 33]),
        ({"kernel": 15, "norm": True}, [32, 32, 1]),
        ({"kernel": 16}, [32, 32, 1]),
    ],
)
def test_a_lone_last_row_joins_the_batch_before_only_where_batch_norm_would_fail(network_args, sizes):
    assert [len(x) for x in batches_seen(images(train=65), network_args)] == sizes


def test_batch_norm_on_rows_survives_a_lone_row_and_refuses_batches_of_one():
    (result,) = train_stack(Recipe(OWN, epochs=2, batch_size=128), [Member(0, dropout=0.1)], *table(129))
    assert not result.diverged
    with pytest.raises(InputError, match="batch norm, which cannot train on batches of one"):
        train_stack(Recipe(OWN, batch_size=1), [Member(0)], *table())


def test_the_validation_curve_comes_from_training_rows_that_are_not_trained_on(tmp_path):
    X, y, X_test, _ = data = table()
    recipe, rows = Recipe("mlp", epochs=3, validation_share=0.25), np.arange(12, 72)
    kept, held = hold_out(rows, y, 0.25, seed=4)
    assert sorted([*kept, *held]) == list(rows)
    assert list(np.bincount(y[held])) == [5, 5, 5]

    arguments, options = (recipe, [Member(4, rows=rows)], *data), {"checkpoint": tmp_path / "stack.npz"}
    (result,) = train_stack(*arguments, **options, checkpoint_seconds=0)
    plain = train_stack(replace(recipe, validation_share=0), [Member(4, rows=kept)], *data)
    assert_same_bits([result], plain, X_test)
    assert set(plain[0].curves) == {"epoch", "loss", "accuracy"}
    scores = torch.from_numpy(result.model.scores(X[held])).double()
    assert result.curves["validation_accuracy"][2] == pytest.approx(
        100 * np.mean(scores.numpy().argmax(1) == y[held])
    )
    assert result.curves["validation_log_loss"][2] == pytest.approx(
        log_loss(y[held], scores.softmax(1)), 1e-5
    )
    chosen = [Member(4, rows=kept, validation_rows=held)]
    assert train_stack(replace(recipe, validation_share=0), chosen, *data)[0].curves == result.curves
    assert train_stack(*arguments, **options)[0].curves == result.curves


def test_a_balanced_epoch_draws_each_class_equally_often():
    X, _, X_test, y_test = images(train=61)
    y = np.repeat([0, 1, 2], [50, 8, 3])
    X[:] = np.arange(61)[:, None, None, None]
    seen = batches_seen((X, y, X_test, y_test), member=Member(0, balanced=True), mean=0, std=1 / 255)
    rows = torch.cat(seen)[:, 0, 0, 0].round().long().numpy()
    assert sorted(np.bincount(y[rows])) == [20, 20, 21]
    times = np.bincount(rows)
    assert (set(times[:50]), set(times[50:58])) == ({0, 1}, {2, 3})
