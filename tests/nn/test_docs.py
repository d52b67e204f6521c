import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]

# Hides the project's other dependencies, then runs the benchmark as `python benchmarks/nets.py` would.
BENCHMARK = """
import runpy, sys
others = "numba pandas pooch pydantic rich ruamel safetensors scipy sklearn snakemake typer"
sys.modules.update(dict.fromkeys(others.split()))
sys.path.insert(0, "benchmarks")
runpy.run_path("benchmarks/nets.py", run_name="__main__")
"""


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    text = (ROOT / "docs/nets.md").read_text(encoding="utf-8")
    own_loop, stack, own_module, own_network = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    (tmp_path / "my_nets.py").write_text(own_module)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    names = {}
    exec(own_loop, names)
    assert names["model"].conv1.weight.grad.any()
    exec(stack, names)
    assert (names["labels"] == names["y"][400:]).mean() > 0.9
    radii = [result.metrics["radius2"] for result in names["results"]]
    assert max(radii[3:]) < min(radii[:3]) / 10
    exec(own_network, names)
    assert names["net"].features(names["X"]).shape == (600, 64)


def test_the_benchmark_runs_with_only_torch_torchvision_and_numpy():
    options = [
        "--only",
        "lenet",
        "table",
        "--epochs",
        "1",
        "--rows",
        "40",
        "--test-rows",
        "10",
        "--stack",
        "2",
    ]
    command = [sys.executable, "-X", "utf8", "-c", BENCHMARK, *options]
    output = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout
    assert len(re.findall(r"stack of 2 .*\d×", output)) == 2
    assert re.search(r"stack of 2 .*\d hours", output)
