"""The CUDA path: what a CPU can check of it, then the tests that need a GPU."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from marginlab.nn import Recipe, _train, load_network, train_stack
from marginlab.nn._device import cuda_flags
from marginlab.nn._graph import Replayed
from tests.nn.support import MIXED, assert_same_bits, images

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
RECIPE = Recipe(epochs=6, decay_every=5, eval_every=2)  # the last, short batch gets its graph in epoch 4


class Tape(TorchDispatchMode):
    """Stands in for a CUDA graph: it replays torch's operations, and no Python, on the same tensors."""

    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, function, _types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        self.operations.append((function, args, kwargs or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        fresh = {}
        for function, args, kwargs, recorded in self.operations:
            args, kwargs = tree_map(lambda value: fresh.get(id(value), value), (args, kwargs))
            for old, new in zip(tree_leaves(recorded), tree_leaves(function(*args, **kwargs)), strict=True):
                if isinstance(old, torch.Tensor):
                    fresh[id(old)] = new


class TapeRecorder:
    def __init__(self):
        self.tapes = []

    def warm_up(self, work):
        work()

    def capture(self, work):
        with Tape() as tape:
            work()
        self.tapes.append(tape)
        # Recording has run the step, which a real capture does not, so the first replay is skipped.
        replays = iter([lambda: None])
        return lambda: next(replays, tape.replay)()


@pytest.mark.parametrize("network", ["lenet", "mlp"])
def test_a_recorded_step_replays_to_the_same_bits(monkeypatch, network):
    recipe, data = replace(RECIPE, network=network), images()
    eager = train_stack(recipe, MIXED, *data)
    recorder, make_step = TapeRecorder(), _train._make_step
    monkeypatch.setattr(_train, "_make_step", lambda *parts: Replayed(make_step(*parts), recorder))
    assert_same_bits(train_stack(recipe, MIXED, *data), eager, data[2])
    assert len(recorder.tapes) == 2
    # Reading a value on the host, or drawing a random number, would break a capture.
    names = {str(operation[0]) for tape in recorder.tapes for operation in tape.operations}
    assert not [name for name in names if any(s in name for s in ("scalar_dense", "nonzero", "bernoulli"))]


@pytest.mark.parametrize(("precision", "products"), [("full", "ieee"), ("tf32", "tf32")])
def test_cuda_flags_are_set_and_put_back(precision, products):
    def flags():
        cudnn = torch.backends.cudnn
        return torch.backends.cuda.matmul.fp32_precision, cudnn.conv.fp32_precision, cudnn.deterministic

    before = flags()
    with cuda_flags(precision):
        assert flags() == (products, products, True)
    assert flags() == before


@needs_gpu
@pytest.mark.parametrize("network", ["lenet", "mlp", "vgg19"])
def test_two_runs_and_a_run_without_graphs_give_the_same_bits(monkeypatch, network):
    data = images(shape=(3, 32, 32))
    arguments = replace(RECIPE, network=network, learning_rate=1e-4), MIXED[2:], *data
    first = train_stack(*arguments, device="cuda")
    assert_same_bits(train_stack(*arguments, device="cuda"), first, data[2])
    monkeypatch.setattr("marginlab.nn._graph._WARM_UP", 10**9)
    assert_same_bits(train_stack(*arguments, device="cuda"), first, data[2])


@needs_gpu
def test_the_gpu_follows_the_cpu(tmp_path):
    data = images()
    on_cpu, on_gpu = (train_stack(RECIPE, MIXED[:2], *data, device=device) for device in ("cpu", "cuda"))
    for cpu, gpu in zip(on_cpu, on_gpu, strict=True):
        np.testing.assert_allclose(gpu.curves["loss"], cpu.curves["loss"], rtol=1e-3)
        gpu.model.save(tmp_path / "net.npz")
        loaded = load_network(tmp_path / "net.npz")
        np.testing.assert_allclose(loaded.scores(data[2]), gpu.model.scores(data[2]), atol=1e-4)


@needs_gpu
def test_a_gpu_run_resumes_to_the_same_bits(tmp_path):
    def interrupt(done):
        if done == 4:
            raise KeyboardInterrupt

    arguments, options = (RECIPE, MIXED, *images()), {"device": "cuda", "checkpoint": tmp_path / "stack.npz"}
    with pytest.raises(KeyboardInterrupt):
        train_stack(*arguments, **options, checkpoint_seconds=0, on_epoch=interrupt)
    assert_same_bits(train_stack(*arguments, **options), train_stack(*arguments, device="cuda"), images()[2])
