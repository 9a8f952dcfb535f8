"""A scene from above: each instance's outline, and those of the parts that a method gave."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from objecttwin.report.blocks import Plan, Shape

SIDE = 300
_MARGIN = 14
_MOST_SHAPES = 150  # of each kind in a plan, the largest
_MOST_LABELS = 40
_LABEL_LENGTH, _LETTER, _LINE = 14, 5.2, 11

Point = tuple[float, float]


def plan_of(title: str, note: str, rows: Sequence[Mapping[str, Any]]) -> Plan:
    """Draws a scene's rows of `matches`. The background is left out, as it would cover the rest."""
    scans = {row["instance"]: row for row in rows if row["scan_outline"]}
    things = [
        ("missed" if row["fate"] == "missed" else "scan", name, json.loads(row["scan_outline"]))
        for name, row in scans.items()
    ]
    things += [
        ("part", "", json.loads(row["outline"]))
        if row["fate"] == "matched"
        else ("extra", row["part"], json.loads(row["outline"]))
        for row in rows
        if row["fate"] in ("matched", "extra")
    ]
    things = sorted((one for one in things if one[2]), key=lambda one: -_span(one[2]))
    (left, right), (bottom, top) = _window(things)
    per_m = (SIDE - 2 * _MARGIN) / max(right - left, top - bottom, 1e-3)
    height = round((top - bottom) * per_m) + 2 * _MARGIN
    start = (SIDE - (right - left) * per_m) / 2

    def placed(corners: Sequence[Point]) -> list[Point]:
        return [(start + (x - left) * per_m, _MARGIN + (top - y) * per_m) for x, y in corners]

    drawn = [
        (kind, name, placed(corners))
        for wanted in ("scan", "missed", "part", "extra")
        for kind, name, corners in [one for one in things if one[0] == wanted][:_MOST_SHAPES]
    ]
    shapes = [Shape(kind, _path(corners)) for kind, _, corners in drawn]
    bar_m = _round_below((SIDE / 3) / per_m)
    return Plan(title, note, height, shapes, [*_labels(drawn, height)], bar_m * per_m, bar_m)


def _span(corners: Sequence[Point]) -> float:
    return max(max(axis) - min(axis) for axis in zip(*corners, strict=True))


def _window(things: Sequence[tuple[str, str, list[Point]]]) -> list[Point]:
    """Frames everything, but no part so far off that the room would shrink to a dot."""
    every = [corner for *_, corners in things for corner in corners] or [(0, 0)]
    room = [one for kind, _, corners in things if kind in ("scan", "missed") for one in corners]
    reach = _span(room or every)
    return [
        (max(min(wide), min(own) - reach), min(max(wide), max(own) + reach))
        for wide, own in zip(
            zip(*every, strict=True), zip(*room or every, strict=True), strict=True
        )
    ]


def _path(corners: Sequence[Point]) -> str:
    return "M" + " ".join(dict.fromkeys(f"{x:.0f},{y:.0f}" for x, y in corners)) + "z"


def _labels(
    drawn: Sequence[tuple[str, str, list[Point]]], height: int
) -> Iterator[tuple[int, int, str]]:
    """Places names where they cover no other, the missed and extra ones first."""
    taken: list[tuple[float, float, float]] = []
    for _, name, corners in sorted(drawn, key=lambda one: one[0] == "scan"):
        x, y = ((min(axis) + max(axis)) / 2 for axis in zip(*corners, strict=True))
        if not (name and 0 < x < SIDE and 0 < y < height and len(taken) < _MOST_LABELS):
            continue
        text = name if len(name) <= _LABEL_LENGTH else f"…{name[1 - _LABEL_LENGTH :]}"
        half = len(text) * _LETTER / 2
        x = min(max(x, half), SIDE - half)
        for at in (y, y + _LINE, y - _LINE):
            if all(abs(x - u) > half + wide or abs(at - v) >= _LINE for u, v, wide in taken):
                taken.append((x, at, half))
                yield round(x), round(at + 3), text
                break


def _round_below(length: float) -> float:
    unit = 10.0 ** math.floor(math.log10(length))
    return max(unit * n for n in (1, 2, 5) if n == 1 or unit * n <= length)
