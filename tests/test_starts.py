"""A command imports only what it uses, and says when it has to compile."""

import subprocess
import sys

import pytest

from marginlab._compiling import NOTICE, announcing_compilation
from marginlab._jit import kernel_decorator
from tests.support import marginlab

pytestmark = pytest.mark.slow

COMMAND = """
import sys
from marginlab.cli import app
app(sys.argv[1:], standalone_mode=False)
print("imported:", *sys.modules.keys() & {"sklearn", "scipy.stats", "torch", "numba.np.linalg"})
"""


def heavy_imports(*arguments):
    """After a first call, which fills the kernels' cache."""
    assert marginlab(*arguments).exit_code == 0
    return (
        subprocess.check_output([sys.executable, "-c", COMMAND, *arguments], text=True)
        .split("imported:")[1]
        .split()
    )


def test_budgetedsvms_commands_and_predict_need_no_scikit_learn(here):
    (here / "rows").write_text(
        "".join(f"{row % 2} 1:{row % 2 + row / 100} 2:{row % 7}\n" for row in range(60))
    )
    assert heavy_imports("budgetedsvm", "train", "rows", "planes") == []
    assert heavy_imports("budgetedsvm", "predict", "rows", "planes", "labels") == []
    (here / "t.csv").write_text(
        "a,label\n" + "".join(f"{row * 37 % 101},{row * 37 % 101 > 50}\n" for row in range(80))
    )
    assert marginlab("fit", "t.csv", "--model", "model").exit_code == 0
    assert heavy_imports("predict", "t.csv", "--model", "model") == []


def test_compiling_is_announced_once_and_loading_not_at_all(tmp_path):
    (file := tmp_path / "kernels.py").write_text(
        "def first(x):\n    return x + 1\ndef second(x):\n    return x + 2\n"
    )

    def said():
        names, lines = {"__name__": __name__}, []
        exec(compile(file.read_text(), str(file), "exec"), names)
        with announcing_compilation(lines.append):
            assert [kernel_decorator()(names[name])(1) for name in ("first", "second")] == [2, 3]
        return lines

    assert said() == [NOTICE]
    assert said() == []
