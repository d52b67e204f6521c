from collections import defaultdict

from marginlab.report.rendering.charts import charts
from tests.support import NETS, settings_with


def pictures(results):
    for record in results.records.values():
        record["metrics"] |= dict.fromkeys(("capacity", "vc_error_bound", "loo_error_bound"), 1.0)
        record["curves"] = {"loss": [2.0, 1.0]}
    return list(charts(next(results.grids())))


def legend(picture):
    return [text.get_text() for text in picture.figure.legends[0].get_texts()]


def test_a_collapsed_strength_is_named_and_leaves_the_scale_alone(results_with):
    experiment = NETS | {"sweep": {"alpha": [0.001, 0.01, 1]}}
    results = results_with(settings_with(e=experiment), {"ce": [7, 7], "ce+lm": [4, 4]})
    (collapsed,) = (r for r in results.cells if (r.cell.method, r.cell.setting) == ("ce+lm", "1"))
    for record in collapsed.records:
        record["metrics"] |= {"error": 90, "accuracy": 10}
    sweep, _, curves = pictures(results)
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
    dots, bounds, curves = pictures(results_with(settings_with(e=experiment), defaultdict(lambda: [8, 9, 7])))
    assert legend(dots) == ["Ours", "Published", "Published, with other settings or data"]
    assert legend(bounds) == ["ce", "smoothed"]
    assert "n = 2 or 3 runs" in curves.caption
