"""Measures the area-weighted IoU of instances cut by a sheet of boxes, in demo rooms.

The cut was tuned on the demo's own ten rooms; these are six others. Needs the `open3d` extra.
"""

import tempfile
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
import yaml
from scipy.spatial import KDTree

from objecttwin.base.sheets import Row
from objecttwin.captures import parse_domain, reader_of
from objecttwin.captures.instances.boxes import gltf_from_world, separated_scan
from objecttwin.captures.instances.boxes.sheet import sheet_entries
from objecttwin.captures.instances.objects import labelled_scan
from objecttwin.demo.rooms import Room
from objecttwin.demo.writing import DOMAINS, demo_room, write_demo_data
from objecttwin.geometry.mesh import Mesh, join
from objecttwin.geometry.transforms import transform_points

ROOMS = range(21, 24)
MARGINS_M = (0, 0.05)
STUDY = Path(__file__).parents[1] / "config" / "demo.yaml"
# Fifteen points of a triangle, as weights on its corners.
WEIGHTS = (np.array([(i, j, 4 - i - j) for i in range(5) for j in range(5 - i)]) + 1 / 3) / 5


def rows_of(room: Room, margin_m: float) -> list[Row]:
    rows = []
    for name, piece in room.pieces.items():
        (low, high), pose = piece.shape.extent(), piece.world_from_piece
        centre = transform_points(pose, (low + high)[None] / 2)[0]
        numbers = (*centre, *(high - low + 2 * margin_m), np.degrees(np.arctan2(*pose[1::-1, 0])))
        columns = ("x", "y", "z", "size_x", "size_y", "size_z", "yaw_deg")
        rows.append(Row(0, dict(zip(columns, map(str, numbers), strict=True), instance=name)))
    return rows


def centres(mesh: Mesh) -> np.ndarray:
    return mesh.vertices[mesh.faces].mean(axis=1)


def areas_m2(mesh: Mesh) -> np.ndarray:
    return np.linalg.norm(mesh.area_normals(), axis=1)


def main(folder: Path) -> None:
    write_demo_data(folder, scenes=len(ROOMS), first=ROOMS[0])
    domains, ious = yaml.safe_load(STUDY.read_text())["domains"], defaultdict(list)
    for domain, number in product(DOMAINS, ROOMS):
        keys = domains[domain] | {"root": str(folder / "captures" / domain)}
        reader = reader_of(parse_domain(keys), f"room_{number + 1}")
        true, up = labelled_scan(reader).read().instances, reader.up
        whole = join([one.mesh for one in true])
        # Any triangle is of the instance whose true surface is nearest.
        tree = KDTree((WEIGHTS @ whole.vertices[whole.faces]).reshape(-1, 3))
        ids = np.repeat(
            [one.id for one in true], [len(one.mesh.faces) * len(WEIGHTS) for one in true]
        )
        for kind, scan in ("mesh", whole), ("fused", reader.whole_surface().read()):
            truth, every_m2 = ids[tree.query(centres(scan))[1]], areas_m2(scan)
            for margin_m in MARGINS_M:
                rows = rows_of(demo_room(domain, number)[0], margin_m)
                entries = sheet_entries(folder, rows, up, gltf_from_world(up))
                for one in separated_scan(folder, entries, scan, up, 0.015, 0.05).instances:
                    if true_m2 := every_m2[truth == one.id].sum():
                        cut_m2 = areas_m2(one.mesh)
                        both_m2 = cut_m2[ids[tree.query(centres(one.mesh))[1]] == one.id].sum()
                        ious[kind, margin_m].append(both_m2 / (true_m2 + cut_m2.sum() - both_m2))
    for (kind, margin_m), found in ious.items():
        figures = f"mean {np.mean(found):.3f}, worst {min(found):.3f} of {len(found)}"
        print(f"{kind}, margin {margin_m} m: {figures}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
