"""On CUDA, torch sends a bmm with an inner size of 1 through Triton, which needs a C compiler."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from marginlab.nn._networks import _base, build


class InnerSizes(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function.overloadpacket in (torch.ops.aten.bmm, torch.ops.aten.baddbmm):
            self.seen.append(args[-1].shape[1])
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize(
    ("name", "arguments", "shape"),
    [("lenet", {}, (1, 28, 28)), ("lenet", {}, (1, 12, 12)), ("mlp", {"hidden": [4, 3, 1]}, (1,))],
)
def test_a_step_off_the_cpu_has_no_outer_product(name, arguments, shape, batch, monkeypatch):
    network = build(name, arguments, shape, 3)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    with InnerSizes() as sizes:
        network(torch.rand(batch, *shape))[0].sum().backward()
    assert 1 not in sizes.seen
    assert sizes.seen or (name, batch) == ("mlp", 1)


def test_the_other_route_gives_the_same_layer(monkeypatch):
    weights, x = {"fc.weight": torch.randn(2, 3, 5), "fc.bias": torch.randn(2, 3)}, torch.randn(2, 1, 5)
    expected = _base.linear(weights, "fc", x)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    with InnerSizes() as sizes:
        torch.testing.assert_close(_base.linear(weights, "fc", x), expected)
    assert not sizes.seen
