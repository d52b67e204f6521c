"""The compiled scanner for lines of `label index:value …`. It stops at a fault, and Python explains it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from marginlab._jit import inlined, kernel_decorator

MAX_INDEX = 2**27

# What `scan` reports of a row's label.
NUMBER, OTHER, ABSENT = range(3)

_TAB, _LINE_FEED, _SPACE, _HASH, _PLUS, _MINUS, _POINT, _ZERO, _COLON, _E = b"\t\n #+-.0:e"
_Q, _I, _D = b"qid"
_FLOAT32_LIMIT = 2.0**128 - 2.0**103  # the least number that rounds to infinity
_POWERS_OF_TEN = np.array([float(f"1e{power}") for power in range(309)])

Text = NDArray[np.uint8]

kernel = kernel_decorator()


@inlined
def _byte(text: Text, at: int) -> Any:
    return np.int64(text[np.uint64(at)])  # unsigned, to skip the test for a negative index


@inlined
def _ends_token(byte: int) -> bool:
    return (byte == _SPACE) | (byte == _LINE_FEED) | (byte == _TAB) | (byte == _HASH)


@inlined
def _skip_blanks(text: Text, at: int) -> int:
    while (_byte(text, at) == _SPACE) | (_byte(text, at) == _TAB):
        at += 1
    return at


@inlined
def _digits(text: Text, at: int, value: int) -> tuple[int, int, int]:
    """Append digits to `value` while they fit. Returns the end, the value, and how many did not fit."""
    dropped = 0
    while np.uint64(_byte(text, at) - _ZERO) < np.uint64(10):
        if value < 10**17:
            value = 10 * value + _byte(text, at) - _ZERO
        else:
            dropped += 1
        at += 1
    return at, value, dropped


@inlined
def _sign(text: Text, at: int) -> tuple[int, int]:
    minus, plus = int(_byte(text, at) == _MINUS), int(_byte(text, at) == _PLUS)
    return at + minus + plus, 1 - 2 * minus


@inlined
def _number(text: Text, at: int) -> tuple[int, float, bool]:
    """The end of the decimal number here, its value (NaN if it is not one), and whether that is exact."""
    start, sign = _sign(text, at)
    at, mantissa, exponent = _digits(text, start, 0)
    valid = at > start
    if _byte(text, at) == _POINT:
        start = at + 1
        at, mantissa, dropped = _digits(text, start, mantissa)
        exponent -= at - start - dropped
        valid |= at > start
    if _byte(text, at) | 32 == _E:
        start, exponent_sign = _sign(text, at + 1)
        at, written, _ = _digits(text, start, 0)
        exponent += exponent_sign * written
        valid &= at > start
    if not (valid and _ends_token(_byte(text, at))):
        return at, np.nan, False
    # Long mantissas are rounded twice, which is far below the precision of float32.
    power = _POWERS_OF_TEN[min(abs(exponent), 308)]
    value = mantissa / power if exponent < 0 else mantissa * power
    return at, sign * value, mantissa < 10**15 and -22 <= exponent <= 0


@inlined
def _skip_qid(text: Text, at: int) -> int:
    if _byte(text, at) == _Q and _byte(text, at + 1) == _I and _byte(text, at + 2) == _D:
        end = _digits(text, at + 4, 0)[0] if _byte(text, at + 3) == _COLON else at
        if end > at + 4 and _ends_token(_byte(text, end)):
            return _skip_blanks(text, end)
    return at


@kernel
def scan(
    text: Text,
    starts: NDArray[np.int64],
    kinds: NDArray[np.uint8],
    labels: NDArray[np.float64],
    indptr: NDArray[np.int64],
    indices: NDArray[np.int32],
    values: NDArray[np.float32],
) -> tuple[int, int, bool, int]:
    """Fill the arrays from text that ends in a line feed; `starts` gets each row's offset in it.

    Returns the number of rows, the number of lines, whether every row's indices ascend, and the offset of
    the first bad pair or -1.
    """
    at = n_rows = n_lines = n_pairs = 0
    ascending = True
    indptr[0] = 0
    while at < len(text):
        at = start = _skip_blanks(text, at)
        if not _ends_token(_byte(text, at)):
            at, labels[n_rows], exact = _number(text, start)
            kinds[n_rows], starts[n_rows] = NUMBER if exact else OTHER, start
            while not _ends_token(_byte(text, at)):
                if _byte(text, at) == _COLON:
                    at, kinds[n_rows] = start, ABSENT
                    break
                at += 1
            at, previous = _skip_qid(text, _skip_blanks(text, at)), -1
            while not _ends_token(_byte(text, at)):
                pair = at
                at, index, _ = _digits(text, pair, 0)
                if at == pair or _byte(text, at) != _COLON or index > MAX_INDEX:
                    return n_rows, n_lines, ascending, pair
                at, value, _ = _number(text, at + 1)
                if not abs(value) < _FLOAT32_LIMIT:
                    return n_rows, n_lines, ascending, pair
                indices[np.uint64(n_pairs)], values[np.uint64(n_pairs)] = index, value
                ascending &= index > previous
                at, previous, n_pairs = _skip_blanks(text, at), index, n_pairs + 1
            n_rows += 1
            indptr[n_rows] = n_pairs
        while _byte(text, at) != _LINE_FEED:
            at += 1
        at, n_lines = at + 1, n_lines + 1
    return n_rows, n_lines, ascending, -1
