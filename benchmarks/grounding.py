"""What grounding costs in CPU time, on light meshes and on heavy, holed ones.

python benchmarks/grounding.py [--triangles N]

A tilted table is sunk in the floor, with a crate through one of its legs and a vase in its top.
Each is subdivided to about N triangles, of which a tenth are then removed. The peer is the
weighing of the same meshes, which any simulator needs too.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import trimesh

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.rooms import as_mesh, contacts_in, room_with, table, turned
from support.tiny_study import block

from objecttwin.meshes.mass import solid_of
from objecttwin.protocol.contacts.grounding import ground


def holed(shape: trimesh.Trimesh, triangles: int) -> trimesh.Trimesh:
    while 4 * len(shape.faces) < 2 * triangles:
        shape = shape.subdivide()
    rng = np.random.default_rng(0)
    rough_m = shape.vertices + rng.normal(0, 2e-4, shape.vertices.shape)
    return trimesh.Trimesh(rough_m, shape.faces[rng.random(len(shape.faces)) > 0.1], process=False)


def timed(triangles: int) -> str:
    shapes = {
        "table": turned(table(at=(0, 0, -0.05)), 4, (1, 1, 0)),
        "crate": turned(block((0.4, 0.4, 0.4), (0.65, 0.3, 0.3)), 20, (0.1, 0, 1)),
        "vase": trimesh.creation.cylinder(0.08, 0.3).apply_translation((0, 0, 0.75)),
    }
    room = room_with(shapes, vase="table")
    assets = {name: holed(shape, triangles) for name, shape in shapes.items()}
    meshes = {name: as_mesh(asset) for name, asset in assets.items()}
    times_s = [time.process_time()]
    for work in (
        lambda: [*map(solid_of, meshes.values())],
        lambda: ground(room, meshes),
        lambda: contacts_in(room, assets),
    ):
        work()
        times_s.append(time.process_time())
    weighing_s, grounding_s, contacts_s = np.diff(times_s) / len(meshes)
    return (
        f"{np.mean([len(one.faces) for one in meshes.values()]):,.0f} triangles, a mesh: weighing "
        f"{weighing_s:.2f} s, grounding {grounding_s:.2f} s ({grounding_s / weighing_s:.1f} times "
        f"that), contacts {contacts_s:.2f} s ({contacts_s / weighing_s:.1f} times)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--triangles", type=int, default=500_000)
    asked = parser.parse_args()
    timed(0)  # to load the kernels
    for triangles in (5000, asked.triangles):
        print(timed(triangles), flush=True)


if __name__ == "__main__":
    main()
