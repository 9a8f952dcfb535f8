"""A sheet of upright boxes, as detectors and data sets give them."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.base.limits import MAX_INSTANCES
from objecttwin.base.names import Names, counted, fold, some_of
from objecttwin.base.sheets import Row, stream_sheet
from objecttwin.captures.instances.boxes.shapes import Box
from objecttwin.captures.reader import Reader
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.transforms import affine, compose, invert, transform_points, unit, yaw

# Workbooks are here to be refused as sheets, with the way to save them.
_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_CENTRE, _SIZE = ("x", "y", "z"), ("size_x", "size_y", "size_z")
# Were one of these ignored, every box would silently lose its turn.
_LIKE_YAW = (
    "yaw",
    "yaw_rad",
    "heading",
    "heading_angle",
    "angle",
    "rotation",
    "rot_z",
    "rz",
    "theta",
)
_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?")
_MOST_SIZE_M, _MOST_NUMBER = 100, 1e8


def is_sheet(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES and not path.is_dir()


class SceneRows(NamedTuple):
    rows: list[Row]
    notes: tuple[str, ...]  # of the rows that are no scene's


def scene_rows(path: Path, reader: Reader[Any]) -> SceneRows:
    """Reads the rows of the reader's scene."""
    listed = reader.list_scenes(reader.domain)
    names, by_key = Names(listed), {reader.scene_key(scene): scene for scene in listed}
    rows, strays = [], []
    required = ["scene", "instance", *_CENTRE, *_SIZE]
    for row in stream_sheet(path, required, ["yaw_deg", "label", *_LIKE_YAW], exact=_LIKE_YAW):
        titles = [one for one in _LIKE_YAW if one in row.cells]
        if titles and "yaw_deg" not in row.cells:
            raise InputError(
                f"{path}: the column {titles[0]} looks like yaw_deg. Give it in degrees under that "
                "name, or rename it to have it ignored."
            )
        typed = row.cells["scene"]
        scene = names.find(typed) or by_key.get(reader.scene_key(typed))
        if scene == reader.scene:
            rows.append(row)
        elif scene is None and typed not in reader.domain.exclude:
            strays.append(row)
    notes = []
    if strays:
        typed, lines = strays[0].cells["scene"], some_of(str(row.line) for row in strays[1:])
        also = f" So with line {lines}." if lines else ""
        notes.append(
            f"{path.name}, line {strays[0].line}: passed over, as the capture has no scene "
            f"{typed!r}.{also} {names.hint(typed)}"
        )
    if not rows:
        lack = f"{path}: has no row for the scene {reader.scene}. Add its boxes, or `exclude` it."
        raise InputError(" ".join([lack, *notes]))
    if len(rows) > MAX_INSTANCES:
        raise InputError(
            f"{path}: {counted(len(rows), 'row')} for {reader.scene}, more than the "
            f"{MAX_INSTANCES:,} allowed. Keep one row an object."
        )
    return SceneRows(rows, tuple(notes))


class Entry(NamedTuple):
    """An object that a file names, with its box or else why it has none."""

    where: str
    id: str
    label: str  # empty for the id's own
    box: Box | None
    fault: str | None = None


def sheet_entries(
    path: Path, rows: list[Row], up: Floats, gltf_from_world: Floats, m_per_unit: float = 1
) -> list[Entry]:
    """Makes an entry of each instance. Each row that has no instance gets one with no id."""
    gltf_from_level = compose(gltf_from_world, _world_from_level(up))
    entries: dict[str | int, Entry] = {}
    lines: dict[str | int, list[str]] = {}
    for row in rows:
        name, label = row.cells["instance"], row.cells.get("label", "")
        key, box, fault = fold(name) or row.line, None, None
        lines.setdefault(key, []).append(str(row.line))
        where = f"{path.name}, line{'s' * (key in entries)} {some_of(lines[key])}"
        try:
            if not name:
                raise ValueError("instance is empty. Name the object.")
            if key in entries:
                raise ValueError(f"each is named {name}. Keep one, or give each its own name.")
            box = _box(row, gltf_from_world, gltf_from_level, m_per_unit)
        except ValueError as error:
            fault = str(error)
        entries[key] = Entry(where, name, label, box, fault)
    return list(entries.values())


def _world_from_level(up: Floats) -> Floats:
    """Gives the axes of a box at yaw 0: x is the world's x levelled, or its y if x is up."""
    z = unit(up)
    ahead = np.eye(3)[int(np.abs(z).argmax() == 0)]
    x = unit(ahead - (ahead * z).sum() * z)
    return affine(np.stack([x, np.cross(z, x), z], axis=1))


def _box(row: Row, gltf_from_world: Floats, gltf_from_level: Floats, m_per_unit: float) -> Box:
    centre, size = (np.array([_number(row, name) for name in names]) for names in (_CENTRE, _SIZE))
    most, word = _MOST_SIZE_M / m_per_unit, "metres" if m_per_unit == 1 else "the capture's unit"
    for name, side in zip(_SIZE, size, strict=True):
        if not 0 < side <= most:
            raise ValueError(f"{name} is {side:g}. Give it in {word}, over 0 and up to {most:.3g}.")
    centre, size = centre * m_per_unit, size * m_per_unit
    yaw_deg = _number(row, "yaw_deg") if row.cells.get("yaw_deg") else 0
    gltf_from_box = compose(gltf_from_level, yaw(np.radians(yaw_deg)))
    gltf_from_box[:3, 3] = transform_points(gltf_from_world, centre[None])[0]
    corners = transform_points(gltf_from_box, (np.array([*np.ndindex(2, 2, 2)]) - 0.5) * size)
    sides = invert(gltf_from_box)[:3]
    planes = np.vstack([sides, -sides])
    planes[:, 3] -= np.tile(size / 2, 2)
    return Box(round(float(size.prod()), 9), row.cells["instance"], corners, planes)


def _number(row: Row, column: str) -> float:
    text = row.cells[column].replace("\N{MINUS SIGN}", "-")
    # No room measures a thousand metres, so a comma can only be a decimal one.
    if _NUMBER.fullmatch(text) and abs(value := float(text.replace(",", "."))) < _MOST_NUMBER:
        return value
    raise ValueError(f"{column} is {text[:40]!r}. Write a plain number, such as 0.75.")
