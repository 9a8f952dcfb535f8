"""Any text as LaTeX that a plain pdfLaTeX compiles, and how wide that sets it."""

import unicodedata
from functools import cache

from objecttwin.stats.wording import printable

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi - pi rho varsigma "
    "sigma tau upsilon phi chi psi omega"
)
_ESCAPES = (
    {letter: f"\\{letter}" for letter in "&%#_{}"}
    | {chr(at): f"$\\{name}$" for at, name in enumerate(_GREEK.split(), 0x3B1) if name != "-"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "$": r"\texttt{\char36}",  # \$ may bring in a bitmap font, which publishers refuse
        # These would be read as part of the line's end before them, or make ligatures.
        "[": "{[}",
        "*": "{*}",
        "-": "-{}",
        "`": "{}`",
        "\N{MINUS SIGN}": "$-$",
        "\N{MULTIPLICATION SIGN}": r"$\times$",
        "\N{DEGREE SIGN}": r"$^\circ$",
        "\N{DAGGER}": r"$^\dagger$",
        "\N{PLUS-MINUS SIGN}": r"$\pm$",
        "\N{UPWARDS ARROW}": r"$\uparrow$",
        "\N{DOWNWARDS ARROW}": r"$\downarrow$",
    }
)
# What LaTeX's default font has beyond ASCII: letters, dashes, quotes and the ellipsis; and accents.
_BUILT_IN = "ßæÆœŒøØłŁ\u0131\u2013\u2014\u2018\u2019\u201c\u201d\u2026"
_ACCENTS = {
    chr(0x300 + at): name
    for at, name in zip((0, 1, 2, 3, 4, 6, 7, 8, 10, 11, 12, 35, 39), "`'^~=u.\"rHvdc", strict=True)
}
# Computer Modern's, rounded up, in ems. Any other ASCII letter is 0.79 wide.
_WIDTHS = {
    letter: width
    for width, letters in {
        0.28: "il.,:;!'`[]|",
        0.34: "fj -",
        0.40: "Irst()",
        0.45: "cez\N{DAGGER}",
        0.50: "0123456789ago/*{}\\^~?\N{UPWARDS ARROW}\N{DOWNWARDS ARROW}",
        0.56: 'bdhknpquvxyJS"$',
        0.84: "m%#\N{MINUS SIGN}",
        1.03: "MW",
    }.items()
    for letter in letters
}


def escaped(text: str) -> str:
    return "".join(_letter(letter)[0] for letter in settable(text))


def settable(text: str) -> str:
    """Gives the text on one line, with each letter that the font lacks as its code: `U+6905`."""
    letters = unicodedata.normalize("NFC", printable(text, " "))
    return "".join(one if _letter(one)[0] else f"<U+{ord(one):04X}>" for one in letters)


def width_em(text: str) -> float:
    """Gives an upper bound on the width of text that is `settable`."""
    return sum(_letter(letter)[1] for letter in text)


@cache
def _letter(letter: str) -> tuple[str, float]:
    """Gives its LaTeX, which is empty if it has none, and its width."""
    if letter.isascii() or letter in _ESCAPES:
        return _ESCAPES.get(letter, letter), _WIDTHS.get(letter, 0.79)
    if letter in _BUILT_IN:
        return letter, 1.4
    parts = unicodedata.normalize("NFD", letter)
    base, marks = parts[0], parts[1:]
    if base.isascii() and base.isalpha() and marks in _ACCENTS:
        return f"\\{_ACCENTS[marks]}{{{base}}}", max(_WIDTHS.get(base, 0.79), 0.5)
    return "", 0
