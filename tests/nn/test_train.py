import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.nets_baseline import lenet
from marginlab._errors import InputError
from marginlab.nn import FeatureTap, MarginBoundLoss, Member, Recipe, _training, train_stack
from marginlab.nn._random import Stream, generator, torch_seed
from tests.nn.support import MIXED, OWN, assert_close, assert_same_bits, images, table

UNAUGMENTED = [replace(member, augment=False) for member in MIXED]
STACKS = pytest.mark.parametrize(
    ("recipe", "members", "data"),
    [
        (Recipe(epochs=3), MIXED, images(150)),
        (Recipe("mlp", epochs=3), UNAUGMENTED, table()),
        (Recipe(OWN, {"width": 5}, epochs=3), UNAUGMENTED, table()),
    ],
    ids=["lenet", "mlp", "imported"],
)


@pytest.mark.parametrize(("loss", "rates"), [("ce", "steps"), ("mh", "steps"), ("mh", "cosine")])
def test_training_follows_a_plain_torch_loop(loss, rates):
    X, y, X_test, _ = data = images()
    recipe = Recipe(
        epochs=5, decay_every=2, decay_factor=0.5, weight_decay=2.0, mean=0.3, std=0.2, schedule=rates
    )
    (result,) = train_stack(recipe, [Member(7, loss, alpha=0.01, beta=0.002)], *data)

    torch.manual_seed(torch_seed(7, Stream.WEIGHTS))
    model, criterion = lenet(X.shape[1:], 3), MarginBoundLoss(loss, 0.01, 0.002)
    tap = FeatureTap(model)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-3, weight_decay=2.0)
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, 2, 0.5)
    if rates == "cosine":
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 5)
    x, x_test = ((torch.from_numpy(part) / 255 - 0.3) / 0.2 for part in (X, X_test))
    losses = np.zeros(5)
    for epoch in range(5):
        for rows in np.split(generator(7, Stream.ORDER, epoch).permutation(72), [32, 64]):
            value = criterion(model(x[rows]), torch.from_numpy(y[rows]), tap.features, tap.weight)
            optimizer.zero_grad()
            value.backward()
            optimizer.step()
            losses[epoch] += value.item() * len(rows) / 72
        schedule.step()
    np.testing.assert_allclose(result.curves["loss"], losses, rtol=1e-5)
    np.testing.assert_allclose(result.model.scores(X_test), model(x_test).detach(), atol=1e-4)
    np.testing.assert_allclose(result.model.features(X_test), tap.features.detach(), atol=1e-4)


@STACKS
def test_a_stacked_net_follows_the_same_net_alone(recipe, members, data):
    members = [replace(m, rows=np.arange(len(data[0]) - 4) + m.seed, test_rows=[m.seed, 9]) for m in members]
    for member, stacked in zip(members, train_stack(recipe, members, *data), strict=True):
        (alone,) = train_stack(recipe, [member], *data)
        assert_close(stacked, alone, data[2])
        assert stacked.metrics == pytest.approx(alone.metrics, rel=1e-3, abs=1e-4)


@STACKS
def test_evaluation_and_the_global_generator_do_not_change_the_training(recipe, members, data):
    state = torch.get_rng_state()
    quiet = train_stack(recipe, members, *data)
    assert torch.equal(torch.get_rng_state(), state)
    torch.manual_seed(1)
    watched = train_stack(replace(recipe, eval_every=2), members, *data, on_epoch=lambda _: torch.rand(3))
    assert_same_bits(quiet, watched, data[2])
    assert [value is None for value in quiet[0].curves["accuracy"]] == [True, True, False]
    assert [value is None for value in watched[0].curves["accuracy"]] == [True, False, False]


@pytest.mark.parametrize("network", ["lenet", "mlp"])
def test_every_setting_of_a_member_matters(network):
    changes = {"seed": 1, "loss": "mh", "augment": True}
    changes |= dict.fromkeys(("alpha", "beta", "dropout", "label_smoothing", "logit_penalty"), 0.1)
    members = [Member(0), *(replace(Member(0), **{name: value}) for name, value in changes.items())]
    data = images()
    plain, *others = (r.model.scores(data[2]) for r in train_stack(Recipe(network, epochs=3), members, *data))
    assert all(np.abs(scores - plain).max() > 1e-3 for scores in others)


def test_nets_learn_and_their_results_fit_json():
    epochs = []
    results = train_stack(Recipe(epochs=25), MIXED, *images(), on_epoch=epochs.append)
    assert epochs == results[0].curves["epoch"] == list(range(1, 26))
    assert min(result.metrics["accuracy"] for result in results) > 90
    for result in results:
        parts = [result.metrics, result.curves, result.details]
        assert json.loads(json.dumps(parts, allow_nan=False)) == parts


def test_metrics_describe_the_returned_model():
    X, y, X_test, y_test = data = table(test=300)
    member = Member(0, "mh", rows=np.arange(10, 60), test_rows=np.arange(100, 300))
    (result,) = train_stack(Recipe("mlp", epochs=4), [member], *data)
    scores = result.model.scores(X_test[100:])
    right, accepted = scores.argmax(1) == y_test[100:], (scores >= 0).any(1)
    assert 0 < accepted.mean() < 1
    expected = {
        "accuracy": 100 * right.mean(),
        "train_accuracy": 100 * (result.model.predict(X[10:60]) == y[10:60]).mean(),
        "rejection_rate": 100 * (1 - accepted.mean()),
        "accepted_accuracy": 100 * right[accepted].mean(),
        "radius2": np.square(result.model.features(X[10:60])).sum(1).max(),
    }
    assert {name: result.metrics[name] for name in expected} == pytest.approx(expected)


def test_a_diverged_net_is_recorded_and_leaves_its_neighbours_alone():
    recipe, data = Recipe(epochs=3, eval_every=1), images()
    sound = train_stack(recipe, [Member(0), Member(1, "mh", alpha=1e-3), Member(2)], *data)
    results = train_stack(recipe, [Member(0), Member(1, "mh", alpha=3e38), Member(2)], *data)
    assert [result.diverged for result in results] == [False, True, False]
    assert results[1].metrics == dict.fromkeys(sound[1].metrics)
    assert results[1].curves == {"epoch": [1, 2, 3], "loss": [None] * 3, "accuracy": [None] * 3}
    assert_same_bits(results[::2], sound[::2], data[2])


def test_training_stops_once_every_net_has_diverged():
    (result,) = train_stack(Recipe("mlp", learning_rate=1e30), [Member(0)], *table())
    assert result.diverged
    assert result.curves["epoch"] == [1]
    with pytest.raises(ValueError, match="this net diverged"):
        result.model.predict(table()[2])


def test_divergence_in_the_last_step_is_seen():
    (result,) = train_stack(Recipe("mlp", epochs=1, batch_size=72, learning_rate=1e30), [Member(0)], *table())
    assert result.diverged
    assert result.curves["loss"][0] > 0


@pytest.mark.parametrize(("width", "setting"), [(2, "lower the `stack`"), (1, "lower `batch_size`")])
def test_a_stack_that_does_not_fit_names_the_setting(monkeypatch, width, setting):
    monkeypatch.setattr(_training.Stack, "__call__", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(MemoryError, match=setting):
        train_stack(Recipe("mlp"), UNAUGMENTED[:width], *table())


def test_inputs_are_left_as_they_were():
    X, y, X_test, y_test = table()
    X, X_test = X.astype(np.float32), X_test.astype(np.float32)
    before = X.copy(), X_test.copy()
    X.flags.writeable = False
    with torch.no_grad():
        (result,) = train_stack(Recipe("mlp", epochs=1), [Member(0)], X[::-1], y[::-1], X_test, y_test)
    result.model.predict(X_test)
    np.testing.assert_equal((X, X_test), before)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": np.full((72, 4), np.nan)}, r"X\[0, 0\] is NaN"),
        ({"X": np.zeros((72, 1, 16, 16))}, "must be uint8"),
        ({"X": np.zeros((72, 16, 16))}, r"images \(n, C, H, W\) or rows"),
        ({"X_test": np.zeros((30, 5))}, r"X_test of shape \(5,\)"),
        ({"y": np.zeros(72, int)}, "at least two classes"),
        ({"y": np.arange(72) - 1}, "integers from 0"),
        ({"y_test": np.arange(3)}, "one label for each of the 30 inputs"),
        ({"members": []}, "members is empty"),
        ({"members": [Member(0, augment=True)]}, "augment needs images"),
        ({"members": [Member(0, rows=[72])]}, "rows must lie from 0 to 71"),
        ({"members": [Member(0), Member(0, rows=[1])]}, "equally many training rows"),
        ({"recipe": Recipe("tests.nn.support:linear_network"), "members": MIXED[2:3]}, "no nn.Dropout"),
        ({"recipe": Recipe("mlp", mean=[0, 1])}, "mean lists 2 numbers, but X has 4 columns"),
        ({"recipe": Recipe("mlp", image_size=8)}, "image_size needs images"),
        ({"recipe": Recipe("mlp", validation_share=0.99)}, "leaves too few of the 72 rows"),
        ({"members": [Member(0, penalty="score_norm", penalty_args={"p": 1})]}, "it takes strength"),
        ({"members": [Member(0, validation_rows=[3])]}, "outside the net's training rows"),
        ({"members": [Member(0, rows=[0, 1], validation_rows=[3]), Member(0)]}, "to every net"),
        ({"device": "gpu"}, "device must be 'cpu'"),
        ({"device": "cuda:99"}, "torch finds"),
    ],
)
def test_bad_arguments_are_named(change, message):
    arguments = dict(zip(("X", "y", "X_test", "y_test"), table(), strict=True))
    with pytest.raises(InputError, match=message):
        train_stack(**{"recipe": Recipe("mlp"), "members": [Member(0)], **arguments, **change})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Recipe(epochs=0), "epochs must be an integer of at least 1"),
        (lambda: Recipe(learning_rate="1e-3"), "learning_rate must be a number"),
        (lambda: Recipe(std=0), "std must be a number above 0"),
        (lambda: Recipe(precision="half"), "precision must be one of"),
        (lambda: Recipe(network_args={"hidden": {1}}), "JSON"),
        (lambda: Recipe(std=[0.5, 0]), "std must be a number above 0"),
        (lambda: Recipe(mean=[]), "mean must be a number, a list"),
        (lambda: Recipe(optimizer="adam"), "optimizer must be one of"),
        (lambda: Recipe(validation_share=1), "validation_share must be below 1"),
        (lambda: Recipe(augmentation="flip-crop", elastic=0.1), "elastic needs"),
        (lambda: Member(0, "hinge"), "loss must be one of 'ce', 'mh', or your own"),
        (lambda: Member(0, penalty="spread"), "penalty must be one of 'weight_norm'"),
        (lambda: Member(0, loss_args={"margin": 1}), "'ce' takes none"),
        (lambda: Member(0, penalty_args={"strength": 1}), "but no penalty"),
        (lambda: Member(-1), "seed must be an integer of at least 0"),
        (lambda: Member(0, dropout=1), "dropout must be below 1"),
        (lambda: Member(0, logit_penalty=float("nan")), "logit_penalty must be a number"),
        (lambda: Member(0, "mh", label_smoothing=0.1), "label_smoothing needs the loss 'ce'"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises(InputError, match=message):
        make()
