"""What a report says was found, and the tests and effects behind it."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from marginlab.report.analysis.estimates import difference
from marginlab.report.rendering.document import Underlined
from marginlab.report.rendering.effects import effects_table, interaction_sentence
from marginlab.report.rendering.macros import macros
from marginlab.report.rendering.opening import opening
from marginlab.report.rendering.page import Page
from marginlab.report.rendering.sections import contents_of
from marginlab.report.rendering.tables import main_table
from marginlab.study.settings.output import METRICS
from marginlab.study.store.scores import Scores
from tests.support import BOARD, MACHINES, NETS, settings_with

ERROR = METRICS["error"]


def noise(seed, runs=5, size=0.1):
    """With a mean of 0, so that each cell's mean is the one that the test states."""
    values = np.random.default_rng(seed).normal(0, size, runs)
    return values - values.mean()


@pytest.fixture
def with_means(results_with):
    def make(experiment, mean_of, datasets=None):
        seeds = iter(range(10_000))
        settings = settings_with(*filter(None, [datasets]), e=experiment | {"repeats": 5})
        return results_with(settings, lambda cell: mean_of(cell) + noise(next(seeds)))

    return make


def said(results):
    (finding,) = opening(results).points
    assert 1 <= len(sentences(finding.text)) <= 3
    return re.sub(r"[−\d.]+ to [−\d.]+\)", "…)", finding.text)


def sentences(text):
    return re.split(r"(?<=\.) (?=\S)", text)


def test_a_method_that_beats_the_baseline_is_named_even_if_it_is_not_the_best(with_means):
    means = {"mm": 17.5, "amm": 13, "gamm": 12.97}
    results = with_means(MACHINES | {"methods": list(means)}, lambda cell: means[cell.method])
    assert re.fullmatch(
        r"With \d+ examples, GAMM beats MM by 4.53 points \(…\); AMM beats it by 4.50 \(…\)\. "
        r"GAMM is level with AMM \(0.03; …\)\.",
        said(results),
    )


def test_a_finding_says_at_which_size_the_lead_ends(with_means):
    leads = {200: -0.01, 50: 4, 100: 1}
    results = with_means(
        MACHINES | {"sweep": {"count": list(leads)}}, lambda c: 20 - leads[c.rows] * (c.method == "gamm")
    )
    assert said(results) == (
        "With 50 examples, GAMM beats AMM by 4.00 points (…). The lead of GAMM is shown up to 100 examples, "
        "and at 200 the difference is −0.01 points (…). With 200 examples, AMM has the best mean, "
        "20.00% error."
    )


def test_a_finding_across_data_sets_gives_wins_and_losses(with_means):
    leads = {"a": 3, "b": -2, "c": 0, "d": 8}
    boards = {name: BOARD | {"seed": seed} for seed, name in enumerate(leads)}
    results = with_means(
        MACHINES | {"datasets": list(leads)}, lambda c: 20 - leads[c.dataset] * (c.method == "gamm"), boards
    )
    assert said(results) == (
        "GAMM beats AMM on 2 of 4 data sets, with a lead from 3.00 points (…) on a to 8.00 (…) on d. It is "
        "behind on b, by 2.00 points (…), and no difference is shown on c."
    )


def test_a_lone_method_is_set_against_its_first_setting(with_means):
    sweep = {"methods": ["gamm"], "sweep": {"svm.epochs": [1, 2, 3]}}
    results = with_means(MACHINES | sweep, lambda cell: {"1": 9, "2": 5, "3": 7}[cell.setting])
    assert "GAMM (epochs = 2) beats GAMM (epochs = 1) by 4.00 points" in said(results)


def test_a_design_that_is_too_small_says_how_many_repeats_would_do(results_with):
    gaps = np.array([1.0, 3.0])
    text = said(results_with(settings_with(e=MACHINES), {"amm": 10 + gaps, "gamm": [10, 10]}))
    repeats = int(re.search(r"too small to show a gap of that size: about (\d+) repeats", text)[1])

    def power(n):
        return stats.nct.sf(stats.t.ppf(0.975, n - 1), n - 1, gaps.mean() / gaps.std(ddof=1) * np.sqrt(n))

    assert power(repeats - 2) < 0.8 < power(repeats)
    single = results_with(settings_with(e=MACHINES | {"repeats": 1}), {"amm": [9], "gamm": [5]})
    assert "a test needs 2 repeats" in said(single)


def test_three_folds_tell_77_percent_from_guessing_between_two_equal_classes(here, results_with):
    (here / "t.csv").write_text("x,label\n" + "".join(f"{n**0.5},{'ab'[n % 2]}\n" for n in range(300)))
    y, wrong = np.arange(100) % 2, [15, 23, 31]

    def scores(run):
        answers = y ^ (np.arange(100) < wrong[run.seed])
        return Scores(np.eye(2, dtype=np.float32)[answers], y, answers, "margins")

    experiment = MACHINES | {"methods": ["gamm"], "folds": 3, "repeats": 1}
    results = results_with(settings_with({"board": {"path": "t.csv"}}, e=experiment), {"gamm": wrong}, scores)
    assert "GAMM has 23.00% error" in said(results)


def test_every_run_counts_where_cells_have_different_numbers(results_with):
    errors = {"amm": [30, 20, 21, 22, 20, 21, 23, 19], "gamm": [10, 11, 12]}
    methods = [{"method": name, "repeats": len(values)} for name, values in errors.items()]
    found = difference(*results_with(settings_with(e=MACHINES | {"methods": methods}), errors).cells, ERROR)
    assert found.mean == pytest.approx(np.mean(errors["amm"]) - np.mean(errors["gamm"]))
    assert found.p < 0.05 < stats.ttest_rel(errors["amm"][:3], errors["gamm"]).pvalue


def test_further_runs_on_easier_draws_make_no_difference(results_with):
    draws = np.array([30, 40, 20, 5, 6, 4, 5, 7.0])
    errors = {"amm": draws + noise(0, 8), "gamm": draws[:3] + noise(1, 3)}
    methods = [{"method": name, "repeats": len(values)} for name, values in errors.items()]
    cells = results_with(settings_with(e=MACHINES | {"methods": methods, "resample": True}), errors).cells
    assert abs(difference(*cells, ERROR).mean) < 0.2


def test_a_poor_mean_of_two_runs_is_beaten_with_the_other_methods_help(results_with):
    errors = {"gamm": 14 + noise(0, 8, 2), "amm": [32, 38], "mm": 20 + noise(1, 8, 2)}
    errors["linear-svm"] = 45 + noise(2, 8, 3)
    methods = [{"method": name, "repeats": len(values)} for name, values in errors.items()]
    grid = next(results_with(settings_with(e=MACHINES | {"methods": methods}), errors).grids())
    assert stats.ttest_rel(errors["gamm"][:2], errors["amm"]).pvalue > 0.05
    assert not any(isinstance(row[1], Underlined) for row in main_table(grid).rows)


def test_gains_are_macros(results_with):
    gaps = np.array([4, 5, 4.5])
    results = results_with(settings_with(e=MACHINES | {"repeats": 3}), {"amm": 9 + gaps, "gamm": [9] * 3})
    test, text = stats.ttest_1samp(gaps, 0), macros(results, Path("absent"))
    low, high = test.confidence_interval()
    for key in ("board/gamm", "board/gamm/error", "board/gamm/accuracy"):
        assert rf"\marginlabGain{{{key}}}{{4.50}}{{{low:.2f} to {high:.2f}}}{{{test.pvalue:.3f}}}" in text
    assert r"\marginlabGain{board/amm" not in text


def test_the_effects_of_a_nets_ingredients_and_their_interaction(with_means):
    def error(cell):
        lm, do = "lm" in cell.method, "do" in cell.method
        return 20 - (cell.rows == 50) * (4 * lm + 2 * do - 3 * lm * do)

    methods = ["ce", "ce+do", "ce+lm", "ce+lm+do", "gamm"]
    results = with_means(NETS | {"methods": methods, "sweep": {"count": [50, 200]}}, error)
    grid, effects = next(results.grids()), results.effects["e"]
    table = effects_table(grid, effects)
    assert [table.header, *([text.split()[0] for text in row] for row in table.rows)] == [
        ["Change", "50", "200"],
        ["lm-0.001", "2.50", "0.00"],
        ["do", "0.50", "0.00"],
    ]
    (sentence,) = interaction_sentence(grid, effects)
    assert re.search(r"50 examples: do adds 2.00 points .* without lm-0.001, but −1.00 .* with lm", sentence)
    assert said(results).endswith("a gain is shown up to 50 examples for lm-0.001 and do.")


def test_a_swept_key_is_averaged_over_the_methods_that_it_affects(with_means):
    def error(cell):
        return 20 - (cell.method == "gamm") * (1 + 10 * cell.values["svm.clone_prob"])

    results = with_means(MACHINES | {"sweep": {"svm.clone_prob": [0.1, 0.3], "count": [50, 200]}}, error)
    table = effects_table(next(results.grids()), results.effects["e"])
    assert [(row[0], row[1].split()[0]) for row in table.rows] == [
        ("GAMM over AMM", "3.00"),
        ("clone_prob = 0.3 over clone_prob = 0.1", "2.00"),
    ]


@pytest.mark.parametrize("methods", [["ce", "ce+lm"], ["ce", "ce+lm", "ce+do"], ["amm", "gamm"]])
def test_other_designs_have_no_effects(with_means, methods):
    assert with_means(NETS | {"methods": methods}, lambda cell: 9).effects == {"e": None}


def test_controls_and_untrained_experiments_stand_in_the_appendix_without_a_finding(results_with):
    names = {"main": {}, "check": {"control": True}, "later": {}}
    boards = {name: BOARD | {"seed": seed} for seed, name in enumerate(names)}
    settings = settings_with(boards, **{n: MACHINES | {"datasets": [n]} | more for n, more in names.items()})
    results = results_with(settings, lambda cell: [] if cell.dataset == "later" else 9 + noise(0, 2))
    (first, *body), appendix, _ = contents_of(results, Page())
    assert [point.heading for point in first.points] == [each.title for each in body] == ["main"]
    assert {"Control: check", "Not run"} <= {each.title for each in appendix}
    assert [picture.name for picture in first.pictures] == ["main"]
