"""Attacks and corruptions, against exact answers and against SciPy."""

import numpy as np
import pytest
from scipy import ndimage

from marginlab.datasets.dataset import Part
from marginlab.methods.machines.machine import FittedMachine
from marginlab.methods.nets._fitted import FittedNet
from marginlab.nn import Member, Recipe, train_stack
from marginlab.study.evaluation.corruptions import corruption
from marginlab.study.evaluation.scoring import Subject, evaluate
from marginlab.study.planning.plan import Evaluation
from marginlab.svm import GAMMClassifier, PegasosClassifier, TunedGAMMClassifier

RANDOM = np.random.default_rng(0)
IMAGES = RANDOM.choice(np.array([0, 10, 128, 250, 255], np.uint8), (400, 1, 12, 12))
IMAGE_CLASSES = (IMAGES[:, 0, :6].mean(axis=(1, 2)) > IMAGES[:, 0, 6:].mean(axis=(1, 2))).astype(int)
ROWS = (RANDOM.normal(size=(400, 5)) * [1, 10, 100, 0.1, 0] + 3).astype(np.float32)
ROW_CLASSES = (ROWS[:, 0] + ROWS[:, 1] / 10 > 3.3).astype(int)


def scores_under(model, X, y, **settings):
    test = Evaluation("", next(iter(settings)), settings, {})
    return next(evaluate(test, [Subject(model)], Part(X, y), X, 1 + y.max()))


def accuracy_under(model, X, y, **settings):
    return np.mean(scores_under(model, X, y, **settings).predicted == y)


@pytest.mark.parametrize("attack", [{"attack": "fgsm"}, {"attack": "pgd", "steps": 40}])
@pytest.mark.parametrize(("X", "y", "epsilon"), [(IMAGES, IMAGE_CLASSES, 0.03), (ROWS, ROW_CLASSES, 0.3)])
def test_on_a_linear_model_an_attack_finds_the_exact_worst_case(attack, X, y, epsilon):
    rows = X.reshape(len(X), -1) / (255 if X.ndim == 4 else 1)
    machine = PegasosClassifier(alpha=0.01, scale=True, random_state=0).fit(rows, y)
    signs = np.where(machine.plane_labels_ == 1, 1, -1)
    w, b, side = signs @ machine.coef_, signs @ machine.intercept_, 2 * y[:, None] - 1
    worst = rows - epsilon * (1 if X.ndim == 4 else rows.std(axis=0)) * np.sign(w) * side
    exact = np.mean(((worst.clip(0, 1) if X.ndim == 4 else worst) @ w + b) * side[:, 0] > 0)
    assert 0.2 < exact < machine.score(rows, y) - 0.1
    assert accuracy_under(FittedMachine(machine), X, y, **attack, epsilon=epsilon) == exact


@pytest.mark.parametrize(
    "machine",
    [
        GAMMClassifier(random_state=0),
        TunedGAMMClassifier(
            n_models=2,
            random_state=0,
            fixed={"alpha": 0.01, "scale": True, "clone_prob": 0.2, "prune_strength": 10, "average": 0.1},
        ),
    ],
)
def test_a_machines_gradient_is_the_slope_of_its_scores(machine):
    X = RANDOM.normal(size=(300, 2)).astype(np.float32)
    model = FittedMachine(machine.fit(X, np.where(X[:, 0] * X[:, 1] > 0, 0, 1 + (X[:, 0] > 0))))
    weights, step = np.tile(np.float32([1, -1, 0]), (300, 1)), np.float32([1e-3, 0])
    slopes = ((model.scores(X + step) - model.scores(X - step)) * weights).sum(axis=1) / 2e-3
    assert np.mean(np.isclose(model.differentiate(X)[1](weights)[:, 0], slopes, rtol=0.02, atol=0.02)) > 0.9


def test_large_scores_do_not_pass_for_robustness_and_pgd_is_never_weaker_than_fgsm():
    X, y = IMAGES[:150], IMAGE_CLASSES[:150]
    recipe = Recipe(network="lenet", epochs=15, learning_rate=0.003, batch_size=32)
    net = FittedNet(train_stack(recipe, [Member(0)], X, y, X, y)[0].model, "logits")
    assert np.allclose(net.differentiate(X / np.float32(255))[0], net.scores(X), atol=1e-4)
    fgsm = scores_under(net, X, y, attack="fgsm", epsilon=0.06).predicted == y
    pgd = scores_under(net, X, y, attack="pgd", epsilon=0.06, steps=10).predicted == y
    assert not (pgd & ~fgsm).any() and 0 < pgd.mean() < np.mean(net.decide(X)[1] == y) - 0.1
    assert accuracy_under(net, X, y, attack="pgd", epsilon=0.06, steps=10, exhaustive=True) == pgd.mean()
    for parameter in net.network._network.head.parameters():
        parameter.data *= 1024
    assert accuracy_under(net, X, y, attack="pgd", epsilon=0.06, steps=10) == pgd.mean()


def test_corruptions_of_images_are_the_usual_ones():
    images = RANDOM.random((3, 2, 9, 12), np.float32)

    def corrupted(kind, strength):
        return corruption(kind, strength, np.ones(1, np.float32))(images.copy(), 0)

    assert np.allclose(
        corrupted("blur", 1.5), ndimage.gaussian_filter(images, (0, 0, 1.5, 1.5), mode="nearest")
    )
    turned = ndimage.rotate(images, 25, axes=(3, 2), reshape=False, order=1, mode="grid-constant")
    assert np.allclose(corrupted("rotate", 25), turned, atol=1e-5)
    assert np.allclose(corrupted("contrast", 0.75).std(axis=(1, 2, 3)), images.std(axis=(1, 2, 3)) / 4)
    assert np.array_equal(corrupted("noise", 0.3), corrupted("noise", 0.3))
    assert (corrupted("noise", 0.3) - images).std() == pytest.approx(0.3, rel=0.1)


def test_noise_on_rows_is_in_each_columns_standard_deviations():
    seen = []

    class Spy(FittedMachine):
        def decide(self, X):
            seen.append(X)
            return super().decide(X)

    machine = PegasosClassifier(random_state=0).fit(ROWS, ROW_CLASSES)
    scores_under(Spy(machine), ROWS, ROW_CLASSES, corrupt="noise", strength=0.5)
    assert (seen[0] - ROWS).std(axis=0) == pytest.approx(0.5 * ROWS.std(axis=0), rel=0.1)
