"""The tables that machines and baselines train on: a run's rows, or a trained net's features of them."""

import numpy as np

from marginlab._errors import InputError
from marginlab.readers.dataset import Part
from marginlab.study import paths
from marginlab.study.planning.plan import Run
from marginlab.study.runners.common import WEIGHTS, Work, allow_own_code, dense
from marginlab.study.store.records import Record, read_record


def tables(run: Run, work: Work) -> list[Part]:
    """The training and the test rows. Images are flattened to [0, 1], unless a net reads them."""
    if not run.net:
        return [_flat(part) for part in work.parts(run)]
    import torch

    from marginlab.nn import load_network

    torch.set_num_threads(work.threads)
    # The run's id covers the network's code, which params.yaml has named.
    own_code = _net_record(run.net)["settings"]["network"]
    allow_own_code(own_code)
    network = load_network(paths.record(run.net).with_name(WEIGHTS), trust=own_code)
    return [Part(network.features(dense(part.X)), part.y) for part in work.parts(run)]


def net_diverged(head: Run) -> bool:
    return _net_record(str(head.net))["status"] == "diverged"


def _net_record(run_id: str) -> Record:
    record = read_record(run_id, thorough=True)
    if record is None:
        raise InputError(f"a head needs the net {run_id}, which has no record. Start the study again.")
    return record


def _flat(part: Part) -> Part:
    if part.X.ndim == 2:
        return part
    return Part(part.X.reshape(len(part.y), -1).astype(np.float32) / 255, part.y)
