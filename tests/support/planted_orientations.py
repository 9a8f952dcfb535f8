"""Photographs of one textured, asymmetric object at known orientations, as a control's cases."""

import io
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation
from support.tiny_study import Y_UP_FROM_Z_UP, chair

from objecttwin.controls.interface import Case
from objecttwin.formats.settings import Protocol
from objecttwin.geometry.camera import Camera, DepthImage
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import affine, invert
from objecttwin.meshes.appearance import Appearance, Material
from objecttwin.protocol.anchor import freeze_anchor
from objecttwin.protocol.crops import Sighting, cut_out
from objecttwin.protocol.instance import FrozenView, SourceImages
from objecttwin.protocol.placement import place, rounded
from objecttwin.render.cpu import CpuRenderer
from objecttwin.render.shading import ShadedRenderer

UP = np.array([0.0, 0, 1])
SHAPE = (480, 640)
INTRINSICS = np.array([[400.0, 0, 319.5], [0, 400.0, 239.5], [0, 0, 1]])


class Planted(NamedTuple):
    case: Case
    grid_deg: tuple  # roll, elevation and azimuth
    on_grid: np.ndarray  # the world_from_asset rotation of that grid point
    world_from_asset: np.ndarray  # the truth


def textured_chair():
    """y up, centred, 1.2 across. Each side of each block shows its own part of a mottled image."""
    solid = chair()
    solid.apply_translation(-solid.centroid).apply_transform(Y_UP_FROM_Z_UP)
    rng, file = np.random.default_rng(0), io.BytesIO()
    blots = Image.fromarray(rng.integers(30, 256, (12, 12, 3), np.uint8))
    blots.resize((256, 256), Image.Resampling.BICUBIC).save(file, "PNG")
    uvs = [
        np.delete(corners, np.abs(normal).argmax(), axis=1) / 3 + normal @ (0.17, 0.31, 0.43)
        for corners, normal in zip(solid.triangles, solid.face_normals, strict=True)
    ]
    materials = np.zeros(len(solid.faces), np.int32), (Material(texture=file.getvalue()),)
    return Appearance(Mesh(solid.vertices, solid.faces), None, np.float32(uvs), *materials)


def _view_from_asset(roll_deg, elevation_deg, azimuth_deg):
    """In glTF's axes: orbit about y, rise about x, then roll about the line of sight."""
    turn = Rotation.from_euler("yxz", [-azimuth_deg, elevation_deg, roll_deg], degrees=True)
    return np.diag([1, -1, -1]) @ turn.as_matrix()


def plant(surface, seed, off_grid=1.0, off_axis_deg=(0, 22), distances_m=(2.2, 4.5)):
    """The camera is level or on its side, and the object is away from the picture's centre.

    With `off_grid` 1 it is up to half a step from its grid point, and up to 10 degrees in roll.
    """
    rng = np.random.default_rng(seed)
    grid_deg = 90 * rng.integers(4), 30 * rng.integers(-3, 4), 45 * rng.integers(8)
    true_deg = grid_deg + off_grid * rng.uniform(-1, 1, 3) * (10, 15, 22.5)
    turns = seed % 4
    heading = Rotation.from_euler("xz", [-110, rng.uniform(0, 360)], degrees=True)
    world_from_camera = heading * Rotation.from_euler("z", -90 * turns, degrees=True)
    side, swing = rng.uniform(0, 2 * np.pi), rng.uniform(*off_axis_deg)
    world_from_view = heading * Rotation.from_rotvec(
        swing * np.array([np.cos(side), np.sin(side), 0]), degrees=True
    )
    eye_m = rng.uniform(-3, 3, 3)
    camera = Camera(INTRINSICS, invert(affine(world_from_camera.as_matrix(), eye_m)), *SHAPE)
    scale = rng.uniform(0.5, 1.5)
    centre_m = eye_m + world_from_view.apply([0, 0, scale * rng.uniform(*distances_m)])
    truth = affine(scale * world_from_view.as_matrix() @ _view_from_asset(*true_deg), centre_m)

    rgba, depth_m = ShadedRenderer(surface).render(camera, truth)
    seen = Sighting(_photographed(rgba, depth_m, rng), camera, rgba[..., 3] > 0, 0.0)
    scan = surface.mesh.transformed(truth)
    crop = cut_out(CpuRenderer(scan), seen, UP, centre_m, Protocol())
    anchor = freeze_anchor(scan, UP, camera)
    placed = place(anchor, surface.mesh, (0, 1, 0), Protocol()).world_from_asset
    depth = DepthImage(np.nan_to_num(depth_m, posinf=0), 1.0)
    case = Case(
        f"planted_{seed}",
        surface.mesh,
        {endpoint: rounded(matrix) for endpoint, matrix in placed.items()},
        scan,
        anchor,
        [FrozenView(0, "source", camera, depth, seen.unhidden)],
        0.05,
        SourceImages(seen.photograph, camera, crop.cutout, crop.provenance),
        surface,
    )
    on_grid = world_from_view.as_matrix() @ _view_from_asset(*grid_deg)
    return Planted(case, tuple(map(int, grid_deg)), on_grid, truth)


def _photographed(rgba, depth_m, rng):
    """Unlike a candidate's picture: a side light, a colour cast, blur and noise."""
    depth_m = np.nan_to_num(depth_m, posinf=100)
    slopes = np.stack([*np.gradient(depth_m), -depth_m / INTRINSICS[0, 0]], axis=-1)
    normals = slopes / np.linalg.norm(slopes, axis=-1, keepdims=True)
    lamp = np.array([*rng.uniform(-0.7, 0.7, 2), -0.7])
    light = 0.65 + 0.4 * (normals @ lamp).clip(0, 1)
    lit = rgba[..., :3] * light[..., None] * rng.uniform(0.85, 1.15, 3)
    noisy = gaussian_filter(lit, (0.7, 0.7, 0)) + rng.normal(0, 4, lit.shape)
    return noisy.clip(0, 255).astype(np.uint8)


def angle_deg(rotation, world_from_asset):
    """Between a rotation, or a similarity's, and a similarity's."""
    a, b = (m[:3, :3] / np.linalg.norm(m[:3, 0]) for m in (rotation, world_from_asset))
    return np.degrees(Rotation.from_matrix(a.T @ b).magnitude())
