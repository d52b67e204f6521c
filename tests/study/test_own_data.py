import re
import shutil
from importlib import metadata

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from marginlab._errors import InputError
from marginlab.cli import app
from marginlab.datasets.dataset import load_dataset, load_split
from marginlab.study import paths
from marginlab.study.planning.planner import make_plan
from marginlab.study.running.data_jobs import make_split, prepare_data
from marginlab.study.settings.params_file import load_settings
from tests.support import MACHINES, plan_of, run_here, settings_with


def write_table(path, rows=400, rare=0):
    X = np.random.default_rng(0).normal(size=(rows, 2))
    labels = ["rare"] * rare + ["same" if a * b > 0 else "other" for a, b in X[rare:]]
    lines = (
        f"{a:.3f};{1000 * b:.1f};{label}\n".replace(".", ",") for (a, b), label in zip(X, labels, strict=True)
    )
    path.write_text("Width;Height;Class\n" + "".join(lines), encoding="utf-16")


def init(*arguments):
    return CliRunner().invoke(app, ["init", *arguments])


@pytest.mark.slow
def test_init_takes_any_file_name(here, monkeypatch):
    write_table(here / "R&D #1.csv")
    assert init("my study", "--data", "R&D #1.csv").exit_code == 0
    monkeypatch.chdir("my study")
    cells = make_plan(load_settings(paths.SETTINGS)).experiments[0].cells
    assert {(cell.dataset, cell.rows) for cell in cells} == {("R&D #1", 40), ("R&D #1", 100), ("R&D #1", 320)}


def test_init_picks_lenet_for_images_and_sees_a_changed_image(here, monkeypatch):
    for name, grey in (("dark", 40), ("light", 200)):
        (here / "photos" / name).mkdir(parents=True)
        for index in range(8):
            Image.new("L", (30, 30), grey + index).save(here / "photos" / name / f"{index}.png")
    assert init("study", "--data", "photos").exit_code == 0
    monkeypatch.chdir("study")
    before = make_plan(load_settings(paths.SETTINGS)).runs
    assert {run.settings["network"] for run in before.values() if run.family == "nets"} == {"lenet"}
    (here / "photos/dark/0.png").rename(here / "photos/light/moved.png")
    assert not set(before) & set(make_plan(load_settings(paths.SETTINGS)).runs)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("features", "nets"), [(5, ["ce", "ce+lm-0.001", "label-smoothing"]), (6_000, [])], ids=["narrow", "wide"]
)
def test_init_offers_the_methods_that_won(here, monkeypatch, features, nets):
    pairs = (" ".join(f"{column}:1" for column in range(1 + row % 3, features + 1, 3)) for row in range(40))
    (here / "t.svm").write_text("".join(f"{row % 2} {text}\n" for row, text in enumerate(pairs)))
    assert init("study", "--data", "t.svm").exit_code == 0
    monkeypatch.chdir("study")
    cells = make_plan(load_settings(paths.SETTINGS)).experiments[0].cells
    assert [cell.method for cell in cells] == [
        *nets,
        "linear-svm",
        "gamm",
        "gamm-ensemble",
        "logistic-regression",
        *["random-forest"] * bool(nets),
    ]


def test_init_refuses_bad_data_and_never_overwrites(here):
    result = init("study", "--data", "absent.csv")
    assert (result.exit_code, "absent.csv" in result.output) == (1, True)
    assert not (here / "study").exists()
    assert init("study").exit_code == 0
    (here / "study/params.yaml").write_text("mine")
    assert "exists already" in init("study").output
    assert (here / "study/params.yaml").read_text() == "mine"


def test_a_broken_file_stops_the_plan(here):
    (here / "t.csv").write_text("a,b,label\n1,2,x\n1,2,y,4,5\n3,4,y\n")
    with pytest.raises(InputError, match=r"t\.csv, line 3"):
        plan_of(settings_with({"board": {"path": "t.csv"}}, machines=MACHINES))


def test_a_class_too_small_for_a_fraction_is_named(here, capsys):
    write_table(here / "t.csv", rare=4)
    split = {"kind": "stratified", "count": 2}
    plan = plan_of(settings_with({"board": {"path": "t.csv"}}, machines=MACHINES | {"split": split}))
    (data,), (task,) = plan.data.values(), plan.splits.values()
    prepare_data(data)
    make_split(task)
    dataset = load_dataset(paths.prepared(data.id))
    assert sorted(dataset.classes) == ["other", "rare", "same"]
    rows, _ = load_split(paths.split(task.id))
    (absent,) = set(dataset.classes) - {dataset.classes[index] for index in dataset.train.y[rows]}
    assert f"The 2 training rows hold none of the class {absent}." in capsys.readouterr().out


@pytest.mark.slow
def test_init_keeps_the_label_and_the_ignored_columns(here, monkeypatch):
    (here / "t.csv").write_text("id,a,kind\n" + "".join(f"{row},{row % 7},k{row % 2}\n" for row in range(40)))
    assert init("study", "--data", "t.csv", "--label", "kind", "--ignore", "id").exit_code == 0
    monkeypatch.chdir("study")
    (data,) = make_plan(load_settings(paths.SETTINGS)).data.values()
    assert (data.shape.features, data.shape.classes) == (1, 2)


def test_init_passes_on_the_readers_options_and_balances(here, monkeypatch):
    rows = (f"п{row // 4},{row % 3},{row * 7 % 11},k{row // 4 % 2}\n" for row in range(120))
    (here / "t.csv").write_text("пациент,ward,a,label\n" + "".join(rows), encoding="cp1251")
    options = ("--group", "пациент", "--categorical", "ward", "--encoding", "cp1251", "--balanced")
    assert "--group describes your own data" in init("study", *options).output
    assert init("study", "--data", "t.csv", *options).exit_code == 0
    monkeypatch.chdir("study")
    plan = make_plan(load_settings(paths.SETTINGS))
    (data,) = plan.data.values()
    assert data.shape.features == 3 + 1
    assert (data.parameters["group"], data.parameters["encoding"]) == ("пациент", "cp1251")
    assert all(run.settings["balanced"] for run in plan.runs.values())


@pytest.mark.slow
def test_init_suggests_a_backbone_for_photos_and_fetches_none(here):
    for name in ("red", "blue"):
        (here / "photos" / name).mkdir(parents=True)
        for index in range(8):
            Image.new("RGB", (30 + index, 30), name).save(here / "photos" / name / f"{index}.png")
    assert "--backbone" in init("pixels", "--data", "photos").output

    (here / "weights").mkdir()
    for folder, given, written in (
        ("named", "no.such_model", "no.such_model"),
        ("local", "weights", "../weights"),
    ):
        result = init(folder, "--data", "photos", "--backbone", given)
        assert (result.exit_code, "--backbone" in result.output) == (0, False)
        settings = load_settings(here / folder / "params.yaml")
        assert settings.datasets["photos"].backbone == written
        sizes = settings.studies["own"].experiments["sizes"]
        assert sizes.nets.network == "mlp"
        assert "gamm-ensemble" in [entry.method for entry in sizes.methods]

    write_table(here / "t.csv")
    assert "holds rows" in init("rows", "--data", "t.csv", "--backbone", "weights").output


def test_init_pins_the_environment_by_names_and_versions_alone(here):
    assert init("study").exit_code == 0
    lines = [
        line.split("#")[0].strip() for line in (here / "study/requirements.txt").read_text().splitlines()
    ]
    assert all(re.fullmatch(r"[a-z0-9-]+==[\w.!]+", line) for line in filter(None, lines))
    pinned = dict(line.split("==") for line in filter(None, lines))
    # numba needs llvmlite, so it is there although marginlab does not name it.
    for name in ("torch", "snakemake", "llvmlite"):
        assert pinned[name] == metadata.version(name).split("+")[0]
    assert not {"marginlab", "pytest"} & set(pinned)


@pytest.mark.slow
def test_sizes_suit_an_imbalanced_table_and_a_hopeless_one_is_named(here):
    (here / "t.csv").write_text("a,label\n" + "".join(f"{row},k{int(row % 25 == 0)}\n" for row in range(800)))
    assert init("study", "--data", "t.csv").exit_code == 0
    assert "count: [200, 640]" in (here / "study/params.yaml").read_text()
    tuned = MACHINES | {"svm": {}, "split": {"count": 20}}
    with pytest.raises(InputError, match="cannot be tuned on these 20 rows"):
        run_here(plan_of(settings_with({"board": {"path": "t.csv"}}, machines=tuned)))


@pytest.mark.slow
def test_resampling_may_end_at_all_the_rows_and_verify_reads_the_file_again(here):
    write_table(here / "t.csv")
    swept = MACHINES | {"resample": True, "sweep": {"percent": [50, 100]}}
    plan = plan_of(settings_with({"board": {"path": "t.csv"}}, machines=swept))
    assert len(plan.splits) == 2
    run_here(plan)
    shutil.rmtree("data")
    assert CliRunner().invoke(app, ["verify"]).output.count("identical") == 2
