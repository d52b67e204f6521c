"""How wide LaTeX will set a text, without running LaTeX.

The widths are Computer Modern's, rounded up. It is wider than Times and its kin, so they hold for those too.
"""

import re
import unicodedata
from functools import lru_cache

from marginlab.report.analysis.labels import text_and_latex
from marginlab.report.rendering.markup import has_glyph

_GROUPS = {
    0.28: "il.,:;!'[]|‘’",
    0.34: "fj- \u00a0",
    0.40: "rst()I",
    0.45: "cez²₁₂†",
    0.50: "0123456789ago/*$–“”‖{}\\",
    0.56: "bdhknpquvxyJS",
    0.73: "wBCEFLPTZ",
    0.84: "m%#√",
    0.92: "M",
    1.20: "W—…æœÆŒ",
}
_EMS = {character: width for width, characters in _GROUPS.items() for character in characters}
_OTHER, _CODE_POINT, _BOLD = 0.79, 5.3, 1.16
# The smaller sizes are drawn wider, in proportion.
_STRETCH = ((10, 1.0), (9, 1.03), (8, 1.065), (0, 1.14))


def width(text: str, size: float, *, bold: bool = False) -> float:
    """In points, at a font size in points."""
    stretch = next(factor for least, factor in _STRETCH if size >= least)
    return _ems(text) * size * stretch * (_BOLD if bold else 1)


@lru_cache(maxsize=10_000)
def _ems(text: str) -> float:
    return sum(_text_ems(words) + _latex_ems(latex) for words, latex in text_and_latex(text))


def _text_ems(text: str) -> float:
    text = unicodedata.normalize("NFC", text)
    return sum(_EMS.get(each, _OTHER if has_glyph(each) else _CODE_POINT) for each in text)


def _latex_ems(latex: str) -> float:
    """A generous guess: a command counts as a wide letter, and an operator has space around it."""
    visible = re.sub(r"[${}_^]", "", re.sub(r"\\([A-Za-z]+|.)", "M", latex))
    return 1.15 * _text_ems(visible) + 0.55 * sum(map(visible.count, "+-=<>"))
