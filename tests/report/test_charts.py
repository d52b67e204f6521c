from collections import defaultdict

from marginlab.report.rendering.page import Page
from marginlab.report.rendering.sections import contents_of
from tests.support import NETS, settings_with


def pictures(results, **curves):
    for record in results.records.values():
        record["metrics"] |= dict.fromkeys(("radius2", "capacity", "vc_error_bound", "loo_error_bound"), 1.0)
        record["curves"] = {"loss": [2.0 + record["seed"], 1.0]} | curves
        record["details"] = {"tolerance": 0.01, "eta": 0.05}
    body, appendix, _ = contents_of(results, Page())
    return [picture for section in body + appendix for picture in section.pictures]


def legend(picture):
    return [text.get_text() for text in picture.figure.legends[0].get_texts()]


def test_a_collapsed_strength_is_named_and_leaves_the_scale_alone(results_with):
    experiment = NETS | {"sweep": {"alpha": [0.001, 0.01, 1]}}
    results = results_with(settings_with(e=experiment), {"ce": [7, 7], "ce+lm": [4, 4]})
    (collapsed,) = (r for r in results.cells if (r.cell.method, r.cell.setting) == ("ce+lm", "1"))
    for record in collapsed.records:
        record["metrics"] |= {"error": 90, "accuracy": 10}
    sweep, curves, _ = pictures(results)
    assert sweep.caption.endswith("Off the scale: ce+lm at 1 (10.00%).")
    assert sweep.figure.axes[0].get_ylim()[0] > 90
    assert "at α = 0.001" in curves.caption


def test_a_rival_is_not_shown_as_the_papers_net(results_with):
    rival = {"method": "ce", "name": "smoothed", "repeats": 3, "nets": {"label_smoothing": 0.5}}
    experiment = {
        "datasets": ["mnist"],
        "methods": ["ce", rival],
        "repeats": 2,
        "split": {"kind": "first", "percent": 1},
        "nets": {"mean": 0.1307, "std": 0.3081},
    }
    dots, curves, bounds = pictures(results_with(settings_with(e=experiment), defaultdict(lambda: [8, 9, 7])))
    assert legend(dots) == ["Ours", "Published", "Published, with other settings or data"]
    assert legend(bounds) == ["ce", "smoothed"]
    assert "n = 2 or 3 runs" in curves.caption


def test_a_learning_curve_is_the_mean_in_a_band_that_spans_the_runs(results_with):
    results = results_with(settings_with(e=NETS | {"methods": ["ce"], "repeats": 3}), {"ce": [7, 8, 9]})
    _, loss, validation, _ = pictures(results, validation_accuracy=[50, 60], accuracy=[None, 93])
    (axes,) = loss.figure.axes
    assert axes.lines[0].get_xydata().tolist() == [[1, 3], [2, 1]]
    assert {y for x, y in axes.collections[0].get_paths()[0].vertices if x == 1} == {2, 4}
    assert validation.name == "e.validation"
    assert validation.figure.axes[0].lines[0].get_ydata().tolist() == [50, 60]
