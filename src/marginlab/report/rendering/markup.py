"""Plain text, kept as text in LaTeX, Markdown and spreadsheets."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence

from marginlab._words import not_a_formula
from marginlab.report.analysis.labels import text_and_latex, without_latex

_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma sigma"
_GREEK += " tau upsilon phi chi psi omega"
_TEX = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{chr(ord("α") + index): f"$\\{name}$" for index, name in enumerate(_GREEK.split())},
    "ο": "$o$",
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    # After a row's end these would be read as arguments of \\.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "‖": r"$\|$",
    "√": r"$\surd$",
    "²": "$^2$",
    "₁": "$_1$",
    "₂": "$_2$",
    "†": r"$^\dagger$",
    "‡": r"$^\ddagger$",
    "§": r"$^\S$",
    "¶": r"$^\P$",
    "–": "--",
    "—": "---",
    "…": r"\ldots{}",
    "€": r"\texteuro{}",
    "°": r"\textdegree{}",
    "µ": r"$\mu$",
    "‘": "`",
    "’": "'",
    "“": "``",
    "”": "''",
    "\u00a0": "~",
}
# Latin letters that pdflatex reads as UTF-8 under T1.
_LATIN = re.compile(r"(?![ĦħĸĿŀŉŦŧſ×÷])[À-ž]")


def tex(text: str) -> str:
    """Only a method's explicit LaTeX label passes unescaped."""
    return "".join(_escaped(words) + (latex and f"{{{latex}}}") for words, latex in text_and_latex(text))


def has_glyph(character: str) -> bool:
    return character in _TEX or " " <= character <= "~" or bool(_LATIN.fullmatch(character))


def _escaped(text: str) -> str:
    """What pdflatex has no glyph for appears as its code point, rather than stopping the build."""
    text = re.sub(r"[\t\r\n]+", " ", unicodedata.normalize("NFC", text)).replace("n = ", "n\u00a0=\u00a0")
    pieces = []
    for character, following in zip(text, text[1:] + " ", strict=False):
        if character in _TEX:
            pieces.append(_TEX[character])
        elif has_glyph(character):
            # Doubled, these would join into a dash or a quotation mark.
            would_join = character == following and character in "-,'"
            pieces.append(character + "{}" if would_join else character)
        else:
            pieces.append(f"{{[}}U+{ord(character):04X}{{]}}")
    return "".join(pieces)


def markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|#$&~])", r"\\\1", " ".join(without_latex(text).splitlines()))


def to_csv(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [not_a_formula(without_latex(str(field))) for field in row] for row in rows
    )
    return text.getvalue()
