"""The pictures that the page lays over a frame, and those of an object's surface."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from objecttwin.geometry.arrays import Floats, Integers, Mask, Pixels
from objecttwin.geometry.camera import Camera
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import affine, invert, unit
from objecttwin.render.cpu import CpuRenderer

# Okabe and Ito's, and four more.
COLOURS = [
    *[(86, 180, 233), (0, 158, 115), (204, 121, 167), (240, 228, 66), (230, 159, 0)],
    *[(0, 114, 178), (213, 94, 0), (150, 90, 230), (140, 220, 90), (0, 220, 220), (240, 60, 140)],
]
Colour = tuple[int, int, int]
_SOLID_PX = 280
_ABOVE_RAD = 0.45


def encoded(pixels: Pixels) -> bytes:
    """Gives a JPEG of a photograph, and a PNG of what has alpha."""
    kind = "PNG" if pixels.shape[2] == 4 else "JPEG"
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, quality=92, compress_level=1)
    return file.getvalue()


def outlined(mask: Mask, colour: Colour) -> Pixels:
    inner, padded = mask, np.pad(mask, step := 1 + max(mask.shape) // 1000, mode="edge")
    for part in (slice(2 * step, None), slice(-2 * step)):
        inner = inner & padded[part, step:-step] & padded[step:-step, part]
    palette = np.array([(0, 0, 0, 0), (255, 255, 255, 255), (*colour, 90)], np.uint8)
    return palette[mask.astype(np.uint8) + inner]


def _faces(mesh: Mesh, camera: Camera) -> Integers:
    faces = np.full((camera.height, camera.width), -1)
    seen = CpuRenderer(mesh).faces_seen(camera, np.eye(4))
    faces[seen.rows, seen.columns] = seen.faces
    return faces


def extents(mesh: Mesh, owners: Integers, colours: Sequence[Colour], camera: Camera) -> Pixels:
    """Tints what each object holds of the surface that the camera sees."""
    palette = np.array([*((*colour, 130) for colour in colours), (0, 0, 0, 0)], np.uint8)
    return palette[np.append(owners, -1)[_faces(mesh, camera)]]


def solid(mesh: Mesh, colour: Colour, up: Floats, toward: Floats, turn_deg: float) -> Pixels:
    """Shades a mesh from a little above, `turn_deg` round from the side that faces `toward`."""
    low, high = mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)
    centre = (low + high) / 2
    radius_m = np.linalg.norm(mesh.vertices - centre, axis=1).max()
    side = unit(np.cross(up, toward - centre + 1e-6 * np.array([1, 2, 3])))
    level = np.cos(np.radians(turn_deg)) * np.cross(side, up) + np.sin(np.radians(turn_deg)) * side
    forward = -(np.cos(_ABOVE_RAD) * level + np.sin(_ABOVE_RAD) * up)
    right = unit(np.cross(forward, up))
    axes = np.stack([right, np.cross(forward, right), forward], axis=1)
    focal_px, middle_px = 1.9 * _SOLID_PX, (_SOLID_PX - 1) / 2
    intrinsics = np.array([[focal_px, 0, middle_px], [0, focal_px, middle_px], [0, 0, 1]])
    pose = invert(affine(axes, centre - 4 * radius_m * forward))
    normals = mesh.area_normals()
    lit = np.abs(normals @ unit(up - forward + right / 2))
    lit = 0.35 + 0.65 * lit / np.maximum(np.linalg.norm(normals, axis=1), 1e-30)
    shades = np.column_stack([lit[:, None] * colour, np.full(len(lit), 255)])
    faces = _faces(mesh, Camera(intrinsics, pose, _SOLID_PX, _SOLID_PX))
    return np.vstack([shades, np.zeros(4)]).astype(np.uint8)[faces]
