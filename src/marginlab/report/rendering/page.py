"""The page that tables and figures are made for."""

from dataclasses import dataclass
from typing import Self

from marginlab.study.settings.output import ReportSettings

POINTS_IN_AN_INCH = 72.27
SMALLEST_TEXT = 7
_USUAL_COLUMN = 3.25


@dataclass(frozen=True)
class Page:
    """Widths are in inches, and the size of the running text in points."""

    column: float = 6.5
    text: float = 6.5
    font_size: float = 10

    @classmethod
    def of(cls, settings: ReportSettings) -> Self:
        return cls(*settings.widths(), settings.font_size)

    @property
    def figure_font_size(self) -> float:
        return max(self.font_size - 2, SMALLEST_TEXT)

    def spans_columns(self, inches: float) -> bool:
        """A starred float does no harm in one column, and lets the same file serve a paper with two."""
        return inches > (self.column if self.column < self.text else _USUAL_COLUMN) + 1e-6
