"""Digits that name things, and lose their meaning or their differences when read as numbers."""

import re
import statistics
from collections.abc import Sequence

import numpy as np

from marginlab.readers import limits, words

# With fewer values than this, a column in which few of them recur may still be a category.
FEWEST_IDS = 20
_EXACT_DIGITS = 15


def may_be_codes(sample: Sequence[str]) -> bool:
    """From a column's first cells: whether some are too long for float64, or like 1.10 beside 1.2."""
    if "." not in "".join(sample):
        return any(len(text) > _EXACT_DIGITS for text in sample)
    if 2 * len(set(sample)) > len(sample):
        return False
    decimals = {len(text.partition(".")[2]) for text in sample if "." in text}
    return len(decimals) > 1 and any("." in text and words.is_code(text) for text in sample)


def are_codes(texts: Sequence[str], counts: np.ndarray, values: np.ndarray, are_strings: bool) -> bool:
    """`texts` are the different cells that are numbers. `are_strings` is the file's own word for them."""
    cells, are_digits = counts.sum(), all(map(str.isdecimal, texts))
    # Times such as 0730 have leading zeros too, but too many values to be categories.
    suit_categories = 2 * np.sort(counts)[-limits.CATEGORIES :].sum() >= cells and (
        len(texts) < FEWEST_IDS or 2 * len(texts) <= cells
    )
    if are_digits and any(map(words.is_code, texts)):
        return bool(suit_categories or len(texts) >= 0.9 * cells)
    if are_digits:
        are_merged = len(np.unique(values)) < len(texts)
        return are_merged or bool(are_strings and suit_categories and 0 < 2 * len(texts) <= cells)
    if len(texts) > limits.CATEGORIES:
        return False
    # One 1.50 among 1.5s is a slip of the pen.
    usual = {text for text, count in zip(texts, counts, strict=True) if count >= 5}
    return any(words.is_code(text) and text.endswith("0") and text.rstrip("0") in usual for text in usual)


def have_suffixes(numbers: Sequence[str], others: Sequence[str]) -> bool:
    """Whether the numbers have one width, and some stand with an extension, as the postcode 98117-5258
    does.
    """
    widths = [len(text) for text in numbers if text.isdecimal()]
    if not others or len(widths) < len(numbers) or (width := statistics.mode(widths)) < 4:
        return False
    extended = any(re.fullmatch(rf"\d{{{width}}}-\d+", text) for text in others)
    return extended and widths.count(width) >= 0.9 * len(widths)
