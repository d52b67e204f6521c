"""The figures' typeface, and further installed ones for the characters that it lacks."""

from dataclasses import dataclass

from matplotlib import font_manager

from marginlab._words import say

# Both come with matplotlib, so the figures are the same on every machine.
_SANS, _SERIF = "DejaVu Sans", "STIXGeneral"
_FONTS = {"sans": _SANS, "sans-serif": _SANS, "serif": _SERIF, "times": _SERIF}


@dataclass(frozen=True)
class Fonts:
    """`files` has each family's, in the order in which they are tried. None of them has the `missing`
    characters.
    """

    files: dict[str, str]
    missing: str


def choose_fonts(name: str, text: str) -> Fonts:
    try:
        files = {family: _file(family) for family in (_FONTS.get(name.lower(), name), _SANS)}
    except ValueError:
        say(f"warning: report.font: '{name}' is not installed here, so the figures use 'sans'")
        files = {_SANS: _file(_SANS)}
    missing = {character for character in text if character.isprintable()}
    for file in files.values():
        missing -= _found_in(file, missing)
    # matplotlib's last resort has a box for every character.
    families = sorted(
        {font.name for font in font_manager.fontManager.ttflist if "Last Resort" not in font.name}
    )
    for family in families:
        if missing and (found := _found_in(_file(family), missing)):
            files[family], missing = _file(family), missing - found
    return Fonts(files, "".join(sorted(missing)))


def _file(family: str) -> str:
    return font_manager.findfont(font_manager.FontProperties(family=[family]), fallback_to_default=False)


def _found_in(file: str, characters: set[str]) -> set[str]:
    known = font_manager.get_font(file).get_charmap()
    return {character for character in characters if ord(character) in known}
