"""The faults of the `noisy` domain, of the kinds that a structured-light capture has."""

import numpy as np
from numpy.random import Generator
from PIL import Image

from objecttwin.demo.imaging import Shot
from objecttwin.geometry.arrays import Floats, Floats32
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import affine, compose, unit

# The sensor counts disparity in whole steps, so its error grows with the square of the depth:
# one step is 3 mm at 1 m and 26 mm at 3 m.
_DISPARITY_STEPS_AT_1_M = 350
_DISPARITY_NOISE_STEPS = 0.5
_EDGE_M = 0.08
_GRAZING_COSINE = 0.2
_PATCH_PX = 20
_PATCH_DEVIATIONS = 1.7
_POSE_JITTER_M = 0.006
_POSE_JITTER_RAD = np.radians(0.2)


def measured_depth(shot: Shot, rng: Generator) -> Floats32:
    """Gives noisy, quantized (h, w) metres; 0 at edges, at grazing angles and in patches."""
    height, width = shot.depth_m.shape
    noise = rng.standard_normal((height, width), np.float32)
    steps = np.rint(_DISPARITY_STEPS_AT_1_M / shot.depth_m + _DISPARITY_NOISE_STEPS * noise)
    coarse = rng.standard_normal((height // _PATCH_PX, width // _PATCH_PX), np.float32)
    patches = Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC)
    lost = (np.asarray(patches) > _PATCH_DEVIATIONS) | (shot.facing < _GRAZING_COSINE)
    lost[1:] |= np.abs(np.diff(shot.depth_m, axis=0)) > _EDGE_M
    lost[:, 1:] |= np.abs(np.diff(shot.depth_m, axis=1)) > _EDGE_M
    return np.where(lost, 0, _DISPARITY_STEPS_AT_1_M / steps)


def jittered(world_from_camera: Floats, rng: Generator) -> Floats:
    """Gives the pose as a tracker would report it."""
    right, down, _ = np.eye(3) + np.cross(rng.normal(0, _POSE_JITTER_RAD, 3), np.eye(3))
    forward = np.cross(right, down)
    rotation = unit([right, np.cross(forward, right), forward])
    return compose(world_from_camera, affine(rotation, rng.normal(0, _POSE_JITTER_M, 3)))


def roughened(scan: Mesh, rng: Generator) -> Mesh:
    """Adds a slow warp and a fine ripple, about 7 mm along each axis, and a few holes."""
    shifts_m = [
        0.006 * _waves(scan.vertices, 1.0, rng) + 0.003 * _waves(scan.vertices, 0.12, rng)
        for _ in range(3)
    ]
    intact = _waves(scan.vertices, 0.4, rng)[scan.faces].min(axis=1) < 1.7
    return Mesh(scan.vertices + np.stack(shifts_m, axis=1), scan.faces).select(intact)


def _waves(points_m: Floats, wavelength_m: float, rng: Generator) -> Floats:
    """Draws (n,) values of a smooth random function of position, with unit variance."""
    count = 6
    wave_vectors = unit(rng.normal(size=(count, 3))) * 2 * np.pi / wavelength_m
    phases = np.einsum("ni,wi->wn", points_m, wave_vectors) + rng.uniform(0, 2 * np.pi, (count, 1))
    return np.sin(phases).sum(axis=0) * np.sqrt(2 / count)
