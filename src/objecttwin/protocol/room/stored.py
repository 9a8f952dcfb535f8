"""A room's files. `docs/grounded.md` describes them."""

from pathlib import Path
from typing import Any

import numpy as np

from objecttwin.base.digests import file_digest
from objecttwin.base.files import read_json, read_unaltered, write_json
from objecttwin.formats.frozen.files import read_arrays, write_arrays
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.geometry.mesh import Mesh
from objecttwin.protocol.room.model import Holder, Panel, Room
from objecttwin.protocol.stored import StoredInstances

FORMAT_VERSION = 1
ROOM_FILE, MESHES_FILE = "room.json", "meshes.npz"


def write_room(folder: Path, room: Room, index: SceneIndex) -> None:
    arrays: dict[str, Any] = {}
    for number, mesh in enumerate([room.rest, *room.scans.values()]):
        arrays |= {f"vertices_{number}": mesh.vertices, f"faces_{number}": mesh.faces}
    write_arrays(folder / MESHES_FILE, **arrays)
    record = {
        "format_version": FORMAT_VERSION,
        "scene_sha256": index.study["scene_sha256"],
        "meshes_sha256": file_digest(folder / MESHES_FILE),
        "up": room.up.tolist(),
        "floor": room.floor and _as_json(room.floor),
        "walls": [_as_json(wall) for wall in room.walls],
        "scans": list(room.scans),
        "holders": {name: holder._asdict() for name, holder in room.holders.items()},
    }
    write_json(folder / ROOM_FILE, record, indent=1)


def read_room(folder: Path) -> Room:
    record = read_json(folder / ROOM_FILE, FORMAT_VERSION)
    fix = "Run the study again to rebuild it."
    arrays = read_arrays(read_unaltered(folder / MESHES_FILE, record["meshes_sha256"], fix))
    rest, *scans = (
        Mesh(arrays[f"vertices_{number}"], arrays[f"faces_{number}"])
        for number in range(1 + len(record["scans"]))
    )
    return Room(
        np.array(record["up"]),
        record["floor"] and _as_panel(record["floor"]),
        [_as_panel(wall) for wall in record["walls"]],
        rest,
        dict(zip(record["scans"], scans, strict=True)),
        {name: Holder(**holder) for name, holder in record["holders"].items()},
    )


def found_room(index: SceneIndex, surface: Mesh | None = None) -> Room:
    # Not at the top: reading a room needs neither scipy nor a compiled kernel.
    from objecttwin.protocol.room.finding import find_room

    stored = StoredInstances(index)
    return find_room([stored.read(name) for name in index.instances], surface)


def _as_json(panel: Panel) -> dict[str, Any]:
    return {key: value.tolist() for key, value in panel._asdict().items()}


def _as_panel(record: dict[str, Any]) -> Panel:
    return Panel(**{key: np.array(value) for key, value in record.items()})
