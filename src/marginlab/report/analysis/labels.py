"""What reports call methods and settings."""

import re
from collections.abc import Iterable, Iterator

# A name with a LaTeX form carries both through any sentence, between code points that are never text.
_OPEN, _MIDDLE, _CLOSE = "\ufdd0", "\ufdd1", "\ufdd2"
_TWO_FORMS = re.compile(f"{_OPEN}(.*?){_MIDDLE}(.*?){_CLOSE}", re.DOTALL)
_KEYS = {
    "percent": "Share of the training set",
    "count": "Training examples",
    "pattern": "Pattern",
    "noise": "Share of random labels",
    "features": "Dimension D",
    "weights": "Generating planes",
    "alpha": "Strength α",
}


def with_latex(name: str, latex: str | None) -> str:
    return f"{_OPEN}{name}{_MIDDLE}{latex}{_CLOSE}" if latex else name


def without_latex(text: str) -> str:
    """The text for every format but LaTeX."""
    return _TWO_FORMS.sub(r"\1", text)


def text_and_latex(text: str) -> Iterator[tuple[str, str]]:
    """Each stretch of ordinary text, with the LaTeX label that follows it, if any."""
    parts = _TWO_FORMS.split(text)
    return zip(parts[::3], [*parts[2::3], ""], strict=True)


def key_title(key: str | None) -> str:
    """The heading of a swept key. Without one, the columns are data sets."""
    return _KEYS.get(key, key) if key else "Data set"


def key_phrase(key: str) -> str:
    """The same, inside a sentence."""
    return _KEYS[key][0].lower() + _KEYS[key][1:] if key in _KEYS else key


def short_key(key: str, among: Iterable[str]) -> str:
    """The last part of a dotted key, unless another ends in the same."""
    last = key.rpartition(".")[2]
    return last if sum(other.rpartition(".")[2] == last for other in among) == 1 else key


def value_label(key: str | None, text: str) -> str:
    if key == "percent":
        return f"{text}%"
    return text.replace("x", "×") if key == "pattern" else text
