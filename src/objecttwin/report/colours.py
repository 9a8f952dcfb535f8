"""The report's colours. They differ along blue to orange, or in lightness, never red to green."""

from typing import NamedTuple

INK, MUTED, RULE = "#1c2127", "#5d6670", "#dfe3e8"
BLUE, SKY, ORANGE = "#0b62a4", "#8cc2ec", "#e69f00"


class Style(NamedTuple):
    shape: str  # dot, ring, tick or span
    colour: str
    size: float  # in CSS pixels


MARKS = {
    "point": Style("dot", INK, 8),
    "other": Style("ring", "#b35900", 11),
    "tick": Style("tick", BLUE, 12),
    "ci": Style("span", SKY, 7),
    "t": Style("span", BLUE, 1.5),
    "blue": Style("span", BLUE, 12),
    "sky": Style("span", SKY, 12),
    "grey": Style("span", "#c4c9cf", 12),
    "orange": Style("span", ORANGE, 12),
}

# In pictures, on a dark ground.
PIXELS = {"matched": "#f2f2f2", "missed": "#2b78d4", "too_deep": "#9ccbf5", "extra": "#f09a1a"}
NEAR_TO_FAR = ("#b85400", "#f5a742", "#f2f2f2", "#7db8ee", "#1f63c4")
STROKE_SHARE = 0.5  # of its colour that a pattern's stroke keeps
OUTLINE = "#ffe94d"
# The depth error's colours end this many tolerances from zero.
DEPTH_RANGE_TOLERANCES = 4
