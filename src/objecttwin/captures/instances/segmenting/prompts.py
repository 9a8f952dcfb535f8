"""What a segmenter is asked, and what it answers."""

from collections.abc import Callable
from typing import NamedTuple

from objecttwin.geometry.arrays import Mask, Pixels

Point = tuple[float, float]  # (x, y) in the colour image's pixels


class Prompt(NamedTuple):
    on: tuple[Point, ...] = ()
    off: tuple[Point, ...] = ()
    box: tuple[Point, Point] | None = None  # the upper left corner, and the lower right


class Proposal(NamedTuple):
    score: float  # the segmenter's own guess at the mask's IoU
    mask: Mask  # of the photograph's size


Proposer = Callable[[Prompt], list[Proposal]]
# Encodes a photograph, which is slow, so that each prompt on it is quick.
Segmenter = Callable[[Pixels], Proposer]
