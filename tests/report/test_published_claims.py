"""The papers' own figures, put through our tests. A claim that fails on them is misread."""

from dataclasses import replace

import pytest
from ruamel.yaml import YAML

from marginlab.papers import PAPERS
from marginlab.report.analysis import claims
from marginlab.report.analysis.comparison import compare, figure_for
from marginlab.report.analysis.results import load_results
from marginlab.report.rendering.agreement import agreement_section, plane_tables
from marginlab.report.rendering.charts import means_chart
from marginlab.report.rendering.page import Page
from marginlab.study.planning.identity import data_id
from tests.support import NETS, ROOT, plan_of, settings_with

# The notes to the GAMM paper's Table 2. It gives the linear SVM's time for no other data set.
SECONDS = {"rcv1": {"linear-svm": 1.5, "gamm": 32}, "mnist8m": {"linear-svm": 66, "gamm": 1_140}}
WEIGHTS = {"datasets": ["weights"], "methods": ["gamm"], "repeats": 2, "resample": True}


def paper_with_two_repeats():
    settings = YAML(typ="safe").load(ROOT / "params.yaml") | {"study": "paper"}
    study = settings["studies"]["paper"]
    study["experiments"] = {
        name: each for name, each in study["experiments"].items() if not each.get("control")
    }
    for experiment in study["experiments"].values():
        methods = [each if isinstance(each, str) else each["method"] for each in experiment["methods"]]
        experiment |= {"repeats": 2, "methods": methods, "baselines": {"max_rows": 10**7}}
    return settings


@pytest.mark.slow
def test_the_published_means_fill_the_study_and_bear_out_every_claim(results_with):
    settings = paper_with_two_repeats()
    figures = {
        (result.cell.dataset, result.cell.method, result.cell.setting): figure
        for result in load_results(plan_of(settings)).cells
        if (figure := figure_for(result))
    }
    assert (
        len(figures)
        == len(set(map(id, figures.values())))
        == sum(len(each.figures) for each in PAPERS)
        == 496
    )

    def errors(cell):
        figure = figures.get((cell.dataset, cell.method, cell.setting))
        return [figure.mean if figure.metric == "error" else 100 - figure.mean] * 2 if figure else []

    def seconds(run):
        return {"seconds": SECONDS.get(run.data.split("_")[0], {}).get(run.method)}

    tests = claims.tests_of(results_with(settings, errors, changes=seconds))
    assert [(each.claim, each.quantity.partition(":")[0]) for each in tests if not each.claimed] == [
        ("gamm-kernel", name) for name in ("usps", "letter", "mnist8m")
    ]
    tests = [each for each in tests if each.claimed]
    wrong = [each.quantity for each in tests if (claims.values_of(each)[0] > each.limit) != each.above]
    assert not wrong
    # The paper on the nets publishes no figures for D² and ‖w‖².
    assert {each.claim for each in tests} == claims.CLAIMS.keys() - {"lm-near-1", "lm-steadies"}


def test_a_part_of_a_table_is_not_held_to_what_the_paper_did_not_find_there(results_with):
    def verdict(percent):
        experiment = {"datasets": ["mnist"], "methods": ["ce", "ce+lm"], "repeats": 3}
        settings = settings_with(e=experiment | {"split": {"kind": "first", "percent": percent}})
        results = results_with(settings, {"ce": [1, 1.1, 1], "ce+lm-0.001": [2, 2, 2]})
        return claims.judge(claims.tests_of(results))[0][-1]

    # In the paper, lm gains 3.37 points at 1% and loses 0.19 at 60%.
    assert [verdict(1), verdict(60)] == ["fails", "not claimed"]


def test_the_kernel_claim_is_judged_only_on_the_tasks_that_it_is_about(results_with):
    experiment = {"datasets": ["letter", "ijcnn1"], "methods": ["gamm", "rbf-svm"], "repeats": 3}
    results = results_with(settings_with(e=experiment), {"gamm": [12, 12.1, 11.9], "rbf-svm": [2, 2, 2]})
    assert [verdict for *_, verdict in claims.judge(claims.tests_of(results))] == ["not claimed", "fails"]


@pytest.mark.parametrize(
    ("dataset", "sweep", "expected"),
    [
        ({"source": "weights"}, {"features": [20, 21, 50]}, [8.66, None, 18.81]),
        ({"source": "weights"}, {"weights": [50, 200]}, [8.36, 20.13]),
        ({"source": "weights", "weights": 10}, {"features": [5, 20]}, [None, 3.89]),
        ({"source": "checkerboard"}, {"noise": [0, 0.5]}, [8.06, 25.45]),
        ({"source": "checkerboard"}, {"pattern": ["4x4"]}, [7.38]),
        ({"source": "checkerboard", "noise": 0.5}, {"pattern": ["4x4", "2x2"]}, [25.45, None]),
    ],
)
def test_a_cell_is_set_beside_its_own_point_of_the_papers_curves(here, dataset, sweep, expected):
    plan = plan_of(settings_with({"weights": dataset}, e=WEIGHTS | {"sweep": sweep}))
    assert [(figure := figure_for(result)) and figure.mean for result in load_results(plan).cells] == expected


def test_runs_on_the_unstandardised_weights_data_get_no_verdict(results_with):
    (result,) = results_with(settings_with(e=WEIGHTS), {"gamm": [23, 23.1]}).cells
    earlier = replace(result.data, id=data_id("weights", result.data.parameters, [], version=1))
    assert (compare(result).verdict, compare(replace(result, data=earlier)).verdict) == (
        "worse",
        "not comparable",
    )


def test_the_published_curve_is_drawn_behind_ours(results_with):
    results = results_with(settings_with(e=WEIGHTS | {"sweep": {"features": [5, 50]}}), {"gamm": [7, 8]})
    (picture,) = means_chart(next(results.grids()), results, Page.of(results.output))
    behind = min(picture.figure.axes[0].lines, key=lambda line: line.get_zorder())
    assert behind.get_xydata().tolist() == [[5, 5.38], [50, 18.81]]
    assert "published means" in picture.caption


def test_our_planes_stand_beside_the_papers(results_with):
    settings = settings_with(e={"datasets": ["usps"], "methods": ["linear-svm", "gamm"], "repeats": 2})
    results = results_with(
        settings,
        lambda cell: [6, 6],
        changes=lambda run: {"metrics": {"error": 6, "planes": 330 + 20 * run.seed}},
    )
    (table,) = plane_tables(next(results.grids()), results)
    assert table.rows == [["GAMM", "34.0\u00a0±\u00a01.4", "36"]]


def test_agreements_are_also_counted_without_the_least_margin(results_with):
    nets = {
        "split": {"kind": "first"},
        "sweep": {"percent": [1, 10]},
        "nets": {"mean": 0.1307, "std": 0.3081},
    }
    settings = settings_with(e={"datasets": ["mnist"], "methods": ["ce"], "repeats": 2, **nets})
    # The paper has 8.48 and 1.93% error, and only a tenth of the first is over a quarter of a point.
    results = results_with(settings, lambda cell: [8.48 if cell.setting == "1" else 2.06] * 2)
    (section,) = agreement_section(results)
    assert section.tables[0].rows[0][4] == "2 (1)"


def test_a_net_whose_support_vector_is_zero_does_not_hide_the_claim_about_the_others(results_with):
    def radius(run):
        collapses = run.settings.get("alpha") and run.settings["loss"] == "mh" and run.seed
        value = 0 if collapses else (1.5 if run.settings.get("alpha") else 100) + run.seed / 10
        return {"metrics": {"accuracy": 90, "error": 10, "support_radius2": value}}

    experiment = NETS | {"methods": ["ce", "ce+lm", "mh", "mh+lm"], "repeats": 3}
    results = results_with(settings_with(e=experiment), lambda cell: [10] * 3, changes=radius)
    near, smaller = (test for test in claims.tests_of(results) if test.claim == "lm-near-1")
    assert all("not the 1 of 2 nets in which a D² is 0" in test.quantity for test in (near, smaller))
    assert [cell.cell.method for _, cell in near.terms] == ["ce+lm-0.001"]
