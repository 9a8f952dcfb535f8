"""The qualitative figure: a row an object, and a column a generator."""

import io
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from objecttwin.base.names import listed
from objecttwin.formats.tables.terms import ANCHOR, SCAN
from objecttwin.report.colours import MUTED
from objecttwin.report.latex import paragraph
from objecttwin.report.objects import Basis
from objecttwin.report.paper.choice import LISTED, RULES
from objecttwin.report.pdf import WIDTH, Canvas, drawing
from objecttwin.report.results import Results, instance_of
from objecttwin.stats.ranking_wording import by_scope
from objecttwin.stats.wording import number

_MOST_ACROSS = 5  # generators; more go in further blocks
_GAP, _LINE, _MOST_SIDE = 2.0, 8.5, 96.0
_LETTER, _MOST_LINES = 4.3, 3


class Shown(NamedTuple):
    """One row. The scan's image has three tiles: the crop, the photograph and the scan."""

    place: tuple[str, str, str]
    rule: str
    tiles: Mapping[str, bytes]  # image files, by generator, or `scan`


def write_figure(folder: Path, results: Results, shown: Sequence[Shown]) -> None:
    ranking = results.rows("ranking")
    basis, places = Basis.of(ranking), {one.place for one in shown}
    rows = {
        (instance_of(row), row["generator"], row["endpoint"]): row
        for row in results.rows("instances")
        if instance_of(row) in places
    }
    in_order = dict.fromkeys(row["generator"] for _, own in by_scope(ranking) for row in own)
    names = sorted(in_order, key=results.baselines.__contains__)
    n_blocks = -(-len(names) // _MOST_ACROSS)
    across = -(-len(names) // n_blocks)
    left = 2 * _LINE + 2 * _GAP
    side = min((WIDTH - left) / (2 + across) - _GAP, _MOST_SIDE)
    titles = {
        name: _lines(name + " (baseline)" * (name in results.baselines), side) for name in names
    }
    head, step = _LINE * max(map(len, titles.values())) + _GAP, side + _LINE + 2 * _GAP
    block = head + len(shown) * step + _GAP

    def column(canvas: Canvas, at: int, top: float, title: Sequence[str], name: str) -> None:
        x = left + at * (side + _GAP)
        for n, line in enumerate(reversed(title)):
            canvas.text(x + side / 2, top + head - _GAP - (n + 0.5) * _LINE, line, ha="center")
        for n, one in enumerate(shown):
            y = top + head + n * step
            if name in one.tiles:
                with Image.open(io.BytesIO(one.tiles[name])) as sheet:
                    start = sheet.height * (1 + at if name == SCAN else 0)
                    tile = sheet.crop((start, 0, start + sheet.height, sheet.height))
                canvas.image(x, y, side, tile)
            if name != SCAN:
                row = rows.get((one.place, name, basis.endpoint)) or rows.get(
                    (one.place, name, ANCHOR), {}
                )
                if name in one.tiles:
                    canvas.text(
                        x + side / 2, y + side + 0.6 * _LINE, _score(row, basis), side, ha="center"
                    )
                else:
                    absence = "not in its frame" if row.get("in_frame") is False else "no asset"
                    canvas.text(x + side / 2, y + side / 2, absence, ha="center", color=MUTED)

    with drawing():
        canvas = Canvas(left + (2 + across) * (side + _GAP), n_blocks * block)
        for start in range(0, len(names), across):
            top = start // across * block
            column(canvas, 0, top, ["photograph"], SCAN)
            column(canvas, 1, top, ["scan"], SCAN)
            for at, name in enumerate(names[start : start + across], 2):
                column(canvas, at, top, titles[name], name)
            for n, one in enumerate(shown):
                y, style = top + head + n * step + side / 2, {"rotation": 90, "ha": "center"}
                style |= {"rotation_mode": "anchor"}
                if one.rule != LISTED:
                    canvas.text(_LINE, y - 2.5, one.rule, side, **style)
                canvas.text(2 * _LINE, y - 2.5, one.place[2], side, color=MUTED, **style)
        for suffix in ("pdf", "png"):
            canvas.save(folder / f"qualitative.{suffix}")
    caption = " ".join([_caption(shown, basis), *results.depth_notes])
    (folder / "qualitative.txt").write_text(f"{caption}\n", "utf-8", "replace")
    lines = [
        r"% Needs \usepackage{graphicx}, and qualitative.pdf beside the paper.",
        r"\begin{figure*}\centering",
        r"\includegraphics[width=\linewidth,height=0.7\textheight,keepaspectratio]{qualitative}",
        f"\\caption{{{paragraph(caption)}}}",
        "\\end{figure*}\n",
    ]
    (folder / "qualitative.tex").write_text("\n".join(lines), "utf-8")


def _lines(title: str, side: float) -> list[str]:
    """Wraps a title. One that is too long loses its middle, since names often differ at the end."""
    width = int(side / _LETTER)
    lines = textwrap.wrap(title, width) or [""]
    return (
        lines
        if len(lines) <= _MOST_LINES
        else [*lines[: _MOST_LINES - 1], f"…{title[1 - width :]}"]
    )


def _score(row: Mapping[str, Any], basis: Basis) -> str:
    text = number(row[basis.measure.name], basis.measure.digits)
    if row["endpoint"] != basis.endpoint or row["status"] == "failed":
        return f"{text} at {ANCHOR}"
    return text


def _caption(shown: Sequence[Shown], basis: Basis) -> str:
    title, rules = basis.measure.heading, {one.rule for one in shown}
    ids = "; ".join("/".join(one.place) for one in shown)
    sentences = [
        f"Each generator's asset at {basis.endpoint}, hidden parts included, over the source "
        f"photograph and with the scan's outline. Below it is its {title}."
    ]
    if used := [rule for rule in RULES if rule in rules]:
        sentences.append(
            f"{listed(used).capitalize()}: by the generators' mean {title}, baselines aside, "
            "among the objects for which the most generators gave an asset."
        )
    if LISTED in rules:
        sentences.append(
            "The others were picked by name." if used else "The objects were picked by name."
        )
    return " ".join([*sentences, f"From the top: {ids}."])
