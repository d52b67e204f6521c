"""Machines and baselines on a trained net's features."""

import pytest

from marginlab._errors import InputError
from marginlab.report.analysis.results import load_results
from marginlab.report.rendering.render import write_report
from marginlab.study.running.verify import verify
from tests.support import NETS, Folder, plan_of, read_csv, run_here, settings_with

MLP = {"network": "mlp", "epochs": 20, "learning_rate": 0.01}
HEAD = {"method": "linear-svm", "head_on": "ce"}
BASE = NETS | {"nets": MLP, "split": {"count": 200}, "resample": True, "svm": {"alpha": 0.01}}


def study(heads=(HEAD,), net="ce", **changes):
    return settings_with(nets=BASE | {"methods": [net]}, heads=BASE | {"methods": list(heads)} | changes)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The model predicts class")
def test_a_plane_separates_the_features_but_not_the_inputs(here):
    plan = plan_of(study([HEAD, "linear-svm", HEAD | {"method": "rbf-svm"}]))
    run_here(plan)
    results = load_results(plan)
    net, head, plain, baseline = results.cells
    assert [run.net for run in head.runs] == net.cell.runs
    assert max(head.spread().mean, baseline.spread().mean) < 10 < 30 < plain.spread().mean
    write_report(results)
    row = read_csv("reports/s/tables/heads.heads.csv")[0]
    assert row["Method"] == "Linear SVM on ce"
    assert row["The net"].startswith(f"{net.spread('error').mean:.2f}")
    said = []
    assert verify(plan, said.append, sample=9, minutes=9, seed=0)
    assert sum("identical" in line for line in said) == len(plan.tasks)


@pytest.mark.slow
def test_the_workflow_chains_the_jobs_and_reuses_the_nets(tmp_path):
    folder = Folder(tmp_path, study())
    assert sorted(record["method"] for record in folder.snakemake()) == ["ce"] * 2 + ["linear-svm"] * 2
    folder.set(study([HEAD, HEAD | {"method": "gamm"}]))
    assert [record["method"] for record in folder.snakemake()] == ["gamm"] * 2


def test_another_net_means_other_heads(here):
    first, second = (plan_of(study(net={"method": "ce", "nets": {"epochs": n}})) for n in (1, 2))
    assert not first.runs.keys() & second.runs.keys()


def test_a_job_waits_only_for_nets_that_are_still_to_train(here):
    plan = plan_of(study())
    nets, _, heads, _ = plan.tasks.values()
    assert plan.pending_tasks(set())[heads.id].after == (nets.id,)
    pending = plan.pending_tasks({run.id for run in nets.runs})
    assert nets.id not in pending and pending[heads.id].after == ()


def test_the_head_of_a_diverged_net_has_diverged_too(here):
    plan = plan_of(study(net={"method": "ce", "nets": {"learning_rate": 1e30}}))
    run_here(plan)
    results = load_results(plan)
    assert [result.gap for result in results.cells] == ["diverged"] * 2
    write_report(results)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (study(net="ce+lm"), r"unknown net 'ce'.*'ce\+lm-0.001'"),
        (study(repeats=3), "has 3 repeats, but its net has only 2"),
        (study(resample=False), "needs the rows that its net trains on"),
        (study(split={"count": 100}), "needs the rows that its net trains on"),
        (study([HEAD | {"method": "mh"}]), "not another net"),
        (settings_with(e=BASE | {"methods": [HEAD, "ce"]}), "listed after its net"),
    ],
)
def test_a_head_without_its_net_is_refused(here, settings, message):
    with pytest.raises(InputError, match=message):
        plan_of(settings)
