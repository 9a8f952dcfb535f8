"""Carrying a render's pixels into space."""

import numpy as np
from support.rendering import lumpy_ball, random_camera

from objecttwin.geometry.transforms import affine
from objecttwin.protocol.surface.clouds import cloud_of
from objecttwin.render.cpu import CpuRenderer
from objecttwin.render.interface import FacesSeen


def test_a_windows_margin_changes_no_bit_of_its_cloud():
    """A fit magnifies the last bit, so a renderer with other windows would end at another pose."""
    mesh, camera = lumpy_ball(2), random_camera(np.random.default_rng(0), 9, 120, 160)
    seen = CpuRenderer(mesh).faces_seen(camera, np.eye(4))
    assert seen.rows.start and seen.columns.start
    whole = FacesSeen(
        slice(0, 120),
        slice(0, 160),
        np.full((120, 160), np.inf, np.float32),
        np.full((120, 160), -1, np.int32),
    )
    whole.depth_m[seen.rows, seen.columns] = seen.depth_m
    whole.faces[seen.rows, seen.columns] = seen.faces
    placed = affine(np.eye(3) * 47.3, (0.1, 0.2, 0.3)), np.eye(4)
    clouds = [cloud_of(mesh, camera, one, one.faces >= 0, *placed) for one in (seen, whole)]
    assert len(clouds[0]) > 100
    np.testing.assert_array_equal(*clouds)
