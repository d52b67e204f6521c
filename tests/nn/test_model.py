import errno

import numpy as np
import pytest

from marginlab._errors import InputError
from marginlab.nn import Member, Recipe, _archive, load_network, train_stack
from tests.nn.support import OWN, images, table


def trained(recipe, data):
    return train_stack(recipe, [Member(0), Member(1, dropout=0.5)], *data)[1].model


@pytest.fixture
def saved(tmp_path):
    trained(Recipe("mlp", epochs=1), table()).save(tmp_path / "net.npz")
    return tmp_path / "net.npz"


@pytest.mark.parametrize(
    ("recipe", "data", "features"),
    [
        (Recipe(epochs=1), images(), 84),
        (Recipe("mlp", {"hidden": [7, 6]}, epochs=1), table(), 6),
        (Recipe(OWN, {"width": 5}, epochs=1), table(), 5),
    ],
    ids=["lenet", "mlp", "imported"],
)
def test_a_loaded_net_gives_the_same_outputs_for_raw_inputs(tmp_path, recipe, data, features):
    model, X = trained(recipe, data), data[2]
    model.save(tmp_path / "net")
    loaded = load_network(tmp_path / "net", trust=OWN)
    assert (loaded.input_shape, loaded.n_classes) == (X.shape[1:], 3)
    np.testing.assert_array_equal(loaded.scores(X), model.scores(X))
    np.testing.assert_array_equal(loaded.features(X), model.features(X))
    np.testing.assert_array_equal(loaded.predict(X), model.scores(X).argmax(1))
    assert loaded.features(X[:0]).shape == (0, features)
    np.testing.assert_allclose(loaded.scores(np.concatenate([X] * 5))[-1], model.scores(X[-1:])[0], atol=1e-5)


@pytest.mark.slow
def test_vgg19_trains_saves_and_loads(tmp_path):
    data = images(4, 2, (3, 32, 32))
    (result,) = train_stack(Recipe("vgg19", epochs=3, learning_rate=2e-5), [Member(0, dropout=0.1)], *data)
    assert result.curves["loss"][-1] < result.curves["loss"][0]
    result.model.save(tmp_path / "net.npz")
    loaded = load_network(tmp_path / "net.npz")
    np.testing.assert_array_equal(loaded.features(data[2]), result.model.features(data[2]))


def test_a_file_alone_cannot_run_code(tmp_path):
    trained(Recipe(OWN, epochs=1), table()).save(tmp_path / "net.npz")
    with pytest.raises(InputError, match=f"pass trust='{OWN}'"):
        load_network(tmp_path / "net.npz")


def test_other_inputs_are_refused(saved):
    with pytest.raises(InputError, match=r"inputs of shape \(4,\), not \(5,\)"):
        load_network(saved).predict(np.zeros((2, 5)))


@pytest.mark.parametrize(
    ("kind", "version", "message"),
    [
        ("marginlab network", 3, "format version 3.*Upgrade marginlab"),
        ("marginlab checkpoint", 1, "is a marginlab checkpoint file"),
        ("marginlab network", 1, "does not fit the network"),
    ],
)
def test_other_files_are_refused(tmp_path, kind, version, message):
    _archive.write(tmp_path / "net.npz", kind, version, {}, {})
    with pytest.raises(InputError, match=message):
        load_network(tmp_path / "net.npz")


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-50], lambda b: b[:9000] + b"xx" + b[9002:]])
def test_damage_is_noticed(saved, damage):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(InputError, match="cut short or damaged"):
        load_network(saved)


def test_a_failed_write_keeps_the_old_file(saved, monkeypatch):
    def fill_the_disk(file, **_):
        file.write(b"some")
        raise OSError(errno.ENOSPC, "No space left on device")

    content = saved.read_bytes()
    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OSError, match=r"cannot write .*net\.npz"):
        load_network(saved).save(saved)
    assert [file.read_bytes() for file in saved.parent.iterdir()] == [content]
