"""The time and memory that `plan` and the cluster requests expect. No test here depends on a real clock."""

import re
import sys
from dataclasses import asdict
from types import SimpleNamespace

import pytest

from marginlab import __version__
from marginlab._errors import InputError
from marginlab.methods.work import Work
from marginlab.study import paths, plan_summary
from marginlab.study.planning.planner import make_plan
from marginlab.study.running import environment, forecast, host, probes
from marginlab.study.running.checks import require_memory
from marginlab.study.running.job_times import JobTimes
from marginlab.study.running.launch import Launch
from marginlab.study.running.progress import study_progress
from marginlab.study.running.time_limits import overruns
from marginlab.study.settings.params_file import load_settings
from marginlab.study.store.records import IMPORTED, survey, write_record
from marginlab.study.store.states import RunStates
from marginlab.study.workflow.requests import Requests
from tests.support import BOARD, MACHINES, NETS, ROOT, marginlab, plan_of, settings_with

LONG = {"board": BOARD | {"train": 2_000_000}}
LONG_NETS = NETS | {"methods": ["ce"], "repeats": 4, "nets": {"network": "mlp", "stack": 2}}


@pytest.fixture(autouse=True)
def reference_machine(monkeypatch):
    monkeypatch.setattr(probes, "processor_factor", lambda: 1)
    monkeypatch.setattr(environment, "processor", lambda: "this processor")


def pretend_finished(plan, task, slowness, hardware="this processor", device="cpu", release=__version__):
    for run, cost in JobTimes(plan, {}).costs(task.runs, on_gpu=device == "cuda"):
        context = {"device": device, "hardware": hardware, "finished": 1, "versions": {"marginlab": release}}
        context["stack"] = [each.id for each in task.runs]
        times = {"seconds": slowness * cost.fit_seconds, "tuning_seconds": slowness * cost.tuning_seconds}
        write_record(asdict(run) | times | {"status": "finished", "files": {}, "context": context})


def states(plan):
    return RunStates(survey(plan.runs).finished)


def slowness(plan, task):
    seconds = forecast.forecast(plan, states(plan), 0).run_seconds
    return sum(seconds[run.id] for run in task.runs) / task.needs.seconds


@pytest.fixture
def two_stacks(here):
    plan = plan_of(settings_with(LONG, nets=LONG_NETS))
    return plan, *plan.tasks.values()


@pytest.mark.parametrize("true", [0.1, 8])
def test_finished_runs_correct_the_time_of_the_others(two_stacks, true):
    plan, first, second = two_stacks
    assert slowness(plan, second) == pytest.approx(1, rel=0.01)
    pretend_finished(plan, first, true)
    assert slowness(plan, second) == pytest.approx(true, rel=0.01)
    assert "Calibrated by 2 finished runs on this processor." in marginlab("plan").output


@pytest.mark.parametrize("origin", ["another processor", "a GPU", "an import", "an older release"])
def test_runs_from_elsewhere_do_not_mislead(two_stacks, origin):
    plan, first, second = two_stacks
    where = {
        "another processor": {"hardware": "other"},
        "a GPU": {"device": "cuda"},
        "an older release": {"release": "0.1.0"},
    }.get(origin, {})
    pretend_finished(plan, first, 0.01, **where)
    for run in first.runs if origin == "an import" else ():
        paths.record(run.id).with_name(IMPORTED).write_text("theirs.zip")
    assert slowness(plan, second) == pytest.approx(1, rel=0.01)


def test_one_method_says_nothing_of_another(here):
    plan = plan_of(settings_with(LONG, nets=LONG_NETS | {"repeats": 2}, machines=MACHINES))
    machines, nets = sorted(plan.tasks.values(), key=lambda task: task.wants_gpu)
    pretend_finished(plan, nets, 20)
    assert slowness(plan, machines) == pytest.approx(1, rel=0.01)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_cluster_request_follows_the_nodes_and_not_the_submitting_host(two_stacks, device):
    plan, first, second = two_stacks
    pretend_finished(plan, first, 5, "a node", device)
    requests, jobs = cluster_requests(plan, on_gpus=device == "cuda")
    (name,) = (name for name, job in jobs.items() if job.tasks == [second])
    seconds = second.needs.gpu_seconds if device == "cuda" else second.needs.seconds
    assert requests.minutes(SimpleNamespace(job=name), 1) == pytest.approx(
        10 + 2 * 5 * seconds / 60, rel=0.01
    )


def cluster_requests(plan, *, on_gpus=True, max_minutes=10**9):
    progress = study_progress(plan, on_gpus=on_gpus)
    invocation = SimpleNamespace(
        workflow=SimpleNamespace(
            is_main_process=True, resource_settings=SimpleNamespace(default_resources=None)
        ),
        launch=Launch("given" if on_gpus else "none", None, max_minutes=max_minutes),
        progress=progress,
        job=lambda name, _: progress.graph.jobs[name],
    )
    return Requests(invocation), progress.graph.training


def hours_asked(plan, attempt=1, **options):
    requests, jobs = cluster_requests(plan, **options)
    return {name: requests.minutes(SimpleNamespace(job=name), attempt) / 60 for name in jobs}


def test_no_job_of_the_paper_asks_for_over_twelve_hours_even_without_the_cap(here):
    hours = hours_asked(make_plan(load_settings(ROOT / "params.yaml", {"study": "paper"}), on_gpus=True))
    assert max(hours.values()) <= 12
    # Five VGG19s take 1.6 million steps of 80 GFLOP.
    assert hours["cifar10/100pc/ce-and-4-more"] > 2


def test_no_attempt_asks_for_more_than_max_minutes(here):
    plan = plan_of(settings_with(machines=MACHINES))
    assert [
        60 * hours for attempt in (1, 2, 3) for hours in hours_asked(plan, attempt, max_minutes=30).values()
    ] == pytest.approx([11, 21, 30])


ON_MNIST = {"datasets": ["mnist"], "methods": ["ce", "ce+lm", "mh", "mh+lm"], "repeats": 5}


@pytest.mark.parametrize("alone", [{"average": 0.99}, {"optimizer": "torch.optim:Adam"}], ids=str)
def test_nets_that_train_alone_ask_for_their_eager_steps(here, alone):
    stacked, eager = (
        sum(hours_asked(plan_of(settings_with(e=ON_MNIST | {"nets": {"stack": 10} | nets}))).values())
        for nets in ({}, alone)
    )
    # Twenty nets take 7.5 million steps, which at 2 ms are 4.2 hours. A request is twice the estimate.
    assert stacked < 1.5 and 8.4 < eager < 12


def test_plan_names_the_training_that_its_attempts_would_not_finish(here):
    settings = settings_with(long=ON_MNIST | {"nets": {"average": 0.99, "stack": 20}}, short=MACHINES)
    for max_minutes, named in ((720, []), (60, ["mnist: 4 methods"])):
        plan_of(settings | {"max_minutes": max_minutes})
        output = marginlab("plan").output
        assert re.findall(r"  (.*) needs about", output) == named
    assert "would not finish within 3 attempts of 60 minutes" in output


def test_a_fit_that_cannot_resume_must_fit_one_attempt(here):
    plan = plan_of(
        settings_with(
            e=MACHINES | {"methods": ["amm"], "repeats": 1, "svm": {"alpha": 0.01, "epochs": 10**8}}
        )
    )
    (task,) = plan.tasks.values()
    assert not list(overruns(plan, {}, round(1.1 * task.needs.seconds / 60), on_gpus=False))
    assert "cannot resume" in list(overruns(plan, {}, round(0.5 * task.needs.seconds / 60), on_gpus=False))[1]


def test_the_disk_figure_counts_checkpoints(here):
    nets = {"datasets": ["cifar10"], "methods": ["ce"], "repeats": 5, "nets": {"network": "vgg19"}}
    text = "\n".join(plan_summary.plan_summary(plan_of(settings_with(e=nets)), gpus=1))
    # Five nets have 160 MB of weights and two moments each, and a new file is written beside the old.
    assert "Disk: up to 5.2 GB more (4.8 GB of it for checkpoints)" in text


def test_a_gpus_speed_is_assumed_until_it_has_finished_runs(two_stacks):
    plan, first, second = two_stacks
    assert "assumed, not measured" in "\n".join(plan_summary.plan_summary(plan, gpus=1))
    pretend_finished(plan, first, 0.2, "Card", "cuda")
    assert "2 finished runs on Card" in "\n".join(plan_summary.plan_summary(plan, gpus=1))
    assert forecast.forecast(plan, states(plan), 1).gpu_seconds == pytest.approx(
        0.2 * second.needs.gpu_seconds, rel=0.02
    )


OWN_CODE = """
import numpy, torch
import sys
NOW = vars(sys.modules[__name__]).setdefault("NOW", [0.0])  # shared by the copies of this module

class Slow:
    def fit(self, X, y):
        NOW[0] += 0.5 * len(y)
        self.classes_ = numpy.unique(y)
    def predict(self, X):
        return numpy.zeros(len(X), int)

class Broken(Slow):
    def fit(self, X, y):
        raise ValueError("no such column")

class Ticking(torch.nn.Module):
    def forward(self, x):
        NOW[0] += 0.002 * len(x) * self.training
        return x

def net(input_shape, n_classes, **_):
    return torch.nn.Sequential(Ticking(), torch.nn.Linear(2, 4), torch.nn.Linear(4, n_classes))
"""


@pytest.fixture
def own_code(here, monkeypatch):
    (here / "timed.py").write_text(OWN_CODE)
    monkeypatch.setattr(Work, "clock", lambda _: sys.modules["timed"].NOW[0] if "timed" in sys.modules else 0)
    yield
    sys.modules.pop("timed", None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("experiment", "seconds"),
    [
        ({"methods": ["timed:Slow"]}, 0.5 * 3_000),
        ({"methods": ["ce"], "nets": {"network": "timed:net", "epochs": 500}}, 0.002 * 3_000 * 500),
    ],
)
def test_a_probe_finds_the_pace_of_the_users_code(own_code, experiment, seconds):
    plan = plan_of(
        settings_with(
            {"board": BOARD | {"train": 3_000}}, own={"datasets": ["board"], "repeats": 2} | experiment
        )
    )
    assert list(forecast.forecast(plan, RunStates({}), 0).run_seconds.values()) == pytest.approx(
        [seconds] * 2, rel=0.15
    )


def test_an_edit_to_the_users_code_is_probed_anew(own_code, here, monkeypatch):
    factors = [3, 7]
    monkeypatch.setattr(probes, "measured_factor", lambda *_, **__: factors.pop(0))
    settings = settings_with(
        LONG, own={"datasets": ["board"], "methods": ["timed:Slow"], "baselines": {"max_rows": 10**7}}
    )
    for code, expected in ((OWN_CODE, 3), (OWN_CODE.replace("0.5", "0.9"), 7)):
        (here / "timed.py").write_text(code)
        plan = plan_of(settings)
        assert slowness(plan, *plan.tasks.values()) == pytest.approx(expected, rel=0.01)


@pytest.mark.slow
def test_a_probe_that_fails_leaves_a_guess_and_says_so(own_code):
    plan_of(settings_with(own={"datasets": ["board"], "methods": ["timed:Broken"]}))
    result = marginlab("plan")
    assert result.exit_code == 0
    assert re.search("timed:Broken is a guess.*no such column", result.output, re.DOTALL)


def test_the_summary_of_a_part_counts_only_that_part(here):
    plan_of(settings_with(machines=MACHINES, nets=NETS))
    lines = marginlab("plan", "--method", "gamm").output.splitlines()
    assert lines[:2] == ["Study 's': 0 of 8 runs done.", "The chosen part: 0 of 2 runs done."]
    assert [line.split()[:3] for line in lines if line.startswith(("machines", "nets"))] == [
        ["machines", "0", "2"]
    ]


def paper(experiment, *, on_gpus=False):
    settings = load_settings(ROOT / "params.yaml", {"study": "paper", "experiments": [experiment]})
    plan = make_plan(settings, on_gpus=on_gpus)
    return plan, list(plan.tasks.values())


@pytest.mark.parametrize(("experiment", "megabytes"), [("mnist8m", 4_000), ("rcv1", 1_500), ("noise", 500)])
def test_a_job_that_fits_is_not_refused(here, experiment, megabytes):
    require_memory(*paper(experiment), megabytes)


def test_a_stack_on_a_gpu_is_not_held_to_the_hosts_memory(here):
    plan = plan_of(
        settings_with(nets=NETS | {"datasets": ["cifar10"], "repeats": 5, "nets": {"network": "vgg19"}})
    )
    require_memory(plan, list(plan.tasks.values()), 2_000, on_gpus=True)
    with pytest.raises(InputError, match="training cifar10"):
        require_memory(plan, list(plan.tasks.values()), 2_000)


def test_plan_names_a_job_that_cannot_fit(here, monkeypatch):
    monkeypatch.setattr(host, "limit_megabytes", lambda: 8_000)
    fitting, dense = (
        {"datasets": ["rcv1"], "methods": [name], "split": {"count": 150_000}} for name in ("gamm", "lvq")
    )
    text = "\n".join(plan_summary.plan_summary(plan_of(settings_with(a=fitting, b=dense))))
    assert re.findall(r"Will be refused here: training rcv1.*: (\S+) needs at least", text) == ["lvq"]
