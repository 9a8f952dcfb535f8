"""What a section is made of. The page, the PDFs, LaTeX and Markdown are all drawn from these.

Every string is plain text, and is escaped where it is written out.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any, NamedTuple

from objecttwin.stats.terms import terms_in


class Mark(NamedTuple):
    """A position, or a span. `kind` is a key of `colours.MARKS`."""

    kind: str
    low: float
    high: float | None = None


class Line(NamedTuple):
    label: str
    marks: Sequence[Mark]
    values: Sequence[str]
    is_muted: bool = False


class Group(NamedTuple):
    title: str
    lines: Sequence[Line]
    remark: str = ""  # follows the title
    sentence: str = ""  # likewise, but on the page alone


class Axis(NamedTuple):
    label: str
    low: float
    high: float
    ticks: Sequence[float]

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


def axis_over(label: str, values: Iterable[float]) -> Axis:
    """Makes an axis over zero and all the values, with ticks at round numbers."""
    spread = [0.0, *values]
    low, high = min(spread), max(spread)
    if high - low < 0.001:
        high = low + 0.001
    unit = 10 ** math.floor(math.log10((high - low) / 6))
    step = next(unit * n for n in (1, 2, 5, 10) if (high - low) / (unit * n) <= 6)
    # It ends on a tick only where that wastes little room.
    low = min(low, math.floor(low / step + 0.5) * step)
    high = max(high, math.ceil(high / step - 0.5) * step)
    first, last = math.ceil(low / step - 1e-6), math.floor(high / step + 1e-6)
    return Axis(label, low, high, [round(n * step, 12) for n in range(first, last + 1)])


@dataclass(frozen=True)
class Forest:
    """Rows of marks on one axis, with figures beside each row."""

    axis_label: str
    columns: Sequence[str]
    groups: Sequence[Group]
    legend: Mapping[str, str]  # by kind of mark
    kind = "forest"

    @cached_property
    def axis(self) -> Axis:
        marks = (mark for group in self.groups for line in group.lines for mark in line.marks)
        return axis_over(self.axis_label, (x for mark in marks for x in mark[1:] if x is not None))


class Panel(NamedTuple):
    title: str
    note: str
    x: Axis
    y: Axis
    points: Sequence[tuple[float, float]]
    has_diagonal: bool = False

    def path(self, side: float) -> str:
        """Draws the points in a square as one SVG path, which stays light with thousands."""
        places = ((self.x.share(x), 1 - self.y.share(y)) for x, y in self.points)
        return "".join(dict.fromkeys(f"M{side * x:.1f} {side * y:.1f}h0" for x, y in places))


@dataclass(frozen=True)
class Scatter:
    panels: Sequence[Panel]
    kind = "scatter"


class Best(str):
    """A cell that is set in bold."""


TIED = "\N{DAGGER}"  # follows a value over which the best's lead is not shown


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    n_text: int  # the leading columns; the rest hold numbers
    is_open: bool = False  # on the page, which folds the others away
    spans: Sequence[str] = ()  # a title over each column, which neighbours may share
    notes: Sequence[str] = ()  # below it
    kind = "table"

    @property
    def titles(self) -> list[str]:
        """Joins each column's header and span, for where there is one row of titles."""
        pairs = zip_longest(self.header, self.spans, fillvalue="")
        return [" ".join(pair).strip() for pair in pairs]


class Shape(NamedTuple):
    kind: str  # scan, missed, part or extra
    path: str  # SVG's


class Plan(NamedTuple):
    """A scene from above, 300 wide."""

    title: str
    note: str
    height: int
    shapes: Sequence[Shape]
    labels: list[tuple[int, int, str]]
    bar: float  # the scale bar's length
    bar_m: float


@dataclass(frozen=True)
class Section:
    name: str  # also of its figure's file
    title: str
    lead: str
    figure: Forest | Scatter | None
    tables: Sequence[Table] = ()
    findings: Sequence[str] = ()  # an indented one tells more of the one before
    plans: Sequence[Plan] = ()

    @property
    def terms(self) -> dict[str, str]:
        """The meanings of the terms that it uses."""
        texts = [self.title, self.lead, *self.findings]
        if isinstance(figure := self.figure, Forest):
            texts += [figure.axis_label, *figure.columns, *figure.legend.values()]
            texts += [line.label for group in figure.groups for line in group.lines]
        for table in self.tables:
            texts += [table.caption, *table.header]
            texts += {name for row in table.rows for name in row[: table.n_text]}
        return terms_in(texts)


def estimate_marks(row: Mapping[str, Any], column: str, other: float | None = None) -> list[Mark]:
    """Marks a value, both its intervals, and an `other` value beside it. Nulls are left out."""
    marks = [(kind, row[f"{kind}_low"], row[f"{kind}_high"]) for kind in ("ci", "t")]
    marks += [("point", row[column], None), ("other", other, None)]
    return [Mark(*mark) for mark in marks if mark[1] is not None]
