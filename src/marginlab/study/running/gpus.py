"""Find this host's GPUs without importing torch, and lend each to one job at a time."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from marginlab.study.locks import lock


def visible_gpus() -> list[str]:
    """The devices within `CUDA_VISIBLE_DEVICES`, by UUID. A card that is cut into MIG slices gives those.

    An index would not do: two allocations or containers on one host each call their own card 0.
    """
    declared = os.environ.get("CUDA_VISIBLE_DEVICES")
    if declared == "":
        return []
    cards = _cards()
    if declared is None:
        return [device for devices in cards.values() for device in devices]
    known = cards | {device: [device] for devices in cards.values() for device in devices}
    usable = []
    for name in map(str.strip, declared.split(",")):
        if name.isdigit():
            matches = list(cards)[int(name) : int(name) + 1]
        elif name.startswith("MIG-GPU-") and cards:  # the older form, which nvidia-smi no longer lists
            matches, known[name] = [name], [name]
        else:
            matches = [uuid for uuid in known if name.startswith(("GPU-", "MIG-")) and uuid.startswith(name)]
        # CUDA ignores everything from the first invalid id on.
        if len(matches) != 1:
            break
        usable += known[matches[0]]
    return list(dict.fromkeys(usable))


def _cards() -> dict[str, list[str]]:
    """Each card's UUID, and the devices that it offers. Without a working nvidia-smi, indices stand in."""
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, timeout=60).stdout
    except (OSError, subprocess.TimeoutExpired):
        listing = ""
    slices: dict[str, list[str]] = {}
    for line in listing.splitlines():
        uuid = re.search(r"\(UUID: ([^)]+)\)", line)
        if line.startswith("GPU "):
            slices[uuid[1] if uuid else str(len(slices))] = []
        elif line.lstrip().startswith("MIG ") and uuid and slices:
            slices[next(reversed(slices))].append(uuid[1])
    if not slices and "No devices" not in listing:
        slices = {str(index): [] for index, _ in enumerate(Path("/dev").glob("nvidia[0-9]*"))}
    return {card: parts or [card] for card, parts in slices.items()}


@contextmanager
def lease(devices: Sequence[str], on_waiting: Callable[[], None] = lambda: None) -> Iterator[str]:
    """Wait for one of `devices` that none of this user's jobs holds. Snakemake's `gpu` only counts them."""
    # Not $TMPDIR, which schedulers and shells set per session.
    shared = Path("/tmp") if os.access("/tmp", os.W_OK) else Path(tempfile.gettempdir())
    folder = shared / f"marginlab-gpus-{os.getuid()}"
    waited = False
    while True:
        for device in devices:
            if held := lock(folder / device.replace("/", "-"), wait=False):
                with held:
                    yield device
                return
        if not waited:
            on_waiting()
        waited = True
        time.sleep(0.5)
