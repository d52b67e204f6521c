import lzma
import re
from pathlib import Path

import pytest
from sklearn.datasets import dump_svmlight_file

from marginlab.datasets import make_checkerboard

PAGE = Path(__file__).parents[2] / "docs/svm.md"


@pytest.mark.slow
def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with lzma.open("train.svm.xz", "wb") as file:
        dump_svmlight_file(*make_checkerboard(5_000, random_state=0), file, zero_based=False)
    errors = []
    for example in re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL):
        names = {}
        exec(example, names)
        errors.append(1 - names["model"].score(*make_checkerboard(2_000, random_state=2)))
    ensemble, plain, tuned, streamed = errors
    assert max(ensemble, plain, tuned) < 0.05 and streamed < 0.3
