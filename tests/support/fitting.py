"""Meshes that are the same to a camera, and scans cut from real depth, for trying `fitted`."""

import json
from dataclasses import replace

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation
from support.frozen_shapes import frames_of

from objecttwin import load_mesh
from objecttwin.captures.capture import Instance
from objecttwin.formats.settings import Protocol
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import affine
from objecttwin.protocol.freeze import Freezer
from objecttwin.protocol.scoring import Scorer


def at_random(mesh, random):
    """In other axes, with another origin and unit."""
    linear = Rotation.random(random_state=random).as_matrix() * 10 ** random.uniform(-2, 3)
    return mesh.transformed(affine(linear, random.normal(size=3) * np.abs(linear).max()))


def without_undersides(mesh, up):
    normals = mesh.area_normals()
    return mesh.select(normals @ up > -0.9 * np.linalg.norm(normals, axis=1))


def with_faces_doubled(mesh):
    """Those of one half, which moves the centroid."""
    along = mesh.vertices[mesh.faces].mean(axis=1) @ [1, 0.7, 0.4]
    return replace(mesh, faces=np.vstack([mesh.faces, mesh.faces[along > np.median(along)]]))


def stretched(mesh, axis, factor=1.1):
    return mesh.transformed(affine(np.diag(np.where(np.arange(3) == axis, factor, 1))))


def fitted(scorer, mesh):
    return scorer.score_fitted(mesh, scorer.score(mesh))


def _surface_of(depth_m, mask, intrinsics):
    """Joins every second pixel to its neighbours, but not across a jump in depth."""
    rows, columns = np.indices(depth_m.shape)[:, ::2, ::2]
    z = np.where(mask & (depth_m > 0), depth_m, np.nan)[::2, ::2]
    points = (
        np.stack([columns * z, rows * z, z], axis=2).reshape(-1, 3) @ np.linalg.inv(intrinsics).T
    )
    at = np.arange(z.size).reshape(z.shape)
    a, b, c, d = (one.ravel() for one in (at[:-1, :-1], at[1:, :-1], at[1:, 1:], at[:-1, 1:]))
    faces = np.vstack([np.stack([a, b, c], axis=1), np.stack([a, c, d], axis=1)])
    return Mesh(points, faces).select(np.ptp(z.ravel()[faces], axis=1) < 0.015)


def cut_from_depth(root, scene, image=0):
    """Yields each object of a BOP scene's image as (scorer, its model, the model's true pose).

    The scan is the object's mask of the recorded depth, and the world is the camera's frame.
    """
    folder = root / "test" / scene
    cameras, poses = (
        json.loads((folder / f"scene_{one}.json").read_text()) for one in ("camera", "gt")
    )
    key = sorted(poses, key=int)[image]
    intrinsics = np.reshape(cameras[key]["cam_K"], (3, 3))
    up = np.reshape(cameras[key]["cam_R_w2c"], (3, 3))[:, 2]
    depth_m = (
        np.array(Image.open(folder / f"depth/{int(key):06}.png"))
        * cameras[key]["depth_scale"]
        / 1000
    )
    frames = frames_of(depth_m[None], [np.eye(4)], intrinsics=intrinsics, shape=depth_m.shape)
    freezer = Freezer.of(frames, up / np.linalg.norm(up), 0.015, Protocol())
    for at, entry in enumerate(poses[key]):
        mask = np.array(Image.open(folder / f"mask_visib/{int(key):06}_{at:06}.png")) > 0
        name = f"obj_{entry['obj_id']:06}"
        (frozen,) = freezer.freeze([Instance(name, name, _surface_of(depth_m, mask, intrinsics))])
        truth = affine(np.reshape(entry["cam_R_m2c"], (3, 3)), entry["cam_t_m2c"])
        truth[:3] /= 1000
        yield Scorer(frozen.instance, "recorded"), load_mesh(root / "models" / f"{name}.ply"), truth
