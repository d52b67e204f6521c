import subprocess
import sys

import pytest
import torch

import marginlab.nn
from marginlab._errors import InputError
from marginlab.nn import Member, Recipe, _networks, _penalties, train_stack
from marginlab.nn.catalogue import NETWORKS, PENALTIES
from tests.nn.support import assert_close, table


def test_the_catalogue_and_the_settings_need_no_torch():
    code = "import sys; from marginlab.nn import Member, Recipe, catalogue; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_every_public_name_is_found():
    assert [getattr(marginlab.nn, name).__name__ for name in marginlab.nn.__all__] == marginlab.nn.__all__
    assert set(marginlab.nn.__all__) <= set(dir(marginlab.nn))
    assert not hasattr(marginlab.nn, "absent")


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_needs_images_if_its_facts_say_so(name):
    if NETWORKS[name].needs_images:
        with pytest.raises(InputError, match="takes images"):
            _networks.build(name, {}, (4,), 3)
    else:
        assert _networks.build(name, {}, (4,), 3)(torch.zeros(2, 4))[0].shape == (2, 3)


@pytest.mark.parametrize("name", PENALTIES)
def test_a_penalty_measures_each_net_alone_and_reads_no_value(name):
    one_hot = torch.eye(3)[torch.randint(3, (2, 9))]
    tensors = torch.randn(2, 9, 3), one_hot, torch.randn(2, 9, 5), torch.randn(2, 3, 5)
    batch, penalty = _penalties.Batch(*(t.requires_grad_() for t in tensors)), _penalties.build(name, {})
    values = penalty.measure(batch)
    assert values.shape == (2,)
    assert values.requires_grad
    torch.testing.assert_close(values[1:], penalty.measure(_penalties.Batch(*(t[1:] for t in batch))))
    # Like a CUDA graph's capture, the meta device has no values to branch on.
    assert penalty.measure(_penalties.Batch(*(t.to("meta") for t in batch))).shape == (2,)


@pytest.mark.parametrize(
    ("field", "name"), [("alpha", "weight_norm"), ("beta", "feature_norm"), ("logit_penalty", "score_norm")]
)
def test_a_penalty_by_name_equals_its_field(field, name):
    members = [Member(0, **{field: 0.1}), Member(0, penalty=name, penalty_args={"strength": 0.1}), Member(0)]
    by_field, by_name, without = train_stack(Recipe("mlp", epochs=2), members, *table())
    assert_close(by_name, by_field, table()[2])
    assert by_name.curves["loss"][0] > without.curves["loss"][0]
