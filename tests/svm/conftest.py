import os
from pathlib import Path

import pytest

from marginlab.datasets import make_checkerboard


@pytest.fixture(scope="session")
def runs():
    """Models and predictions that BudgetedSVM wrote, and the synthetic data that it read."""
    return Path(__file__).with_name("budgetedsvm")


@pytest.fixture(scope="session")
def peer():
    if "BUDGETEDSVM" not in os.environ:
        pytest.skip("set BUDGETEDSVM to the folder of a BudgetedSVM build")
    return Path(os.environ["BUDGETEDSVM"], "bin")


@pytest.fixture
def board():
    """A problem that no single plane per class can solve."""
    return make_checkerboard(600, rows=2, columns=2, random_state=0)
