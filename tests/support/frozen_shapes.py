"""Freezing single shapes in memory."""

import numpy as np
from support.tiny_study import INTRINSICS, SHAPE, ring

from objecttwin import render_depth
from objecttwin.captures.capture import Frame, Instance
from objecttwin.formats.settings import Protocol
from objecttwin.geometry.camera import DepthImage
from objecttwin.geometry.mesh import Mesh
from objecttwin.protocol.freeze import Freezer
from objecttwin.protocol.scoring import Scorer


def frames_of(scene, poses, photographs=None, intrinsics=INTRINSICS, shape=SHAPE):
    """`scene` is what the sensor saw: one mesh, or a (n, h, w) depth stack."""
    if not isinstance(scene, np.ndarray):
        scene = render_depth(scene.vertices, scene.faces, intrinsics, np.array(poses), shape)
    depths = np.nan_to_num(scene, posinf=0).astype(np.float32)
    photographs = photographs or [np.full((*shape, 3), 90, np.uint8)] * len(poses)
    return [
        Frame(at, pose, intrinsics, None, (), lambda d=depth: DepthImage(d, 1.0), lambda p=photo: p)
        for at, (pose, depth, photo) in enumerate(zip(poses, depths, photographs, strict=True))
    ]


def freeze(scan, frames, up=(0, 0, 1), **settings):
    instance = Instance("it", "it", Mesh(scan.vertices, scan.faces))
    freezer = Freezer.of(frames, np.array(up, float), 0.05, Protocol(**settings))
    return next(freezer.freeze([instance]))


def scorer_of(scan, scene=None, poses=None, occlusion="recorded"):
    frames = frames_of(scan if scene is None else scene, poses or ring(radius=1.8))
    return Scorer(freeze(scan, frames).instance, occlusion)
