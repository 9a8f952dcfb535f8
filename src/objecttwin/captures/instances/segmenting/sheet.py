"""The sheet of clicks: one row for each click or box."""

import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from objecttwin.base.errors import InputError
from objecttwin.base.names import Names, fold
from objecttwin.base.sheets import Row, read_whole_sheet
from objecttwin.base.text import read_text
from objecttwin.captures.capture import Frame
from objecttwin.captures.instances.segmenting.carrying import Prompts, point_under
from objecttwin.captures.instances.segmenting.prompts import Point, Prompt
from objecttwin.captures.reader import Reader

REQUIRED = ("scene", "instance", "frame", "x", "y")
OPTIONAL = ("x2", "y2", "negative", "label")
_IS_NEGATIVE = dict.fromkeys(["yes", "y", "true", "1", "1.0", "x"], True)
_IS_NEGATIVE |= dict.fromkeys(["", "no", "n", "false", "0", "0.0"], False)
_NEGATIVE = "Mark negative clicks with yes in a column named negative"


class Click(NamedTuple):
    frame: int
    at: Point
    corner: Point | None = None  # the opposite one, of a box
    is_negative: bool = False


def read_rows(path: Path) -> tuple[list[str], list[Row]]:
    """Reads every column and row. A sheet that is absent or blank has no rows."""
    if not path.exists() or not read_text(path, "Save the sheet as CSV.").strip():
        return list(REQUIRED), []
    columns, rows = read_whole_sheet(path, REQUIRED, OPTIONAL, exact=("x2", "y2"))
    if "positive" in map(fold, columns):
        raise InputError(f"{path}: the column positive is not read. {_NEGATIVE}, and remove it.")
    if {row.cells.get("label") for row in rows} == {"0", "1"}:
        raise InputError(f"{path}: label is an object's class, not SAM's 0 or 1. {_NEGATIVE}.")
    return columns, rows


def rows_of_scene(rows: Iterable[Row], reader: Reader[Any]) -> list[Row]:
    names, key = Names([reader.scene, *reader.list_scenes(reader.domain)]), reader.scene_key
    return [
        row
        for row in rows
        if key(names.find(row.cells["scene"]) or row.cells["scene"]) == key(reader.scene)
    ]


def _number(cells: Mapping[str, str], column: str) -> float:
    text = cells.get(column, "")
    try:
        # A decimal comma, unless it may as well mark thousands.
        number = float(text if re.fullmatch(r"[1-9]\d?,\d{3}", text) else text.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{column} is {text!r}. Write a plain number")
    return number


def parse_click(cells: Mapping[str, str]) -> Click:
    """Reads a row. The error's message lacks the row's place, and its full stop."""
    if not cells["instance"]:
        raise InputError("instance is empty. Name the object")
    if not (whole := re.fullmatch(r"([0-9]{1,19})(?:[.,]0*)?", cells["frame"])):
        raise InputError(f"frame is {cells['frame']!r}. Write the number in its depth file's name")
    if (is_negative := _IS_NEGATIVE.get(fold(cells.get("negative", "")))) is None:
        raise InputError(f"negative is {cells['negative']!r}. Write yes or no")
    at = _number(cells, "x"), _number(cells, "y")
    if not (cells.get("x2") or cells.get("y2")):
        return Click(int(whole[1]), at, None, is_negative)
    corner = _number(cells, "x2"), _number(cells, "y2")
    if is_negative:
        raise InputError("a box cannot be negative. Use a click")
    low, high = zip(*map(sorted, zip(at, corner, strict=True)), strict=True)
    return Click(int(whole[1]), low, high)


def require_usable(click: Click, frames: Mapping[int, Frame]) -> None:
    """Refuses a click that is on no frame, image or depth, with an error like `parse_click`'s."""
    if (frame := frames.get(click.frame)) is None:
        nearest = min(frames, key=lambda other: abs(other - click.frame))
        raise InputError(f"the scene has no posed frame {click.frame}. The nearest is {nearest}")
    height, width = shape = frame.read_color().shape[:2]
    (x, y), (right, bottom) = click.at, click.corner or click.at
    what = f"the {'box' if click.corner else 'click'} at ({x:g}, {y:g})"
    slack = 1 if click.corner else 0  # a box may end on the image's edge
    if min(x, y) < -0.5 or right >= width - 0.5 + slack or bottom >= height - 0.5 + slack:
        raise InputError(f"{what} is off frame {frame.id}'s image of {width} x {height}. Move it")
    if 0 < right < 1 and 0 < bottom < 1:
        raise InputError(f"{what} seems to be in shares of the image. Write pixels")
    if click.corner and min(right - x, bottom - y) < 1:
        raise InputError(f"{what} is empty. Give its opposite corner in x2 and y2")
    if click.corner or click.is_negative:
        return
    if frame.color_fault(frame.read_depth().values.shape, shape):
        return  # no fault of the click's, and told when the frame is first used
    if point_under(frame, shape, click.at) is None:
        raise InputError(f"{what} is on no depth in frame {frame.id}. Click another part or frame")


def prompts_of(clicks: Iterable[Click]) -> Prompts:
    """Gathers an object's clicks by frame. Several boxes in a frame make one round them all."""
    by_frame: dict[int, list[Click]] = {}
    for click in sorted({*clicks}, key=lambda one: (one.frame, one.at)):
        by_frame.setdefault(click.frame, []).append(click)
    prompts = {}
    for frame, own in by_frame.items():
        corners = [point for one in own if one.corner for point in (one.at, one.corner)]
        xs, ys = ([point[axis] for point in corners] for axis in (0, 1))
        prompts[frame] = Prompt(
            tuple(one.at for one in own if not one.corner and not one.is_negative),
            tuple(one.at for one in own if one.is_negative),
            ((min(xs), min(ys)), (max(xs), max(ys))) if corners else None,
        )
    return prompts
