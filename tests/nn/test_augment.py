import numpy as np
import pytest
import torch
from scipy.stats import ks_2samp
from torchvision import transforms
from torchvision.transforms import functional as TF

from marginlab.nn import Member, Recipe
from marginlab.nn._augment import augment, draw, draw_flip_crop, flip_crop
from marginlab.nn._batches import TrainingSet


def with_torchvision(image, degrees, shift_x, shift_y, scale, brightness, contrast, brightness_first):
    image = TF.affine(image, degrees, [int(shift_x), int(shift_y)], scale, [0.0, 0.0], fill=0)
    if brightness_first:
        return TF.adjust_contrast(TF.adjust_brightness(image, brightness), contrast)
    return TF.adjust_brightness(TF.adjust_contrast(image, contrast), brightness)


@pytest.mark.parametrize("shape", [(1, 28, 28), (3, 32, 32), (3, 17, 30)])
def test_the_same_draws_give_torchvisions_images(shape):
    images = torch.rand(200, *shape)
    draws = draw(np.random.default_rng(0), 200, *shape[1:])
    expected = torch.stack([with_torchvision(x, *row) for x, row in zip(images, draws.tolist(), strict=True)])
    errors = (augment(images, torch.from_numpy(draws)) - expected).abs().amax(1)
    # Rounding decides a source point that lies within 1e-6 of the edge between two pixels.
    assert (errors > 1e-3).sum() <= 3
    assert (errors.amax((1, 2)) < 1e-6).sum() >= 197


def test_draws_have_torchvisions_distributions():
    expected = []
    for _ in range(2000):
        angle, shift, scale, _ = transforms.RandomAffine.get_params(
            [-20, 20], [0.1, 0.1], [0.9, 1.1], None, [48, 28]
        )
        order, brightness, contrast, *_ = transforms.ColorJitter.get_params(
            [0.8, 1.2], [0.8, 1.2], None, None
        )
        expected.append([angle, *shift, scale, brightness, contrast, order.argsort().diff()[0] > 0])
    draws = draw(np.random.default_rng(0), 2000, height=28, width=48)
    assert ks_2samp(draws, np.array(expected, dtype=np.float32), method="asymp").pvalue.min() > 1e-3
    assert np.abs(np.corrcoef(draws.T) - np.eye(7)).max() < 0.1


def test_elastic_distortion_moves_pixels_smoothly_by_the_share_asked_for():
    plain = draw(np.random.default_rng(0), 2_000, 40, 60)
    draws = draw(np.random.default_rng(0), 2_000, 40, 60, elastic=0.02)
    np.testing.assert_array_equal(draws[:, :7], plain)
    draws[:, :7] = [0, 0, 0, 1, 1, 1, 0]
    # Each pixel holds its own position, as shares of the sides.
    ramps = torch.stack(torch.meshgrid(torch.arange(40) / 40, torch.arange(60) / 60, indexing="ij"))
    shifts = (augment(ramps.repeat(2_000, 1, 1, 1), torch.from_numpy(draws)) - ramps)[..., 6:-6, 8:-8]
    np.testing.assert_allclose(shifts.std(0), 0.02, rtol=0.08)
    assert shifts.mean(0).abs().max() < 0.003
    assert shifts.diff(dim=3).std() < 0.2 * shifts.std() < (shifts[..., 0] - shifts[..., -1]).std()


@pytest.mark.parametrize(("shape", "reach"), [((3, 32, 32), (4, 4)), ((1, 15, 41), (2, 5))])
def test_flips_and_crops_are_torchvisions(shape, reach):
    draws = draw_flip_crop(np.random.default_rng(0), 3_000, *shape[1:])
    for column, values in zip(draws.T, [range(2), *(range(-most, most + 1) for most in reach)], strict=True):
        found, counts = np.unique(column, return_counts=True)
        assert found.tolist() == list(values)
        assert counts.min() > 0.7 * counts.max()

    images = torch.rand(100, *shape)
    changed = flip_crop(images, torch.from_numpy(draws[:100]))
    for image, result, (mirrored, down, across) in zip(images, changed, draws[:100].tolist(), strict=True):
        crop = TF.crop(TF.pad(image, [8]), 8 + down, 8 + across, *shape[1:])
        assert torch.equal(result, TF.hflip(crop) if mirrored else crop)


def test_the_recipe_chooses_flips_and_crops_for_the_members_that_augment():
    X = np.zeros((60, 1, 16, 16), np.uint8)
    X[:, 0, 8, 3] = 255
    recipe = Recipe(batch_size=60, mean=0, std=1, augmentation="flip-crop")
    data = TrainingSet(
        recipe, [Member(0), Member(0, augment=True)], X, np.arange(60) % 2, 2, torch.device("cpu")
    )
    [((plain, changed), _)] = data.batches(0, ())
    assert changed.unique().tolist() == [0, 1]
    assert set(plain.nonzero()[:, 3].tolist()) == {3}
    assert set(changed.nonzero()[:, 3].tolist()) == {1, 2, 3, 4, 5, 10, 11, 12, 13, 14}
