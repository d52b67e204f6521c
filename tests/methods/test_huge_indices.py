"""A study of the machines pays only for the sparse columns in use."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from marginlab.study.store.states import run_states
from tests.support import plan_of, run_here, settings_with


@pytest.mark.slow
def test_three_features_among_a_hundred_million(here):
    rows = np.random.default_rng(0).normal(size=(200, 3))
    Path("wide.svm").write_text("".join(f"{int(c > 0)} 1:{a} 2:{b} 100000000:{c}\n" for a, b, c in rows))
    experiment = {"datasets": ["wide"], "methods": ["gamm", "gamm-ensemble"], "repeats": 1}
    plan = plan_of(settings_with({"wide": {"path": "wide.svm"}}, e=experiment))
    tracemalloc.start()
    try:
        run_here(plan)
        assert tracemalloc.get_traced_memory()[1] < 300e6  # one plane of that width is 400 MB
    finally:
        tracemalloc.stop()
    records = run_states(plan).finished.values()
    assert [record["metrics"]["accuracy"] > 85 for record in records] == [True, True]
