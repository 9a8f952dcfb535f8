"""Faces that strain a rasterizer. Each maker takes a generator, a camera and a count of faces."""

import numpy as np

from objecttwin.geometry.camera import NEAR_PLANE_M, unproject
from objecttwin.geometry.mesh import Mesh


def _mesh(camera, places_px, depths_m):
    u, v = places_px.reshape(-1, 2).T
    corners = unproject(camera, u, v, np.broadcast_to(depths_m, places_px.shape[:2]).ravel())
    return Mesh(corners, np.arange(len(corners)).reshape(-1, 3))


def _centres(rng, camera, count):
    return rng.integers(-2, (camera.width + 2, camera.height + 2), (count, 1, 2)).astype(float)


def _depths_m(rng, count):
    return rng.uniform(0.5, 4, (count, 3))


def _spread(rng, count, least_power, greatest_power):
    sizes = 10 ** rng.uniform(least_power, greatest_power, (count, 1, 1))
    return rng.normal(size=(count, 3, 2)) * sizes


def of_any_size(rng, camera, count):
    places_px = _centres(rng, camera, count) + _spread(rng, count, -1, 2)
    return _mesh(camera, places_px, _depths_m(rng, count))


def at_a_tie(rng, camera, count):
    """Half way between two float32 depths, so that the last bit of float64 shows in each pixel."""
    return _mesh(camera, _centres(rng, camera, count) + _spread(rng, count, 0, 1.5), 3 + 2.0**-23)


def tiny(rng, camera, count):
    """Round pixels' centres, down to less than the step that corners snap to."""
    places_px = _centres(rng, camera, count) + _spread(rng, count, -9, 0)
    return _mesh(camera, places_px, _depths_m(rng, count))


def huge(rng, camera, count):
    """With one, two or three corners far outside the image."""
    places_px = _centres(rng, camera, count) + _spread(rng, count, 0, 1.5)
    places_px += _spread(rng, count, 3, 11) * (rng.random((count, 3, 1)) < 0.6)
    return _mesh(camera, places_px, _depths_m(rng, count) * 10.0 ** rng.integers(0, 36))


def clipped(rng, camera, count):
    """With corners behind the camera, in its plane, and on either side of the near plane."""
    corners = rng.normal(size=(count, 3, 3)) * 10 ** rng.uniform(-2.5, 3, (count, 1, 1))
    planes_m = [0, 1e-13, -1e-9, *(NEAR_PLANE_M * np.array([1, 1 - 1e-6, 1 - 1e-7, 1 + 1e-7]))]
    is_moved = rng.random((count, 3)) < 0.4
    corners[is_moved, 2] = rng.choice(planes_m, is_moved.sum())
    mesh = Mesh(corners.reshape(-1, 3), np.arange(3 * count).reshape(-1, 3))
    return mesh.transformed(np.linalg.inv(camera.camera_from_world))


def on_centres(rng, camera, count):
    """With corners on pixels' centres or a hair from them, so that edges run through others."""
    places_px = _centres(rng, camera, count) + rng.integers(-12, 13, (count, 3, 2))
    places_px += rng.integers(-1, 2, (count, 3, 2)) * 2.0 ** rng.integers(-29, -7, (count, 1, 1))
    return _mesh(camera, places_px, _depths_m(rng, count))


def degenerate(rng, camera, count):
    """Points, and lines through pixels' centres, of which some pass the camera."""
    along = rng.integers(-3, 4, (count, 3, 1)) * 10.0 ** rng.integers(-3, 3, (count, 1, 1))
    places_px = _centres(rng, camera, count) + along * rng.integers(-2, 3, (count, 1, 2))
    depths_m = _depths_m(rng, count) * rng.choice([1, 1, 1, -1], (count, 3))
    mesh = _mesh(camera, places_px, depths_m)
    mesh.faces[::5, 1] = mesh.faces[::5, 0]
    return mesh


def specks(rng, camera, count):
    """Slivers a few snapping steps long that point at other pixels, where their areas are noise."""
    along = rng.integers(-6, 7, (count, 3, 1)) * rng.integers(-1, 2, (count, 1, 2))
    steps = along + rng.integers(-1, 2, (count, 3, 2))
    depths_m = _depths_m(rng, count) * rng.choice([1, 1, 1, 1, -1, 0.003], (count, 3))
    return _mesh(camera, _centres(rng, camera, count) + steps * 2.0**-28, depths_m)


def vast(rng, camera, count):
    """With an edge across the image whose ends are so far that float64 cannot place it."""
    way = _spread(rng, count, 11, 20)[:, :1] * np.array([[1], [-1], [0]])
    places_px = _centres(rng, camera, count) + _spread(rng, count, 0, 1.5) + way
    return _mesh(camera, places_px, _depths_m(rng, count))


MAKERS = of_any_size, at_a_tie, tiny, specks, huge, vast, clipped, on_centres, degenerate
