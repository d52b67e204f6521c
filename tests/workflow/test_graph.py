"""The jobs that Snakemake sees, and their outputs."""

import os
import re
import shutil
from dataclasses import replace

import pytest

from marginlab.study import freshness, paths
from marginlab.study.running import train_job
from marginlab.study.running.graph import make_graph
from marginlab.study.running.launch import Launch
from marginlab.study.running.listings import inputs_to_declare, update_listings, write_listing
from marginlab.study.running.task_files import write_task
from marginlab.study.store.failures import failures
from marginlab.study.store.records import survey
from marginlab.study.workflow.edits import Watch
from tests.support import MACHINES, NETS, Folder, plan_of, read_csv, run_here, settings_with

PATTERNS = {"sweep": {"pattern": ["2x2", "3x3"]}, "split": {"count": 100}}


def taking(plan, seconds):
    tasks = zip(plan.tasks.values(), seconds, strict=True)
    return replace(plan, tasks={t.id: replace(t, needs=replace(t.needs, seconds=s)) for t, s in tasks})


def test_small_tasks_share_a_job_and_a_long_one_has_its_own(here):
    plan = plan_of(settings_with(machines=MACHINES | {"sweep": {"count": [40, 50, 60, 70, 80]}}))
    a, b, c, d, e = plan.tasks
    graph = make_graph(taking(plan, [5, 500, 10, 15, 3]), on_gpus=False)
    assert [[task.id for task in job.tasks] for job in graph.training.values()] == [[a, c], [b], [d, e]]
    (splitting,) = graph.splits.values()
    assert len(splitting.splits) == 5


@pytest.mark.parametrize(("seconds", "order"), [([15, 18, 25], [2, 1, 0]), ([15, 18, 30], [0, 1, 2])])
def test_only_a_study_of_under_a_minute_starts_with_its_longest_job(here, seconds, order):
    plan = plan_of(settings_with(machines=MACHINES | {"sweep": {"count": [40, 50, 60]}}))
    graph = make_graph(taking(plan, seconds), on_gpus=False)
    jobs = sorted(graph.training.values(), key=lambda job: -graph.priorities[job.name])
    assert [list(plan.tasks).index(job.tasks[0].id) for job in jobs] == order


def test_a_job_belongs_to_one_experiment_and_is_named_after_it(here):
    sizes = {"sweep": {"percent": [10, 50]}, "repeats": 5, "nets": NETS["nets"] | {"stack": 10}}
    plan = plan_of(
        settings_with(small=MACHINES | PATTERNS, nets=NETS | sizes, alone=MACHINES | {"methods": ["mm"]})
    )
    assert set(make_graph(plan, on_gpus=True).training) == {
        "small/2x2-to-3x3/amm-and-7-more",
        "nets/10pc/ce-and-9-more",
        "nets/50pc/ce-and-9-more",
        "alone/board/mm-and-1-more",
    }


def test_jobs_get_names_of_their_own_whatever_their_methods_are_called(here):
    methods = [
        {"method": "ce", "name": name, "nets": {"epochs": at + 1}}
        for at, name in enumerate(["../A", "..:a", "α"])
    ]
    graph = make_graph(plan_of(settings_with(e=NETS | {"methods": methods, "repeats": 1})), on_gpus=True)
    names = {name: job.tasks[0].method for name, job in graph.training.items()}
    assert names == {"e/board/A": "../A", "e/board/a_2": "..:a", "e/board/method": "α"}


def test_an_experiment_needs_only_those_runs_of_an_earlier_one_that_it_shares(here):
    again = {
        "methods": [{"method": "gamm", "name": "again"}, {"method": "mm", "head_on": "ce"}],
        "repeats": 1,
    }
    plan = plan_of(settings_with(first=MACHINES, nets=NETS, second=MACHINES | again))
    jobs = make_graph(plan, on_gpus=False).needed_by("second")
    assert sorted(
        (job.name.partition("/")[0], [plan.runs[run].method for run in job.runs]) for job in jobs
    ) == [
        ("first", ["gamm"]),
        ("nets", ["ce"]),
        ("second", ["mm"]),
    ]


def test_a_listing_follows_the_runs_of_a_job_that_keeps_its_name(here):
    for alpha in (0.1, 0.01):
        plan = plan_of(settings_with(machines=MACHINES | {"svm": {"alpha": alpha}}))
        update_listings(graph := make_graph(plan, on_gpus=False), plan.runs)
        listed = graph.training["machines/board/amm-and-3-more"].listing.read_text().split()
        assert listed == [str(paths.record(run)) for run in plan.runs]


def test_a_download_is_never_skipped_for_a_listing_that_was_left_behind(here):
    graph = make_graph(plan_of(settings_with(e=MACHINES | {"datasets": ["usps"]})), on_gpus=False)
    (listing,) = map(paths.download_listing, graph.data)
    write_listing(listing, [paths.DOWNLOADS / "usps/usps.bz2"])
    update_listings(graph, ())
    assert not listing.exists()


def test_heads_wait_for_their_nets_and_a_gpu_job_holds_one_stack(here):
    methods = ["ce", "ce+lm", {"method": "amm", "head_on": "ce"}, "amm"]
    plan = plan_of(settings_with(nets=MACHINES | NETS | {"methods": methods, "sweep": {"count": [50, 100]}}))
    on_cpu, on_gpus = (list(make_graph(plan, on_gpus=gpus).training.values()) for gpus in (False, True))
    assert len(on_cpu) == 3
    assert [len(job.tasks) for job in on_gpus if job.wants_gpu] == [1, 1]
    (nets,), (heads,) = (
        [job for job in on_cpu if job.wants_gpu],
        [job for job in on_cpu if job.tasks[0].after],
    )
    assert nets.listing in heads.inputs


@pytest.mark.slow
def test_a_finished_job_needs_neither_a_process_nor_its_data(here):
    plan = plan_of(settings_with(machines=MACHINES | PATTERNS))
    graph = make_graph(plan, on_gpus=False)
    (job,) = graph.training.values()
    run_here(plan)
    update_listings(graph, plan.runs)
    assert sorted(job.listing.read_text().split()) == sorted(map(str, paths.RUNS.glob("*/record.json")))
    assert inputs_to_declare(graph, job, pending=()) == job.inputs

    later = job.listing.stat().st_mtime + 100
    os.utime(job.inputs[0], (later, later))
    update_listings(graph, plan.runs)
    assert all(job.listing.stat().st_mtime >= file.stat().st_mtime for file in job.inputs)

    shutil.rmtree(paths.PREPARED)
    assert inputs_to_declare(graph, job, pending=()) == []
    first = job.tasks[0].id
    assert inputs_to_declare(graph, job, pending=[first]) == job.needs[first] != job.inputs

    update_listings(graph, list(plan.runs)[1:])
    assert not job.listing.exists()


def test_a_failed_task_spares_the_others_of_its_job(here, capsys):
    plan = plan_of(settings_with(machines=MACHINES | PATTERNS))
    (job,) = make_graph(plan, on_gpus=False).training.values()
    broken, whole = job.tasks
    run_here(replace(plan, tasks={}))
    paths.prepared(broken.runs[0].data).unlink()
    write_task("launch", Launch("none", None, tasks=2))
    with pytest.raises(SystemExit, match=f"Not finished: {broken.label}$"):
        train_job.run_job(job, threads=1, gpu="none")
    assert f"[1/2] {whole.label}" in capsys.readouterr().out
    assert survey(plan.runs).finished.keys() == {run.id for run in whole.runs}
    assert failures(plan.runs).keys() == {run.id for run in broken.runs}
    assert not job.listing.exists()


@pytest.mark.slow
def test_data_that_is_edited_during_a_run_gets_a_notice(here):
    table = "a,label\n" + "".join(f"{row},k{row % 2}\n" for row in range(40))
    (here / "t.csv").write_text(table)
    plan = plan_of(settings_with({"board": {"path": "t.csv"}}, machines=MACHINES))
    watch = Watch()
    watch.add(plan.data.values())
    paths.SETTINGS.touch()
    assert watch.notice() is None
    (here / "t.csv").write_text(table + "40,k0\n")
    assert watch.notice().startswith("t.csv changed while the study ran")


def test_the_column_that_needs_no_split_cannot_start_before_the_cheaper_ones(here):
    plan = plan_of(settings_with(machines=MACHINES | {"sweep": {"percent": [10, 100]}}))
    cheap, whole = make_graph(taking(plan, [1000, 10_000]), on_gpus=False).training.values()
    assert not any(run.split for task in whole.tasks for run in task.runs)
    assert whole.inputs == cheap.inputs


@pytest.mark.slow
def test_cheap_columns_are_trained_first(tmp_path):
    slow = MACHINES | {"sweep": {"count": [300, 40, 150]}, "svm": {"alpha": 0.001, "epochs": 10**7}}
    folder = Folder(tmp_path, settings_with(machines=slow))
    folder.run("snakemake", "runs", "--dry-run")
    jobs = re.findall(r"wildcards: study=s, job=machines/(\d+)/\S+\n\s+priority: (\d+)", folder.output)
    assert [rows for rows, _ in sorted(jobs, key=lambda job: -int(job[1]))] == ["40", "150", "300"]


@pytest.mark.slow
def test_a_chosen_part_trains_and_fetches_nothing_else(tmp_path):
    boards = MACHINES | {"sweep": {"pattern": ["2x2", "3x3", "4x4"]}}
    folder = Folder(tmp_path, settings_with(machines=boards, nets=NETS))
    records = folder.snakemake("--config", "experiments=machines", "methods=amm", "settings=2x2,4x4")
    assert [record["method"] for record in records] == ["amm"] * 4
    assert "0 of 16 runs done. The chosen part has 4 to do." in folder.output
    assert sorted(file.name.split("_")[1] for file in tmp_path.glob("data/prepared/*")) == ["2x2", "4x4"]
    rows = [row for row in read_csv(tmp_path / "reports/s/summary.csv") if row["mean"]]
    assert {(row["method"], row["setting"]) for row in rows} == {("amm", "2x2"), ("amm", "4x4")}


@pytest.mark.slow
def test_snakemakes_own_commands_describe_a_finished_study(tmp_path):
    folder = Folder(tmp_path, settings_with(machines=MACHINES | {"sweep": {"count": [50, 100]}}))
    assert len(folder.snakemake(target="all")) == 8
    assert "jobid" not in folder.output
    rules = {"generate", "split", "train", "collect", "summarize", "render"}

    folder.run("snakemake", "--dag")
    assert rules <= set(re.findall(r'label = "(\w+)', folder.output))
    folder.run("snakemake", "--summary")
    rows = [line.split("\t") for line in folder.output.splitlines() if "\t" in line][1:]
    assert {row[2] for row in rows} == rules
    assert {tuple(row[-2:]) for row in rows} == {("ok", "no update")}
    folder.run("snakemake", "--report", "snakemake.html")
    assert "Adding machines.png" in folder.output
    assert "Adding machines.csv" in folder.output
    assert "warning" not in folder.output.lower()

    assert folder.snakemake("--forcerun", "train") == []
    assert "marginlab forget" in folder.output
    folder.snakemake(target="reports/other/summary.csv", fails=True)
    assert "Add --config study=other" in folder.output

    # The runs alone, as after an import.
    for name in ("data", "results/jobs", ".marginlab", "logs"):
        shutil.rmtree(tmp_path / name)
    assert folder.snakemake() == []
    assert sorted(log.name for log in tmp_path.glob("logs/*")) == ["collect", "summarize"]


def test_a_damaged_or_missing_pdf_makes_the_report_stale(here):
    plan = plan_of(settings_with(machines=MACHINES))
    pdf = paths.REPORTS / "s/report.pdf"
    pdf.parent.mkdir(parents=True)
    pdf.write_bytes(b"%PDF whole")
    freshness.report(plan, {}).stamp()
    assert freshness.report(plan, {}).is_current()
    pdf.write_bytes(b"%PDF")
    assert not freshness.report(plan, {}).is_current()
    pdf.unlink()
    assert not freshness.report(plan, {}).is_current()
