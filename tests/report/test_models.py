import json
from base64 import b64decode

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree

from objecttwin import open_frozen
from objecttwin.geometry.mesh import Mesh
from objecttwin.meshes.appearance import Appearance
from objecttwin.meshes.deformation import Deformation
from objecttwin.report.models import FACES, model, viewer_script


def test_a_model_is_light_and_lies_where_its_asset_was_scored(reported):
    ball = trimesh.creation.icosphere(5)
    colours = np.ones((len(ball.vertices), 4), np.float32)
    colours[ball.vertices[:, 2] < 0, :2] = 0  # blue below, white above
    surface = Appearance(Mesh(ball.vertices, ball.faces.astype(np.int32)), colours)
    far = np.array([[2, 0.5, 0, 4e6], [0, -1, 0, 5e5], [0, 0, 3, 1], [0, 0, 0, 1]])
    # Control points at these places leave the box as it is, so this warp only lifts it.
    lift = Deformation(np.eye(4), np.array([-0.5, 0.5, 1.5]) + np.c_[[0, 0, 0.25]]).as_text()
    instance = open_frozen(reported.results, "room", "a")["crate_1"].instance
    text = model(instance, surface, {"anchor": (far, None), "bent": (far, lift)})
    found = json.loads(text.removeprefix("take(").removesuffix(");\n"))

    assert len(b64decode(found["faces"])) / 6 == pytest.approx(FACES, rel=0.05)
    for endpoint, rise in (("anchor", 0), ("bent", 0.25)):
        placed = found["placed"][endpoint]
        grid = np.frombuffer(b64decode(found["shapes"][placed["shape"]]), "<u2").reshape(-1, 3)
        asset_from_grid = np.linalg.inv(far) @ np.reshape(placed["matrix"], (4, 4))
        points = trimesh.transform_points(grid, asset_from_grid) - [0, 0, rise]
        assert np.linalg.norm(points, axis=1) == pytest.approx(1, abs=0.01)
        assert KDTree(points).query(ball.vertices)[0].max() < 0.15
    reds = np.frombuffer(b64decode(found["colours"]), "u1")[::3]
    assert {*reds[points[:, 2] > 0.05]} == {255} and {*reds[points[:, 2] < -0.05]} == {0}


def test_trimesh_still_ships_three_js_and_its_licence_goes_along():
    head = viewer_script()[:2000]
    assert "Three.js Authors" in head and "Permission is hereby granted" in head
