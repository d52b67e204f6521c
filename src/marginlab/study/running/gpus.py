"""Find this host's GPUs without importing torch, and lend each to one job at a time."""

import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from marginlab.study.locks import lock


def visible_gpus() -> list[str]:
    """Device ids as `CUDA_VISIBLE_DEVICES` takes them, within that variable if it is set."""
    present = [str(index) for index in range(_gpu_count())]
    declared = os.environ.get("CUDA_VISIBLE_DEVICES")
    if declared is None or not present:
        return present
    usable = []
    for device in map(str.strip, declared.split(",")):
        # CUDA ignores everything from the first invalid id on.
        if device not in present and not device.startswith(("GPU-", "MIG-")):
            break
        usable.append(device)
    return list(dict.fromkeys(usable))


def _gpu_count() -> int:
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, timeout=60).stdout
    except (OSError, subprocess.TimeoutExpired):
        return len(list(Path("/dev").glob("nvidia[0-9]*")))
    return sum(line.startswith("GPU ") for line in listing.splitlines())


@contextmanager
def lease(devices: Sequence[str]) -> Iterator[str]:
    """Wait for one of `devices` that none of this user's jobs holds. Snakemake's `gpu` only counts them."""
    # Not $TMPDIR, which schedulers and shells set per session.
    shared = Path("/tmp") if os.access("/tmp", os.W_OK) else Path(tempfile.gettempdir())
    folder = shared / f"marginlab-gpus-{os.getuid()}"
    while True:
        for device in devices:
            if held := lock(folder / f"{socket.gethostname()}-{device.replace('/', '-')}", wait=False):
                with held:
                    yield device
                return
        time.sleep(0.5)
