import numpy as np
import pytest
import torch
from scipy.stats import ks_2samp
from torchvision import transforms
from torchvision.transforms import functional as TF

from marginlab.nn._augment import augment, draw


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
