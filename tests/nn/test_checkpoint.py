import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from marginlab.nn import Member, Recipe, load_network, train_stack
from tests.nn.support import MIXED, OWN, assert_same_bits, images, table

KILLED_RUN = """
import os, sys, torch
from marginlab.nn import Recipe, train_stack
from tests.nn.support import MIXED, images
torch.set_num_threads(1)
train_stack(Recipe(epochs=4, decay_every=3, eval_every=1), MIXED, *images(), checkpoint=sys.argv[1],
            checkpoint_seconds=0, on_epoch=lambda done: done == 2 and os._exit(9))
"""


def interrupt_after_two(done):
    if done == 2:
        raise KeyboardInterrupt


@pytest.mark.slow
def test_a_killed_process_resumes_to_the_same_bits(tmp_path):
    path = tmp_path / "new folder" / "stack.npz"
    killed = subprocess.run([sys.executable, "-c", KILLED_RUN, path], cwd=Path(__file__).parents[2])
    assert killed.returncode == 9
    (path.parent / ".stack.npz.0123abcd.partial").write_bytes(b"half a write")

    recipe, data, epochs = Recipe(epochs=4, decay_every=3, eval_every=1), images(), []
    resumed = train_stack(recipe, MIXED, *data, checkpoint=path, on_epoch=epochs.append)
    whole = train_stack(recipe, MIXED, *data)
    assert epochs == [3, 4]
    assert_same_bits(resumed, whole, data[2])
    assert [result.curves for result in resumed] == [result.curves for result in whole]
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("epochs", [2, 4], ids=["after the last epoch", "midway"])
def test_an_imported_network_resumes_with_its_buffers_and_dropout(tmp_path, epochs):
    arguments = Recipe(OWN, epochs=epochs), [Member(0, dropout=0.3), Member(1)], *table()
    path, seen = tmp_path / "stack.npz", []
    with pytest.raises(KeyboardInterrupt):
        train_stack(*arguments, checkpoint=path, checkpoint_seconds=0, on_epoch=interrupt_after_two)
    resumed = train_stack(*arguments, checkpoint=path, on_epoch=seen.append)
    assert len(seen) == epochs - 2
    assert_same_bits(resumed, train_stack(*arguments), table()[2])


@pytest.mark.parametrize("fault", ["recipe", "later setting", "member", "data", "cut short"])
def test_an_unusable_checkpoint_is_set_aside(tmp_path, fault):
    path, recipe, member, data = tmp_path / "stack.npz", Recipe("mlp", epochs=2), Member(0), table()
    train_stack(recipe, [member], *data, checkpoint=path, checkpoint_seconds=0)
    if fault == "recipe":
        recipe = replace(recipe, learning_rate=0.01)
    elif fault == "later setting":
        member = replace(member, penalty="score_norm")
    elif fault == "member":
        member = replace(member, logit_penalty=0.1)
    elif fault == "data":
        data[0][5, 0] += 1
    else:
        path.write_bytes(path.read_bytes()[:-100])
    content = path.read_bytes()

    with pytest.warns(UserWarning, match="training from the start"):
        results = train_stack(recipe, [member], *data, checkpoint=path, checkpoint_seconds=0)
    assert_same_bits(results, train_stack(recipe, [member], *data), data[2])
    assert [kept.read_bytes() for kept in tmp_path.glob("*.old")] == [content]


def test_a_checkpoint_of_the_first_release_resumes_to_that_releases_net(tmp_path, monkeypatch):
    """Both files were written by marginlab 0.1.0: the checkpoint after two epochs, the net after four."""
    stored = Path(__file__).with_name("version_1")
    monkeypatch.setattr(torch, "__version__", "2.14.1+cu130")
    recipe = Recipe("mlp", {"hidden": [5]}, epochs=4, learning_rate=0.01, mean=5.0)
    members = [Member(0, alpha=1e-2, beta=1e-3, dropout=0.2), Member(1, "mh", logit_penalty=0.01)]
    path, epochs, X = shutil.copy(stored / "checkpoint.npz", tmp_path), [], table()[2]
    _, result = train_stack(recipe, members, *table(), checkpoint=path, on_epoch=epochs.append)
    assert epochs == [3, 4]
    expected = load_network(stored / "network.npz").scores(X)
    np.testing.assert_allclose(result.model.scores(X), expected, rtol=1e-4, atol=1e-5)
