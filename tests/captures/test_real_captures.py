"""The real captures, against the figures that were published with them."""

import json

import numpy as np
import pytest
from support.layouts import as_domain

from objecttwin import captures, render_depth

YCBINEOAT = {
    "format": "frames",
    "color": "rgb/*.png",
    "depth": "depth/*.png",
    "depth_units_per_m": 1000,
    "intrinsics": "cam_K.txt",
    "poses": "annotated_poses/*.txt",
    "pose_direction": "camera_from_world",
    "pair_by": "order",
    "objects": "objects/*.obj",
    "up": "z",
}


def opened(mapping, root):
    domain = as_domain(mapping, root=root)
    return [captures.open_capture(domain, scene) for scene in captures.list_scenes(domain)]


@pytest.mark.parametrize(
    ("name", "mapping", "frames", "instances"),
    [
        ("ycbv", {"format": "bop", "up": "z"}, 9, 15),
        ("ycbineoat", YCBINEOAT, 16, 1),
        ("lmo", {"format": "bop"}, 1, 8),
    ],
)
def test_scans_lie_on_the_recorded_depth(real_data, name, mapping, frames, instances):
    scenes = [
        (capture.frames, capture.read_scan()) for capture in opened(mapping, real_data / name)
    ]
    assert sum(len(posed) for posed, _ in scenes) == frames
    assert sum(len(scan.instances) for _, scan in scenes) == instances
    for posed, scan in scenes:
        for frame in posed:
            depth_m, errors_m = frame.read_depth().metres(), []
            for one in scan.instances:
                pose = (one.camera_from_world or {}).get(frame.id, frame.camera_from_world)
                mesh = one.mesh.vertices, one.mesh.faces
                render = render_depth(*mesh, frame.intrinsics, pose[None], depth_m.shape)[0]
                errors_m += [np.abs(render - depth_m)[np.isfinite(render) & (depth_m > 0)]]
            assert np.median(np.concatenate(errors_m)) < 0.008


def test_ycbvs_fitted_up_is_near_z(real_data):
    for capture in opened({"format": "bop"}, real_data / "ycbv"):
        assert np.degrees(np.arccos(capture.read_scan().up[2])) < 2


def test_lmos_objects_stand_on_the_fitted_plane(real_data):
    """Its models are z-up and mostly stand, which the fit does not know."""
    (capture,) = opened({"format": "bop"}, real_data / "lmo")
    annotations = json.loads((real_data / "lmo/test/000002/scene_gt.json").read_text())["3"]
    up = capture.read_scan().up
    tilts = [np.dot(entry["cam_R_m2c"][2::3], up) for entry in annotations]
    assert np.median(tilts) > np.cos(np.radians(5))
