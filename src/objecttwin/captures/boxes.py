"""`boxes`: instances cut from an unlabelled scan by the boxes that a user drew round them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.captures.capture import Instance, Scan
from objecttwin.captures.domains import Domain
from objecttwin.captures.labels import label_of
from objecttwin.captures.reader import Deferred, InstanceSource, Reader, mesh_sources
from objecttwin.formats.fields import Positive, StudyPath
from objecttwin.geometry.arrays import Floats, Indices
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import affine, compose, invert, transform_points, upright_from
from objecttwin.meshes import load_named_meshes

# What the exported scan is called, so that it can be told from the boxes drawn on it.
SCAN_NAME = "scan"
_SUFFIXES = (".glb", ".gltf", ".obj")
_CLEARANCE_SHARE = 0.3  # of the tolerance, by default
_MOST_TRIANGLES = 1000
_PROBES = 64
_PROBE_MARGIN_M = 0.01
# The ground may lie a little below a box that was drawn tightly.
_BELOW_M = 0.1
_LEVEL_COSINE = 0.8
# The share of a box's outline that the ground must border. Less will do near the box's foot,
# since little floor shows round what stands in a corner, and a neighbour's seat is higher.
_LEAST_SURROUND = 1 / 3
_LEAST_SURROUND_AT_FOOT = 1 / 8


class BoxKeys(Domain):
    """Instances from boxes that were drawn round them."""

    boxes: StudyPath | None = None
    """A folder of named boxes, as `SCENE.glb`, `.gltf` or `.obj`, in place of labels."""
    support_clearance_m: Positive | None = None
    """What lies this near the floor or bench under a box is cut away with it. By default, 0.3
    times `tolerance_m`."""


class _Box(NamedTuple):
    """Any convex shape, in glTF's y-up frame."""

    volume_m3: float
    name: str
    corners: Floats
    planes: Floats  # (n, 4), negative inside


def gltf_from_world(up: Floats) -> Floats:
    """Gives the turn into the y-up frame in which a scan is exported and boxes are drawn."""
    return compose(invert(upright_from((0, 1, 0))), upright_from(up))


def boxed_instances(path: Path, scan: Mesh, up: Floats, clearance_m: float) -> list[Instance]:
    """Gives each triangle to the smallest box that holds its centre and does not stand on it."""
    points = transform_points(gltf_from_world(up), scan.vertices)
    boxes = _read_boxes(path, points, scan.faces)
    low, high = _face_extents(points, scan.faces)
    free = np.ones(len(scan.faces), bool)
    instances = []
    for box in sorted(boxes, key=lambda box: (box.volume_m3, box.name)):
        near = np.ones(len(free), bool)
        for axis, values in enumerate(box.corners.T):
            near &= (high[axis] >= values.min() - _BELOW_M) & (low[axis] <= values.max() + _BELOW_M)
        faces = np.flatnonzero(near).astype(np.int32)
        triangles = points[scan.faces[faces]]
        inside = free[faces] & (_outside_m(box.planes, triangles.mean(axis=1)) <= 0)
        ground = _ground(box, triangles, clearance_m)
        if ground is not None:
            inside &= _above_m(ground, triangles).max(axis=1) > clearance_m
        piece = scan.select(faces[inside])
        if not piece.has_area:
            raise InputError(
                f"{path}: the box {box.name} holds nothing of the scan but what it stands on. Draw "
                "it round an object of the exported scan or delete it, and export with +Y up."
            )
        free[faces[inside]] = False
        instances.append(Instance(box.name, label_of(box.name), piece))
    return sorted(instances, key=lambda instance: instance.id)


def _read_boxes(path: Path, points: Floats, faces: Indices) -> list[_Box]:
    boxes: list[_Box] = []
    for name, mesh in load_named_meshes(path):
        if not name.strip() or any(box.name == name for box in boxes):
            fault = f"two boxes are named {name}" if name.strip() else "a box has no name"
            raise InputError(f"{path}: {fault}. Give each its own, such as chair_1 and chair_2.")
        if label_of(name) != SCAN_NAME:
            boxes.append(_box(path, name, mesh))
            continue
        used = points[np.bincount(faces.ravel(), minlength=len(points)) > 0]
        moved_m = max(abs(end(mesh.vertices, 0) - end(used, 0)).max() for end in (np.min, np.max))
        if moved_m > 0.005:
            raise InputError(
                f"{path}: the scan in it lies up to {moved_m:.3f} m from where it was exported, so "
                "the boxes would miss. Leave the scan in place, and export with +Y up."
            )
    if not boxes:
        raise InputError(f"{path}: holds no box. Add a named cube round each object.")
    return boxes


def _box(path: Path, name: str, mesh: Mesh) -> _Box:
    from scipy.spatial import ConvexHull, QhullError

    fault = InputError(
        f"{path}: the object {name} is no box. Keep one cube, or other convex solid, to an "
        f"object, and leave the scan out or named {SCAN_NAME}."
    )
    if len(mesh.faces) > _MOST_TRIANGLES:
        raise fault
    try:
        hull = ConvexHull(mesh.vertices)
    except QhullError:
        raise fault from None
    depth_m = -_outside_m(hull.equations, mesh.vertices[mesh.faces].mean(axis=1)).min()
    if depth_m > 0.01 * np.ptp(mesh.vertices, axis=0).max():
        raise fault
    return _Box(round(hull.volume, 9), name, mesh.vertices[hull.vertices], hull.equations)


def _outside_m(planes: Floats, points: Floats) -> Floats:
    x, y, z = points.T
    distances = np.full(len(points), -np.inf)
    for a, b, c, d in planes:
        np.maximum(distances, a * x + b * y + c * z + d, out=distances)
    return distances


def _face_extents(points: Floats, faces: Indices) -> tuple[list[Floats], list[Floats]]:
    """Gives each face's least and greatest coordinate, an axis at a time to spare memory."""
    low, high = [], []
    for values in points.T:
        corners = values[faces.T]
        low.append(corners.min(axis=0))
        high.append(corners.max(axis=0))
    return low, high


def _above_m(plane: Floats, points: Floats) -> Floats:
    """Measures the height over the plane `y = a x + b z + c`."""
    return points[..., 1] - (plane[0] * points[..., 0] + plane[1] * points[..., 2] + plane[2])


def _ground(box: _Box, triangles: Floats, clearance_m: float) -> Floats | None:
    """Fits the floor or bench: the level surface, under mid-height, that most surrounds the box.

    An object's own level surfaces end inside its box, so only plumb lines outside it are asked.
    """
    bottom, top = box.corners[:, 1].min(), box.corners[:, 1].max()
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    level = normals[:, 1] ** 2 > _LEVEL_COSINE**2 * (normals**2).sum(axis=1)
    probes, hits = _plumb(_probes(box), triangles[level])
    within = (hits[:, 1] > bottom - _BELOW_M) & (hits[:, 1] < (bottom + top) / 2)
    order = np.argsort(hits[within, 1], kind="stable")
    probes, hits = probes[within][order], hits[within][order]
    together = np.abs(hits[:, 1, None] - hits[:, 1]) <= clearance_m
    surround = np.array([len(set(probes[row].tolist())) for row in together])
    at_foot = hits[:, 1] < bottom + (top - bottom) / 4
    surround[surround < _PROBES * np.where(at_foot, _LEAST_SURROUND_AT_FOOT, _LEAST_SURROUND)] = 0
    if not surround.any():
        return None
    # Of two surfaces that surround it alike, such as a bench's top and underside, the upper.
    chosen = together[np.flatnonzero(surround == surround.max())[-1]]
    for _ in range(2):  # the floor may slope a little against `up`
        plane = _fit_plane(hits[chosen])
        chosen = np.abs(_above_m(plane, hits)) <= clearance_m
        if not chosen.any():
            break
    return plane


def _probes(box: _Box) -> Floats:
    """Gives (x, z) points, evenly spaced just outside the box's footprint."""
    from scipy.spatial import ConvexHull

    footprint = box.corners[:, ::2]
    ring = footprint[ConvexHull(footprint).vertices]
    outward = ring - ring.mean(axis=0)
    ring = ring + 2 * _PROBE_MARGIN_M * outward / np.hypot(*outward.T)[:, None]
    ring = np.vstack([ring, ring[:1]])
    along = np.cumsum([0, *np.hypot(*np.diff(ring, axis=0).T)])
    wanted = (np.arange(_PROBES) + 0.5) / _PROBES * along[-1]
    return np.stack([np.interp(wanted, along, values) for values in ring.T], axis=1)


def _plumb(probes: Floats, triangles: Floats) -> tuple[Indices, Floats]:
    """Finds where vertical lines meet triangles, none of which is upright: (line, (x, y, z))."""
    flat = triangles[:, :, ::2]
    (west, south), (east, north) = flat.min(axis=1).T.copy(), flat.max(axis=1).T.copy()
    lines, hits = [], []
    for line, (x, z) in enumerate(probes):
        over = np.flatnonzero((west <= x) & (x <= east) & (south <= z) & (z <= north))
        b, c = (np.roll(flat[over] - (x, z), shift, axis=1) for shift in (-1, -2))
        weights = b[..., 0] * c[..., 1] - b[..., 1] * c[..., 0]
        weights /= weights.sum(axis=1, keepdims=True)
        heights = (weights * triangles[over, :, 1]).sum(axis=1)[(weights >= 0).all(axis=1)]
        lines += [line] * len(heights)
        hits += [(x, y, z) for y in heights]
    return np.array(lines, np.int32), np.reshape(hits, (-1, 3))


def _fit_plane(points: Floats) -> Floats:
    """Fits (a, b, c) by least squares, drawn toward level where the points lie along a line."""
    centre = points.mean(axis=0)
    offsets = points - centre
    moments = np.einsum("ni,nj->ij", offsets, offsets) / len(points)
    spread = np.eye(3)
    spread[:2, :2] = moments[::2, ::2] + 1e-4 * np.eye(2)
    a, b = (invert(affine(spread))[:2, :2] * moments[1, ::2]).sum(axis=1)
    return np.array([a, b, centre[1] - a * centre[0] - b * centre[2]])


def _scan(reader: Reader[BoxKeys]) -> Deferred[Scan]:
    path, up, surface = reader.scene_file("boxes", _SUFFIXES), reader.up, reader.whole_surface()
    clearance_m = reader.domain.support_clearance_m or _CLEARANCE_SHARE * reader.domain.tolerance_m

    def read() -> Scan:
        mesh = surface.read()
        return Scan(boxed_instances(path, mesh, up, clearance_m), up, mesh)

    return Deferred(surface.sources + mesh_sources([path]), read)


# Open3D fuses a scene that has no mesh.
INSTANCE_SOURCE = InstanceSource(
    BoxKeys, lambda reader: reader.scene_files("boxes", _SUFFIXES), _scan, extras=("open3d",)
)
