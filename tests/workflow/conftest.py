import os

import pytest


@pytest.fixture
def patched_python(tmp_path_factory):
    """Gives the environment in which every Python process first runs some code."""

    def environment(code):
        folder = tmp_path_factory.mktemp("patch")
        (folder / "sitecustomize.py").write_text(code)
        return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}

    return environment


@pytest.fixture
def cpu_for_gpu(patched_python):
    """The environment in which torch seems to accept any GPU, and jobs compute on the CPU."""
    return patched_python(
        "from marginlab.study.running import cuda\ncuda.gpu_name = cuda.check_gpus = lambda: None\n"
    )


@pytest.fixture
def nvidia_smi(tmp_path_factory, monkeypatch):
    """Call it with what `nvidia-smi -L` should print."""
    lister = tmp_path_factory.mktemp("bin") / "nvidia-smi"
    monkeypatch.setenv("PATH", f"{lister.parent}{os.pathsep}{os.environ['PATH']}")

    def declare(listing):
        lister.write_text(f"#!/bin/sh\ncat <<'END'\n{listing}END\n")
        lister.chmod(0o755)

    return declare
