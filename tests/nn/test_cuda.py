"""The CUDA path: what a CPU can check of it, then the tests that need a GPU."""

from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from marginlab.nn import Recipe, _stack, _training, load_network, train_stack
from marginlab.nn._device import autocast, cuda_flags
from marginlab.nn._graph import Replayed, SideBySide
from marginlab.nn._networks import build
from marginlab.nn._networks._lenet import LeNet
from marginlab.nn._optimizer import AdamW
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


@pytest.fixture
def as_on_cuda(monkeypatch):
    monkeypatch.setattr(LeNet, "compiled", False)


@pytest.mark.parametrize(
    "settings", [{"network": "lenet"}, {"network": "mlp"}, {"optimizer": "sgd"}], ids=str
)
def test_a_recorded_step_replays_to_the_same_bits(monkeypatch, as_on_cuda, settings):
    recipe, data = replace(RECIPE, **settings), images()
    eager = train_stack(recipe, MIXED, *data)
    recorder, make_step = TapeRecorder(), _training._make_step
    monkeypatch.setattr(
        _training, "_make_step", lambda *parts, **how: Replayed(make_step(*parts, **how), recorder)
    )
    assert_same_bits(train_stack(recipe, MIXED, *data), eager, data[2])
    assert len(recorder.tapes) == 2
    # Reading a value on the host, or drawing a random number, would break a capture.
    names = {str(operation[0]) for tape in recorder.tapes for operation in tape.operations}
    assert not [name for name in names if any(s in name for s in ("scalar_dense", "nonzero", "bernoulli"))]


def switches():
    cudnn = torch.backends.cudnn
    return [owner.fp32_precision for owner in (torch.backends.cuda.matmul, cudnn.conv, cudnn.rnn)]


@pytest.fixture(params=["defaults", "old switches", "new switches"])
def callers_switches(request):
    cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
    if request.param == "old switches":
        cudnn.allow_tf32 = False
        torch.set_float32_matmul_precision("medium")
    elif request.param == "new switches":
        cudnn.conv.fp32_precision, matmul.fp32_precision = "ieee", "tf32"
    yield request.param
    cudnn.allow_tf32 = True
    torch.set_float32_matmul_precision("highest")
    matmul.fp32_precision = torch.backends.mkldnn.matmul.fp32_precision = "none"


@pytest.mark.parametrize(("precision", "products"), [("full", "ieee"), ("tf32", "tf32"), ("bf16", "ieee")])
def test_cuda_flags_cover_every_layer_and_are_put_back(callers_switches, precision, products):
    cudnn, before = torch.backends.cudnn, switches()
    with cuda_flags(precision):
        assert (switches(), cudnn.deterministic) == ([products] * 3, True)
        assert cudnn.allow_tf32 == torch.backends.cuda.matmul.allow_tf32 == (precision == "tf32")
        with cudnn.flags(enabled=False):  # as a user's network may
            assert not cudnn.enabled
        assert (switches(), cudnn.deterministic) == ([products] * 3, True)
    assert (switches(), cudnn.deterministic) == (before, False)
    if callers_switches != "new switches":
        old = (True, "highest") if callers_switches == "defaults" else (False, "medium")
        assert (cudnn.allow_tf32, torch.get_float32_matmul_precision()) == old


@pytest.mark.parametrize("network", ["lenet", "mlp"])
def test_bfloat16_stays_near_full_precision_and_is_only_for_cuda(monkeypatch, as_on_cuda, network):
    recipe, data = Recipe(network, epochs=2, precision="bf16"), images()
    full = train_stack(replace(recipe, precision="full"), MIXED, *data)
    assert_same_bits(train_stack(recipe, MIXED, *data), full, data[2])

    monkeypatch.setattr(
        torch, "autocast", lambda _, *rest, real=torch.autocast, **options: real("cpu", *rest, **options)
    )
    monkeypatch.setattr(_stack, "autocast", lambda _, precision: autocast(torch.device("cuda"), precision))
    for rough, exact in zip(train_stack(recipe, MIXED, *data), full, strict=True):
        assert rough.curves["loss"] != exact.curves["loss"]
        np.testing.assert_allclose(rough.curves["loss"], exact.curves["loss"], rtol=0.05)
        assert rough.model.scores(data[2]).dtype == np.float32


@pytest.mark.slow
def test_off_the_cpu_vgg19_has_cudnns_layout_and_the_same_checkpoint():
    network, shapes = build("vgg19", {}, (3, 32, 32), 10), []
    for device in ("cpu", "meta"):
        weights = [layer.weight for layer in network.place(torch.device(device)).convs]
        assert {weight.is_contiguous(memory_format=torch.channels_last) for weight in weights} == {
            device != "cpu"
        }
        shapes.append([tensor.shape for tensor in AdamW([(w, 1) for w in weights], 0).state().values()])
    assert shapes[0] == shapes[1]
    assert shapes[0][0] == (3, 3, 3, 64)


def test_nets_side_by_side_start_after_the_main_stream_which_then_waits_for_all(monkeypatch):
    class Stream:
        def wait_stream(self, other):
            events.append((self, "waits for", other))

    @contextmanager
    def on(stream):
        current.append(stream)
        yield
        current.pop()

    events, main = [], Stream()
    current = [main]
    for name, stand_in in {"Stream": Stream, "stream": on, "current_stream": lambda: current[-1]}.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    one, other = SideBySide(2)([lambda: events.append(current[-1]) or current[-1]] * 2)
    assert len({main, one, other}) == 3
    forks = [(one, "waits for", main), one, (other, "waits for", main), other]
    assert events == [*forks, (main, "waits for", one), (main, "waits for", other)]


@needs_gpu
@pytest.mark.parametrize(
    "settings",
    [
        {"network": "mlp", "optimizer": "sgd", "augmentation": "flip-crop"},
        *(
            {"network": network, "precision": precision}
            for network in ("lenet", "vgg19")
            for precision in ("full", "bf16")
        ),
    ],
    ids=str,
)
def test_two_gpu_runs_and_one_without_graphs_or_streams_give_the_same_bits(monkeypatch, settings):
    data = images(shape=(3, 32, 32))
    arguments = replace(RECIPE, **settings, learning_rate=1e-4), MIXED[2:], *data
    first = train_stack(*arguments, device="cuda")
    assert_same_bits(train_stack(*arguments, device="cuda"), first, data[2])
    monkeypatch.setattr("marginlab.nn._graph._WARM_UP", 10**9)
    monkeypatch.setattr(_stack, "SideBySide", lambda _: _stack._in_turn)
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
