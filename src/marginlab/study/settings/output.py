"""The settings that shape a report and train nothing: its metrics, and the page that it must fit."""

import re
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from marginlab._user_code import is_import_path
from marginlab.methods.schema import Natural, Real, Section, refuse, unknown

_UNITS_IN_AN_INCH = {"in": 1, "cm": 2.54, "mm": 25.4, "pt": 72.27, "bp": 72}
_NARROWEST, _WIDEST = 2, 20
_WIDEST_OF_TWO_COLUMNS = 4
_USUAL_TEXT_WIDTH = 6.5


@dataclass(frozen=True)
class Metric:
    """`label` is as it stands inside a sentence. `reads` is the most that it needs of a run."""

    name: str
    label: str
    higher_is_better: bool
    reads: Literal["record", "predictions", "scores", "probabilities"]
    in_percent: bool = True
    decimals: int = 2


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", "accuracy", True, "record"),
        Metric("error", "error", False, "record"),
        Metric("balanced_accuracy", "balanced accuracy", True, "predictions"),
        Metric("f1_macro", "macro-F1", True, "predictions"),
        Metric("roc_auc", "AUC", True, "scores"),
        Metric("log_loss", "log loss", False, "probabilities", in_percent=False, decimals=3),
        Metric("ece", "calibration error", False, "probabilities"),
    )
}


def _known_metric(name: str) -> str:
    if name not in METRICS and not is_import_path(name):
        raise refuse(f"{unknown('metric', name, METRICS)} Your own is written module:function.")
    return name


def _inches(value: Any) -> float:
    length = re.fullmatch(r"\s*(\d*\.?\d+)\s*(in|cm|mm|pt|bp)?\s*", str(value))
    if not length:
        raise refuse(f"expected a length such as 3.25in, 8.3cm or 235pt, not '{value}'.")
    inches = float(length[1]) / _UNITS_IN_AN_INCH[length[2] or "in"]
    if not _NARROWEST <= inches <= _WIDEST:
        hint = "" if length[2] else " A bare number is in inches; or add cm, mm or pt."
        raise refuse(f"expected {_NARROWEST} to {_WIDEST} inches, not {inches:.3g}.{hint}")
    return inches


MetricName = Annotated[str, AfterValidator(_known_metric)]
_Inches = Annotated[float, BeforeValidator(_inches)]
_Decimals = Annotated[Natural, Field(le=8)]


class MetricSettings(Section):
    better: Literal["higher", "lower"] | None = None
    """Your own function: which way is better. Without it, that is found by trying it on right and wrong
    scores.
    """
    probabilities: bool = False
    """Your own function: pass it probabilities in place of the raw scores."""
    label: Annotated[str, Field(min_length=1)] | None = None
    """What tables and figures call the metric."""
    decimals: _Decimals | None = None
    """Decimals of this metric alone."""


class ReportSettings(Section):
    column_width: _Inches | None = None
    """Your paper's column, such as `3.25in`, `8.3cm` or `235pt`. Without it, the whole text's width."""
    text_width: _Inches | None = None
    """Its whole text (6.5in). With only `column_width`, two columns if that is under 4in, or else one."""
    font: Annotated[str, Field(min_length=1)] = "sans"
    """The figures' typeface: `sans`, `serif` (like Times), or the name of an installed font."""
    font_size: Annotated[Real, Field(ge=8, le=14)] = 10
    """Your paper's text size in points. The figures' text is 2 points smaller, and never under 7."""
    decimals: _Decimals | None = None
    """Decimals of percentages (2). Other metrics have as many, but at least 3."""
    metrics: dict[MetricName, MetricSettings] = {}
    """More about the metrics that the experiments list, by name."""
    confusion: Literal["best", "all", "none"] = "best"
    """Whose confusion matrix is drawn, for each experiment and data set: the best method's, or everyone's."""
    claims: bool = False
    """Test the two papers' claims."""
    partial: bool = False
    """Show a cell's mean, with its n, before all its repeats are trained, unless one diverged or failed."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.text_width and self.column_width and self.text_width < self.column_width:
            raise refuse("the text cannot be narrower than its column.", "text_width")
        for name, settings in self.metrics.items():
            if name in METRICS and (settings.better or settings.probabilities):
                raise refuse(f"'{name}' is built in, so it takes only label and decimals.", "metrics", name)
        return self

    def widths(self) -> tuple[float, float]:
        """Of a column and of the whole text, in inches."""
        column = self.column_width or self.text_width or _USUAL_TEXT_WIDTH
        columns = 2 if self.column_width and column < _WIDEST_OF_TWO_COLUMNS else 1
        return column, self.text_width or columns * column

    def metric(self, name: str) -> Metric:
        """A built-in metric or the user's own, as these settings describe it."""
        given = self.metrics.get(name, MetricSettings())
        known = METRICS.get(name) or Metric(
            name,
            name,
            higher_is_better=given.better == "higher",
            reads="probabilities" if given.probabilities else "scores",
            in_percent=False,
            decimals=3,
        )
        usual = self.decimals if known.in_percent else max(self.decimals or 0, known.decimals)
        decimals = next(n for n in (given.decimals, usual, known.decimals) if n is not None)
        return replace(known, label=given.label or known.label, decimals=decimals)
