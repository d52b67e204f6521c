"""The Triton back end: on a GPU where there is one, and always in Triton's interpreter."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

from marginlab.svm import (
    AMMClassifier,
    GAMMClassifier,
    MMClassifier,
    PegasosClassifier,
    fit_many,
    select_alpha,
)
from tests.svm.reference import Reference, assert_same_planes
from tests.svm.strategies import problem

pytestmark = [
    pytest.mark.skipif(not find_spec("triton"), reason="needs Triton"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]
EXACT = {"alpha": 0.125, "epochs": 2, "scale": False, "device": "cuda", "random_state": 0}
PRUNED = {"prune_every": 13, "prune_strength": 7.0}


def has_gpu():
    import torch

    return torch.cuda.is_available()


@pytest.fixture(scope="module", params=["interpreter", "gpu"])
def call(request):
    """Calls a function where `device="cuda"` works. Triton chooses its mode on import, hence the process."""
    if request.param == "gpu" and not has_gpu():
        pytest.skip("needs a GPU")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TRITON_INTERPRET", str(int(request.param == "interpreter")))
            pool.submit(os.getpid).result()
        yield lambda function, *arguments, **options: pool.submit(function, *arguments, **options).result()


@pytest.mark.slow
def test_unlike_fits_side_by_side_agree_with_numpy(call):
    X, y = problem(0, 24, 4, 3)
    machines = [
        PegasosClassifier(**EXACT, average=0, shuffle=False),
        MMClassifier(**EXACT, max_planes=2, bias=2.0),
        MMClassifier(**EXACT, max_planes=2, assignment="batch", average=5),
        AMMClassifier(**EXACT, **PRUNED, average=0.5, bias=0.0),
        AMMClassifier(**EXACT, max_planes=2, average=0),
        GAMMClassifier(**EXACT, **PRUNED, clone_prob=1.0, clone_decay=0.8, average=1.0),
        GAMMClassifier(**EXACT, **PRUNED, clone_prob=0.6, assignment="batch"),
        GAMMClassifier(**EXACT, prune_every=5, prune_strength=1000.0, assignment="batch", reassign_every=2),
    ]
    rows = [np.arange(i % 3, 24 - i % 2) for i in range(len(machines))]
    for model, index in zip(call(fit_many, machines, X, y, rows=rows), rows, strict=True):
        assert_same_planes(model, Reference(model, X[index], y[index]))


@pytest.mark.slow
def test_more_planes_and_features_than_a_tile(call):
    X, y = problem(1, 50, 260, 3)
    weight = np.resize([1, 0.5, 2], len(y))
    model = call(
        MMClassifier(**EXACT | {"alpha": 64, "epochs": 1}, max_planes=50).fit, X[:12], y[:12], weight[:12]
    )
    assert_same_planes(model, Reference(model, X[:12], y[:12], weight[:12]))
    model = call(GAMMClassifier(**EXACT | {"alpha": 64, "epochs": 1}, clone_prob=1.0).fit, X[:20], y[:20])
    assert_same_planes(model, Reference(model, X[:20], y[:20]))


@pytest.mark.slow
def test_scaled_cross_validation_matches_the_cpu(call, board):
    X, y = board[0][:40] * [1, 100] + 5, board[1][:40]
    machine, search = GAMMClassifier(epochs=1, random_state=0), {"alphas": [1e-2, 1], "cv": 2}
    on_gpu = call(select_alpha, clone(machine).set_params(device="cuda"), X, y, **search)
    assert on_gpu == select_alpha(machine, X, y, **search)


def test_overflow_is_reported(call, board):
    with pytest.raises(ValueError, match="overflow"):
        call(GAMMClassifier(**EXACT).fit, board[0][:20] * 1e30, board[1][:20])


def test_sparse_data_is_refused(call):
    with pytest.raises(ValueError, match="dense data"):
        call(GAMMClassifier(device="cuda").fit, sparse.eye_array(6, format="csr"), [0, 1] * 3)


def test_a_missing_gpu_is_named(board):
    with pytest.raises(ValueError, match="'cuda:99' is not available"):
        GAMMClassifier(device="cuda:99").fit(*board)


@pytest.mark.slow
def test_a_missing_triton_is_named():
    script = (
        "import sys; sys.modules['triton'] = None\n"
        "from marginlab.svm import GAMMClassifier\n"
        "GAMMClassifier(device='cuda').fit([[0], [1]], [0, 1])"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'InputError: device="cuda" needs triton' in result.stderr


@pytest.mark.slow
def test_the_kernel_compiles_for_a_gpu(tmp_path, monkeypatch):
    """The interpreter accepts much that the compiler does not, and compiling needs no GPU."""
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    import triton
    from triton.backends.compiler import GPUTarget

    from marginlab.svm._gpu import kernel

    pointers = ["fp32", "i32", "fp32", "i32", "i32", "fp64", "fp32", "fp32", "i32", "i64", "fp64"]
    types = [*(f"*{kind}" for kind in pointers), "i32", "constexpr"]
    signature = dict(zip(kernel.train.arg_names, types, strict=True))
    source = triton.compiler.ASTSource(kernel.train, signature, {"WIDTH": 288})
    assert triton.compile(source, GPUTarget("cuda", 90, 32), kernel.OPTIONS).asm["cubin"]
