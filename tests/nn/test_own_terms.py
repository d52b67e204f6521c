"""Users' own losses and penalties."""

import re
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from marginlab._errors import InputError
from marginlab.nn import Member, Recipe, _training, check_stack, train_stack
from tests.nn.support import MIXED, assert_close, assert_same_bits, images, table

HERE = "tests.nn.test_own_terms"
MLP = Recipe("mlp", {"hidden": [8]}, epochs=3, learning_rate=0.01)


def cross_entropy(scores, targets, smoothing=0.0):
    return F.cross_entropy(scores, targets, label_smoothing=smoothing)


def modified_huber(scores, targets):
    m = scores * (2 * F.one_hot(targets, scores.shape[1]) - 1)
    return torch.where(m < -1, -4 * m, (1 - m).relu() ** 2).sum(1).mean()


def margin_bound(scores, targets, features, weight, alpha, beta):
    return alpha * weight.square().sum() + beta * features.square().sum()


def noisy(scores, targets):
    return F.cross_entropy(scores + torch.randn_like(scores), targets)


def overwriting(scores, targets):
    scores.view(-1)[torch.arange(len(targets)) * scores.shape[1] + targets] -= 1
    return F.cross_entropy(scores, targets)


def shifted(scores, targets):
    return F.cross_entropy(scores - F.one_hot(targets, scores.shape[1]), targets)


def nothing(scores, targets, features, weight):
    return 0


def poison(scores, targets, features, weight):
    return (-1 - features).sqrt().sum()


def test_built_in_losses_and_penalties_written_again_give_the_same_nets():
    data, recipe = images(), Recipe(epochs=3)
    again = [
        replace(MIXED[0], loss=f"{HERE}:cross_entropy"),
        replace(MIXED[1], loss=f"{HERE}:modified_huber"),
        replace(MIXED[2], loss=f"{HERE}:cross_entropy", loss_args={"smoothing": 0.1}, label_smoothing=0),
        replace(
            MIXED[3],
            alpha=0,
            beta=0,
            penalty=f"{HERE}:margin_bound",
            penalty_args={"alpha": 1e-3, "beta": 1e-2},
        ),
    ]
    for own, built_in in zip(
        train_stack(recipe, again, *data), train_stack(recipe, MIXED, *data), strict=True
    ):
        assert_close(own, built_in, data[2])


def test_a_function_may_overwrite_its_scores_or_have_nothing_to_add():
    plain = Member(0, f"{HERE}:shifted", logit_penalty=0.1, penalty="score_norm")
    members = [
        plain,
        replace(plain, loss=f"{HERE}:overwriting"),
        Member(0),
        Member(0, penalty=f"{HERE}:nothing"),
    ]
    results = train_stack(MLP, members, *table())
    assert_close(*results[:2], table()[2])
    assert_close(*results[2:], table()[2])


def test_a_diverging_function_spoils_no_other_net():
    healthy, poisoned = train_stack(MLP, [Member(0), Member(0, penalty=f"{HERE}:poison")], *table())
    assert poisoned.diverged
    assert_close(healthy, *train_stack(MLP, [Member(0)], *table()), table()[2])


def test_random_draws_depend_neither_on_neighbours_nor_on_resuming(tmp_path):
    def interrupt(done):
        raise KeyboardInterrupt

    members, path = [Member(0, f"{HERE}:noisy"), Member(1, f"{HERE}:noisy")], tmp_path / "stack.npz"
    state, epochs = torch.get_rng_state(), []
    whole = train_stack(MLP, members, *table())
    assert torch.equal(torch.get_rng_state(), state)
    assert_close(whole[1], *train_stack(MLP, members[1:], *table()), table()[2])
    with pytest.raises(KeyboardInterrupt):
        train_stack(MLP, members, *table(), checkpoint=path, checkpoint_seconds=0, on_epoch=interrupt)
    resumed = train_stack(MLP, members, *table(), checkpoint=path, on_epoch=epochs.append)
    assert epochs == [2, 3]
    assert_same_bits(resumed, whole, table()[2])


@pytest.mark.parametrize(
    ("member", "replayable"),
    [
        (Member(0, penalty="score_norm"), True),
        (Member(0, f"{HERE}:noisy"), False),
        (Member(0, penalty=f"{HERE}:nothing"), False),
    ],
)
def test_a_users_function_is_never_frozen_into_a_cuda_graph(member, replayable):
    X, y, X_test, y_test = table()
    run = _training.Training(
        MLP, [Member(1), member], X.astype(np.float32), y, X_test, y_test, torch.device("cpu")
    )
    assert _training._replayable(run.stack, run.loss) == replayable


@pytest.fixture
def write_module(tmp_path, monkeypatch):
    def write(text):
        sys.modules.pop("mine", None)
        (tmp_path / "mine.py").write_text("import torch\n" + text)

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield write
    sys.modules.pop("mine", None)


def test_a_checkpoint_outlives_a_comment_but_not_an_edit(tmp_path, write_module):
    def epochs_trained(body):
        write_module(f"def f(scores, targets):\n    return {body}\n")
        epochs, options = [], {"checkpoint": tmp_path / "stack.npz", "checkpoint_seconds": 0}
        train_stack(MLP, [Member(0, "mine:f")], *table(), **options, on_epoch=epochs.append)
        return len(epochs)

    assert epochs_trained("scores.square().mean()") == 3
    assert epochs_trained("scores.square().mean()  # why") == 0
    with pytest.warns(UserWarning, match="training from the start"):
        assert epochs_trained("scores.abs().mean()") == 3


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("def f(scores, targets:\n", 2, "SyntaxError"),
        ("\nimport absent_package\n", 3, "No module named 'absent_package'"),
        ("def f(scores): ...", 2, r"must take \(scores, targets, \*\*loss_args\)"),
        ("def f(s, t):\n    return g(s)\ndef g(s):\n    return s @ s", 5, "RuntimeError: mat1"),
        ("def f(s, t):\n    return torch.nn.functional.nll_loss(t, s)", 3, "the loss mine:f failed"),
        ("def f(s, t):\n    return s.sum(1)", 2, r"shape \(32,\). Take its .mean"),
        ("def f(s, t):\n    s.sum()", 2, "scalar tensor, not NoneType"),
        ("def f(s, t):\n    return s.sum().item()", 2, "without a gradient"),
        ("def f(s, t):\n    return (s.argmax(1) != t).float().mean()", 2, "without a gradient"),
        ("def f(s, t):\n    return 2 * s.sum().detach().requires_grad_()", 2, "without a gradient"),
        ("def f(s, t):\n    return s.exp().add_(1).mean()", 2, "gradient of the loss mine:f failed"),
        ("def f(s, t):\n    return (s - s).sqrt().mean()", 2, "not finite"),
    ],
)
def test_a_fault_is_found_by_the_check_with_its_file_and_line(tmp_path, write_module, text, line, message):
    write_module(text)
    with pytest.raises(InputError, match=message) as caught:
        check_stack(MLP, [Member(0), Member(0, "mine:f")], (4,), 3)
    assert re.search(rf"{re.escape(str(tmp_path))}.mine\.py, line {line}\)", str(caught.value))


def test_the_check_covers_own_networks_and_names_a_missing_function(write_module):
    write_module("def net(shape, classes):\n    return torch.nn.Linear(shape[1], classes)")
    with pytest.raises(InputError, match=r"network mine:net failed \(.*mine\.py, line 3\): IndexError"):
        check_stack(Recipe("mine:net"), [Member(0)], (4,), 3)
    with pytest.raises(InputError, match=r"cannot import the penalty 'mine:g'.*no attribute 'g'"):
        check_stack(MLP, [Member(0, penalty="mine:g")], (4,), 3)


def test_the_check_passes_sound_code_whatever_the_rate_and_the_classes(write_module):
    write_module("def f(s, t, classes):\n    return (s @ torch.ones(classes)).exp().mean()")
    recipe = Recipe(learning_rate=1e9, batch_size=1, validation_share=0.5)
    check_stack(
        recipe, [Member(0, "mine:f", loss_args={"classes": 100}, rows=np.array([500]))], (1, 12, 12), 100
    )
