import numpy as np
import pytest
import torch

from marginlab.nn import Member, Recipe
from marginlab.nn._batches import TrainingSet
from tests.nn.support import images, table


def epoch_of(members, X, y, epoch=0, **recipe):
    """Inputs, labels and any masks of a whole epoch, each as (stack, rows, ...)."""
    data = TrainingSet(Recipe(**recipe), members, X, y, 3, torch.device("cpu"))
    return [torch.cat(parts, dim=1) for parts in zip(*data.batches(epoch, (50,)), strict=True)]


def test_each_net_sees_its_rows_once_an_epoch_in_its_own_order():
    X, y = np.arange(400, dtype=np.float32)[:, None], np.arange(400) % 3
    members = [Member(0, rows=np.arange(150)), Member(1, rows=np.arange(150)), Member(0, rows=np.r_[250:400])]
    x, one_hot = epoch_of(members, X, y, mean=0, std=1)
    seen = x[..., 0].long()
    assert seen.sort().values.tolist() == [member.rows.tolist() for member in members]
    assert torch.equal(one_hot.argmax(2), seen % 3)
    assert not torch.equal(seen[0], seen[1])
    assert not torch.equal(x[0], epoch_of(members, X, y, epoch=1, mean=0, std=1)[0][0])


def test_dropout_masks_are_scaled_and_independent():
    members = [Member(0, dropout=0.2), Member(1, dropout=0.2), Member(0)]
    masks, later = (epoch_of(members, *table(256)[:2], epoch)[2] for epoch in (0, 1))
    assert masks[0].unique().tolist() == [0, 1.25]
    assert masks[0].mean().item() == pytest.approx(1, abs=0.02)
    assert masks[2].unique().tolist() == [1]
    halves = torch.stack([masks[0, :128], masks[0, 128:], masks[1, :128], later[0, :128]]).flatten(1)
    assert (halves.corrcoef() - torch.eye(4)).abs().max() < 0.05


def test_augmentation_is_fresh_for_each_image_and_comes_before_normalisation():
    X, y = images(200)[:2]
    X = X[[0] * 200]
    members = [Member(0, augment=True), Member(0), Member(1, augment=True)]
    x, later = (epoch_of(members, X, y, epoch, mean=0.5, std=0.25)[0] for epoch in (0, 1))
    assert len(torch.cat([x[0], x[2], later[0]]).unique(dim=0)) == 600
    torch.testing.assert_close(x[1], (torch.from_numpy(X) / 255 - 0.5) / 0.25)
    assert (x[0].min(), x[0].max()) == (-2, 2)


@pytest.mark.parametrize("data", [table(), images(shape=(3, 16, 16))], ids=["table", "images"])
def test_default_normalisation_uses_only_the_nets_own_rows(data):
    members = [Member(0, rows=np.arange(30)), Member(0, rows=np.arange(30, 60))]
    std, mean = torch.std_mean(epoch_of(members, *data[:2])[0].transpose(1, 2).flatten(2), 2, correction=0)
    np.testing.assert_allclose(mean, 0, atol=1e-4)
    np.testing.assert_allclose(std, 1, atol=1e-4)


def test_a_constant_column_becomes_zero():
    X, y = table()[:2]
    X[:, 1] = 0.1
    assert not epoch_of([Member(0)], X.astype(np.float32), y)[0][..., 1].any()


def test_a_constant_channel_stays_small():
    X, y = images(shape=(3, 16, 16))[:2]
    X[:, 1] = 77
    assert epoch_of([Member(0)], X, y)[0][:, :, 1].abs().max() < 1e-6
