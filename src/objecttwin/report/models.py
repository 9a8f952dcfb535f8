"""What the page's 3D view loads: light copies of the meshes, and three.js."""

import re
from base64 import b64encode
from collections.abc import Mapping
from importlib.metadata import metadata
from typing import Any

import numpy as np
from numpy.typing import NDArray

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.simplifying import simplified as on_cubes
from objecttwin.geometry.transforms import affine, compose, invert, transform_points, upright_from
from objecttwin.meshes.appearance import Appearance
from objecttwin.meshes.deformation import deformed
from objecttwin.meshes.simplifying import simplified
from objecttwin.protocol.instance import FrozenInstance
from objecttwin.render.shading import ShadedRenderer
from objecttwin.report.scripts import script

FACES = 3000
_CUBES = 48
_COLOURED_FACES = 10_000
_LEVELS = 2**16 - 1


def model(
    instance: FrozenInstance,
    surface: Appearance,
    placements: Mapping[str, tuple[Floats, str | None]],
) -> str:
    """Gives a surface's script. Each endpoint has a `world_from_asset` and a stored deformation.

    The viewer's world is the capture's, with z up. Arrays are little-endian, in base64.
    """
    light = surface.mesh
    if len(light.faces) > 1.5 * FACES:
        # Merging on a grid is far quicker than collapsing edges, so it does most of the work.
        light = simplified(on_cubes(light, _CUBES), FACES)
        light = light.select(np.arange(len(light.faces), dtype=np.int32))
    deformations = [*dict.fromkeys(stored for _, stored in placements.values())]
    shapes = [_on_grid(deformed(Appearance(light), stored).mesh) for stored in deformations]
    upright, placed = upright_from(instance.anchor.up), {}
    for endpoint, (world_from_asset, stored) in placements.items():
        shape = deformations.index(stored)
        matrix = compose(upright, world_from_asset, shapes[shape][1])
        placed[endpoint] = {"shape": shape, "matrix": matrix.ravel().tolist()}
    index_bytes = 2 if len(light.vertices) <= _LEVELS else 4
    return script(
        {
            "faces": _text(light.faces, f"<u{index_bytes}"),
            "indexBytes": index_bytes,
            "shapes": [_text(points, "<u2") for points, _ in shapes],
            "colours": _colours(surface, light),
            "placed": placed,
            "azimuth": instance.anchor.toward_camera_rad,
        }
    )


def _on_grid(mesh: Mesh) -> tuple[Floats, Floats]:
    """Rounds the vertices to 16 bits, and gives them with `mesh_from_grid`."""
    side = np.ptp(mesh.vertices, axis=0).max()
    mesh_from_grid = affine(np.eye(3) * side / _LEVELS, mesh.vertices.min(axis=0))
    points = transform_points(invert(mesh_from_grid), mesh.vertices)
    return np.rint(points).clip(0, _LEVELS), mesh_from_grid


def _colours(surface: Appearance, light: Mesh) -> str | None:
    """Gives each light vertex the sRGB of an original one near it."""
    if surface.vertex_colours is None and not surface.materials:
        return None
    if light is surface.mesh:
        return _text(ShadedRenderer(surface).vertex_colours()[:, :3], "u1")
    from scipy.spatial import KDTree  # which takes 0.2 s to load

    count = len(surface.mesh.faces)
    some = surface.select(np.arange(0, count, 1 + count // _COLOURED_FACES, dtype=np.int32))
    tree = KDTree(some.mesh.vertices, balanced_tree=False, compact_nodes=False)
    return _text(ShadedRenderer(some).vertex_colours()[tree.query(light.vertices)[1], :3], "u1")


def _text(array: NDArray[Any], kind: str) -> str:
    return b64encode(array.astype(kind).tobytes()).decode()


def viewer_script() -> str | None:
    """Gives three.js, with its licence, from trimesh's own viewer. None if that lacks it."""
    from trimesh import Scene
    from trimesh.creation import box
    from trimesh.viewer import scene_to_html

    # Its last call starts trimesh's viewer, which we do not want.
    pattern = r"<script>(\s*/\*\*[^/]*Three\.js Authors.*?)\binit\(\);\s*</script>"
    found = re.search(pattern, scene_to_html(Scene(box())), re.DOTALL)
    if not found:
        return None
    licence = "".join(metadata("trimesh").get_all("License") or ())
    terms = f"three.js, below, and trimesh, which ships it, are under these terms.\n\n{licence}"
    script = re.sub(r'"Z2xURg[\w+/=]*"', '""', found[1])  # the box's GLB, whose names are random
    return f"/* {terms} */\n(function () {{{script}}})();\ntake(THREE);\n"
