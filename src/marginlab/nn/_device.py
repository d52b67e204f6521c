"""The device, and the process-wide torch settings that training needs while it runs."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any

import torch

from marginlab._errors import InputError


def resolve(name: str | torch.device) -> torch.device:
    try:
        device = torch.device(name)
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise InputError(f"device must be 'cpu', 'cuda' or 'cuda:N', not {name!r}")
    if device.type == "cpu":
        return torch.device("cpu")
    if (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"device is '{device}', but torch finds {torch.cuda.device_count()} CUDA devices")
    return torch.device("cuda", torch.cuda.current_device() if device.index is None else device.index)


@contextmanager
def arithmetic(device: torch.device, precision: str = "full") -> Iterator[None]:
    """Repeatable arithmetic at the given precision. The caller's settings come back afterwards."""
    with ExitStack() as undo:
        if device.type == "cuda":
            undo.enter_context(torch.cuda.device(device))
            undo.enter_context(cuda_flags(precision))
        else:
            # Adam's averages for dead units decay into denormal numbers, on which a CPU is very slow.
            was_flushing = (torch.tensor(1e-30, dtype=torch.float32) * 1e-10).item() == 0
            torch.set_flush_denormal(True)
            undo.callback(torch.set_flush_denormal, was_flushing)
            _keep_freed_memory()
        yield


@cache
def _keep_freed_memory() -> None:
    # glibc returns each step's buffers to the system, and pays page faults to get them back, until
    # it has seen a larger block freed. It stops adapting at 32 MiB.
    torch.empty(31 << 20, dtype=torch.uint8)


@contextmanager
def cuda_flags(precision: str) -> Iterator[None]:
    """cuDNN uses TensorFloat-32 unless told not to.

    torch has an old and a new set of switches for it. Reading the old ones raises if the two disagree, and
    `torch.backends.cudnn.flags` in a user's network reads them. So both are set, and both are put back.
    """
    backends: Any = torch.backends
    cudnn, matmul, tf32 = backends.cudnn, backends.cuda.matmul, precision == "tf32"
    with ExitStack() as undo:
        for owner in (cudnn.conv, cudnn.rnn, matmul, backends.mkldnn.matmul, cudnn):
            undo.callback(setattr, owner, "fp32_precision", owner.fp32_precision)
        undo.callback(setattr, cudnn, "allow_tf32", _old_switch(lambda: cudnn.allow_tf32, True))
        undo.callback(
            torch.set_float32_matmul_precision, _old_switch(torch.get_float32_matmul_precision, "highest")
        )
        for flag, value in (("deterministic", True), ("benchmark", False)):
            undo.callback(setattr, cudnn, flag, getattr(cudnn, flag))
            setattr(cudnn, flag, value)
        cudnn.fp32_precision = "tf32" if tf32 else "ieee"
        cudnn.allow_tf32 = matmul.allow_tf32 = tf32
        yield


def _old_switch(read: Callable[[], Any], default: Any) -> Any:
    try:
        return read()
    except RuntimeError:  # the caller has used the new switches
        return default


def autocast(device: torch.device, precision: str) -> AbstractContextManager[Any]:
    """The context of a training's forward pass. Like "tf32", "bf16" changes nothing on a CPU."""
    if precision != "bf16" or device.type != "cuda":
        return nullcontext()
    return torch.autocast("cuda", torch.bfloat16, cache_enabled=False)  # a CUDA graph cannot hold the cache


@contextmanager
def memory_advice(width: int, device: torch.device) -> Iterator[None]:
    """Turn an allocator's failure into a MemoryError that says what to change."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # The CPU allocator raises a plain RuntimeError.
        signs = ("can't allocate memory", "not enough memory", "out of memory", "bad_alloc", "ALLOC_FAILED")
        if not isinstance(error, MemoryError | torch.OutOfMemoryError) and not any(
            s in str(error) for s in signs
        ):
            raise
        advice = "lower the `stack` setting" if width > 1 else "`stack` is already 1, so lower `batch_size`"
        raise MemoryError(f"a stack of {width} does not fit in the memory of {device}: {advice}") from error
