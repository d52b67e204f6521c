import gc
import os
import sys
from pathlib import Path

import pytest

from marginlab._collector import collect_less

SHARED = Path(__file__).resolve().parents[2] / "shared"

# Each core has a worker, and thread pools that spin while they wait would make small fits many times slower.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
collect_less()


def pytest_collection_modifyitems(items):
    """The workflow's tests are the longest, and at the end they would leave the other cores idle."""
    items.sort(key=lambda item: item.path.parent.name != "workflow")


def pytest_collection_finish():
    """The libraries and the tests stay until the end, so the garbage collector need not look at them."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def own_data_read_here():
    """This process has the readers already. The commands that tests start still read in a subprocess."""
    with pytest.MonkeyPatch.context() as patch:
        # The GPU tests run without the study's packages, so this must not import the planner.
        if own_data := sys.modules.get("marginlab.study.planning.own_data"):
            patch.setattr(own_data, "_load_in_subprocess", own_data._load_and_cache)
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of real data sets beside the checkout."""
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the real data sets in ../shared")
    return SHARED


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working directory, and no local data folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MARGINLAB_DATA", raising=False)
    return tmp_path


@pytest.fixture(autouse=True)
def forget_own_modules(tmp_path_factory, monkeypatch):
    """Tests write users' modules under the same few names, so none may outlive its test."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    before = set(sys.modules)
    yield
    for name in sys.modules.keys() - before:
        file = getattr(sys.modules[name], "__dict__", {}).get("__file__") or ""
        if file.startswith(str(tmp_path_factory.getbasetemp())):
            del sys.modules[name]
