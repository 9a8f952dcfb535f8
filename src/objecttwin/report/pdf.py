"""Figures as PDF, 7 inches wide: a two-column paper's text width.

They are laid out in points on a bare canvas, since matplotlib's axes would treble the time.
All text has one weight, since embedding a font is most of the rest.
"""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from textwrap import wrap
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.image import BboxImage
from matplotlib.lines import Line2D
from matplotlib.transforms import Affine2D, Bbox, TransformedBbox
from PIL import Image

from objecttwin.report.blocks import Forest, Panel, Scatter
from objecttwin.report.colours import BLUE, INK, MARKS, MUTED, RULE
from objecttwin.report.font import font_for
from objecttwin.stats.wording import printable

WIDTH, _ROW, _FONT = 504.0, 11.5, 7.0
_LETTER = 0.6 * _FONT  # about a letter's width
_POINTS_PER_PIXEL, _DPI = 0.6, 300
_MARKERS = {"dot": "o", "ring": "o", "tick": "|"}
_PANELS_ACROSS, _PANEL_SIDE, _PANEL_HEIGHT = 3, 120.0, 202.0


def write_pdf(figure: Forest | Scatter, path: Path, footnotes: Sequence[str] = ()) -> None:
    with drawing():
        if isinstance(figure, Forest):
            _forest(figure, footnotes).save(path)
        else:
            _scatter(figure, footnotes).save(path)


@contextmanager
def drawing() -> Iterator[None]:
    """Sets the style, within which a canvas is to be made and saved."""
    # Not the user's matplotlibrc, which is in no cache key. Publishers refuse Type 3 fonts.
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update({"pdf.fonttype": 42, "text.parse_math": False, "font.size": _FONT})
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


class Canvas:
    """In points, from the top left. Footnotes go below the height that is asked for."""

    def __init__(self, width: float, height: float, footnotes: Sequence[str] = ()) -> None:
        lines = wrap(" ".join(footnotes), int(width / _LETTER) - 1)
        top, height = height, height + len(lines) * _ROW
        self.figure = Figure((width / 72, height / 72))
        self._points = Affine2D().scale(1 / width, -1 / height).translate(0, 1)
        self._at = self._points + self.figure.transFigure
        for n, line in enumerate(lines):
            self.text(2, top + (n + 0.4) * _ROW, line, color=MUTED)

    def text(self, x: float, y: float, text: str, room: float = WIDTH, **style: Any) -> None:
        most = int(room / _LETTER)
        shown = printable(text if len(text) <= most else f"{text[: most - 1]}…", " ")
        style = {"font": font_for(shown), "color": INK, **style}
        self.figure.text(x, y + 0.35 * _FONT, shown, transform=self._at, **style)

    def line(self, xs: Sequence[float], ys: Sequence[float], colour: str, **style: Any) -> None:
        style = {"linewidth": 0.5, "solid_capstyle": "butt", **style}
        self.figure.add_artist(Line2D(xs, ys, color=colour, transform=self._at, **style))

    def image(self, x: float, y: float, side: float, picture: Image.Image) -> None:
        box = TransformedBbox(Bbox.from_bounds(x, y, side, side), self._at)
        # Matplotlib's own resampling would take most of the figure's time.
        sized = picture.resize((round(side * _DPI / 72),) * 2, Image.Resampling.LANCZOS)
        self.figure.add_artist(BboxImage(box, data=np.asarray(sized), interpolation="nearest"))

    def save(self, path: Path) -> None:
        """Writes a PDF or a PNG."""
        if path.suffix == ".pdf":
            self.figure.savefig(path, dpi=_DPI, metadata={"CreationDate": None})
        else:
            self.figure.savefig(path, dpi=_DPI, pil_kwargs={"compress_level": 2})

    def mark(self, kind: str, low: float, high: float, y: float) -> None:
        shape, colour, size_px = MARKS[kind]
        size = size_px * _POINTS_PER_PIXEL
        if shape == "span":
            self.line([low, high], [y, y], colour, linewidth=size)
        else:
            fill = "none" if shape == "ring" else "full"
            style = {"markersize": size, "fillstyle": fill, "markeredgewidth": 0.7}
            self.line([(low + high) / 2], [y], colour, marker=_MARKERS[shape], **style)


def _forest(forest: Forest, footnotes: Sequence[str]) -> Canvas:
    axis, lines = forest.axis, [line for group in forest.groups for line in group.lines]
    n_rows = len(forest.groups) + len(lines)
    bottom = (n_rows + 1.3) * _ROW
    canvas = Canvas(WIDTH, bottom + (4 if forest.legend else 2.5) * _ROW, footnotes)
    widths = [
        _LETTER * max(map(len, column)) + 7
        for column in zip(forest.columns, *(line.values for line in lines), strict=True)
    ]
    ends = [WIDTH - 2 - sum(widths[n + 1 :]) for n in range(len(widths))]
    left = 22 + _LETTER * min(max((len(line.label) for line in lines), default=0), 28)
    right = WIDTH - sum(widths) - 12

    def across(value: float) -> float:
        return left + (right - left) * axis.share(value)

    def beside(values: Sequence[str], y: float, colour: str) -> None:
        for end, value in zip(ends, values, strict=True):
            canvas.text(end, y, value, ha="right", color=colour)

    for tick in axis.ticks:
        canvas.line([across(tick)] * 2, [1.2 * _ROW, bottom], RULE if tick else MUTED, zorder=0)
        canvas.text(across(tick), bottom + 0.6 * _ROW, f"{tick:g}", ha="center", color=MUTED)
    canvas.text((left + right) / 2, bottom + 1.6 * _ROW, axis.label, ha="center")
    y = 0.7 * _ROW
    beside(forest.columns, y, MUTED)
    for group in forest.groups:
        y += _ROW
        backing = {"facecolor": "white", "linewidth": 0, "pad": 1}
        canvas.text(2, y, f"{group.title} {group.remark}", size=_FONT + 1, bbox=backing)
        for line in group.lines:
            y += _ROW
            colour = MUTED if line.is_muted else INK
            canvas.text(9, y, line.label, left - 20, color=colour)
            beside(line.values, y, colour)
            for kind, low, high in line.marks:
                canvas.mark(kind, across(low), across(low if high is None else high), y)
    x, y = 2.0, bottom + 3.1 * _ROW
    for kind, meaning in forest.legend.items():
        canvas.mark(kind, x, x + 10, y)
        canvas.text(x + 13, y, meaning, color=MUTED)
        x += 22 + 0.88 * _LETTER * len(meaning)
    return canvas


def _scatter(scatter: Scatter, footnotes: Sequence[str]) -> Canvas:
    count, width = len(scatter.panels), WIDTH / _PANELS_ACROSS
    n_rows = math.ceil(count / _PANELS_ACROSS)
    canvas = Canvas(width * min(count, _PANELS_ACROSS), _PANEL_HEIGHT * n_rows, footnotes)
    for n, panel in enumerate(scatter.panels):
        row, column = divmod(n, _PANELS_ACROSS)
        _panel(canvas, panel, column * width, row * _PANEL_HEIGHT, width - 6)
    return canvas


def _panel(canvas: Canvas, panel: Panel, x: float, y: float, room: float) -> None:
    canvas.text(x + 4, y + 8, panel.title, room)
    for n, line in enumerate(panel.note.split("\n")):
        canvas.text(x + 4, y + 17 + 8 * n, line, 1.3 * room, color=MUTED, size=_FONT - 1)
    side = _PANEL_SIDE
    left, bottom = x + 38, y + 48 + side
    for tick in panel.x.ticks:
        at = left + side * panel.x.share(tick)
        canvas.line([at, at], [bottom, bottom - side], RULE if tick else MUTED)
        canvas.text(at, bottom + 7, f"{tick:g}", ha="center", color=MUTED)
    for tick in panel.y.ticks:
        at = bottom - side * panel.y.share(tick)
        canvas.line([left, left + side], [at, at], RULE if tick else MUTED)
        canvas.text(left - 3, at, f"{tick:g}", ha="right", color=MUTED)
    canvas.text(left + side / 2, bottom + 18, panel.x.label, side, ha="center")
    upright = {"ha": "center", "rotation": 90, "rotation_mode": "anchor"}
    canvas.text(x + 9, bottom - side / 2, panel.y.label, side, **upright)
    if panel.has_diagonal:
        canvas.line([left, left + side], [bottom, bottom - side], MUTED, linestyle="--")
    xs = [left + side * panel.x.share(point[0]) for point in panel.points]
    ys = [bottom - side * panel.y.share(point[1]) for point in panel.points]
    size = 3.5 if len(xs) < 500 else 1.5
    canvas.line(xs, ys, BLUE, linestyle="", marker="o", markersize=size, mew=0, alpha=0.6)
