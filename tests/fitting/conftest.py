import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from marginlab.cli import app


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run():
    """Run a command that must succeed."""

    def run(command):
        result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        return result

    return run


@pytest.fixture
def refused():
    """Run a command that must fail without a traceback, and give its last line."""

    def refused(command):
        result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
        last = result.stderr.splitlines()[-1]
        assert result.exit_code == 1 and last.startswith("marginlab: ") and "Wrote" not in result.stdout
        return last

    return refused


@pytest.fixture
def pets():
    """pets.csv, whose classes differ only in a feature far smaller than the noise beside it."""
    rng, labels = np.random.default_rng(0), ["cat", "dog", "émeu"] * 30
    lines = ["noise,size,coat,label"]
    for row, label in enumerate(labels):
        size = (row % 3 + rng.normal(0, 0.05)) / 1000
        lines.append(f"{rng.normal(5000, 1000)},{size},{rng.choice(['long', 'short'])},{label}")
    Path("pets.csv").write_text("\n".join(lines), encoding="utf-8")
    return labels


@pytest.fixture
def photos():
    """photos/, with dark and light images."""
    rng = np.random.default_rng(0)
    for label, low in (("dark", 0), ("light", 180)):
        Path("photos", label).mkdir(parents=True)
        for number in range(10):
            pixels = rng.integers(low, low + 70, (14, 14), np.uint8)
            Image.fromarray(pixels).save(f"photos/{label}/{number}.png")
    return ["dark"] * 10 + ["light"] * 10
