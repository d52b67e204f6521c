"""Check and time the CUDA code of the nets and the machines, and write what it finds to one JSON file.

It takes under 8 minutes, needs no data, and runs from a checkout with only the numerical packages installed.
"""

import argparse
import json
import multiprocessing
import sys
import time
import traceback
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from gpu_check_parts import PARTS, Missing

SECONDS = 450  # for all the parts together
RESERVE = 30  # seconds that a part must leave for each later one

Part = Callable[[bool], dict[str, Any]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dry", action="store_true", help="run every part on the CPU, at a tiny size")
    parser.add_argument(
        "--only", nargs="+", choices=list(PARTS), default=list(PARTS), help="the parts to run"
    )
    parser.add_argument("--output", type=Path, default="gpu-check.json", help="the file to write")
    options = parser.parse_args()
    try:
        options.output.open("a").close()
    except OSError as error:
        parser.error(f"cannot write {options.output}: {error.strerror}")
    passed = check({name: PARTS[name] for name in options.only}, options.dry, options.output)
    print(f"\n{'Every part passed' if passed else 'Not every part passed'}. The report is {options.output}.")
    sys.exit(not passed)


def check(parts: Mapping[str, Part], dry: bool, output: Path, seconds: float = SECONDS) -> bool:
    """Runs each part, whatever became of those before it. The file is up to date after each."""
    deadline, reports = time.monotonic() + seconds, {}
    for index, (name, part) in enumerate(parts.items()):
        print(f"\n{name}", flush=True)
        start, later = time.monotonic(), len(parts) - index - 1
        limit = max(deadline - start - RESERVE * later, (deadline - start) / (later + 1))
        reports[name] = run_apart(part, dry, limit) | {"seconds": round(time.monotonic() - start, 1)}
        print(json.dumps(reports[name], indent=2), flush=True)
        passed = not later and all(report["status"] == "passed" for report in reports.values())
        whole = {
            "format": "marginlab gpu-check",
            "version": 1,
            "dry": dry,
            "passed": passed,
            "parts": reports,
        }
        output.write_text(json.dumps(whole, indent=2) + "\n", encoding="utf-8")
    return passed


def run_apart(part: Part, dry: bool, seconds: float) -> dict[str, Any]:
    """In a process of its own, because one CUDA error spoils all that a process does afterwards."""
    # This process never touches CUDA, so a fork is safe, and it saves importing torch again.
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=report_on, args=(part, dry, sender))
    process.start()
    sender.close()
    try:
        if receiver.poll(seconds):
            return receiver.recv()
        return {"status": "failed", "error": f"stopped after {seconds:.0f} seconds"}
    except EOFError:
        process.join()
        return {"status": "failed", "error": f"its process died with exit code {process.exitcode}"}
    finally:
        process.kill()
        process.join()


def report_on(part: Part, dry: bool, sender: Connection) -> None:
    try:
        report = {"status": "passed", **part(dry)}
    except Missing as error:
        report = {"status": "not run", "error": str(error)}
    except Exception as error:
        where = traceback.format_tb(error.__traceback__)[-4:]
        report = {"status": "failed", "error": f"{type(error).__name__}: {error}"[:2000], "traceback": where}
    sys.stdout.flush()
    sender.send(report)


if __name__ == "__main__":
    main()
