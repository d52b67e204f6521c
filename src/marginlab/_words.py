"""How messages write counts, times and sizes, and how a job prints one."""

import re
import sys

_FOLDERS = re.compile(r"""(?<![^\s'"“(])~?(?:/[^\s/'"]+)+/(?=[^\s/])""")


def say(message: str) -> None:
    # One write, so that lines from concurrent jobs do not mix.
    sys.stdout.write(f"  {message}\n")
    sys.stdout.flush()


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    if seconds < 7_200:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3_600:.1f} h" if seconds < 172_800 else f"{seconds / 86_400:.0f} days"


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def size(megabytes: float) -> str:
    return f"{megabytes / 1_000:.1f} GB" if megabytes >= 1_000 else f"{max(megabytes, 0.1):.3g} MB"


def not_a_formula(field: str) -> str:
    """A field of a CSV file, guarded so that a spreadsheet shows it as text."""
    if not field.lstrip().startswith(("=", "+", "-", "@")) or re.fullmatch(r"[-+][\d.]+(e[-+]?\d+)?", field):
        return field
    return f"'{field}"


def without_folders(text: str) -> str:
    """A report or an export travels, so it names files without this machine's folders."""
    return _FOLDERS.sub("", text)
