"""Rendered depth needs no depth files, in the formats that usually have them."""

import numpy as np
import pytest
from support import layouts_room as room
from support.layouts import LAYOUTS, open_only
from support.layouts_files import put, sens

from objecttwin.base.errors import InputError
from objecttwin.captures.capture import EMPTY_M

RENDERED = {"depth_origin": "rendered"}


def assert_is_the_rooms_depth(frame):
    depth_m = frame.read_depth().metres()
    expected_m, things = room.sight(0, depth_m.shape)
    assert (np.abs(depth_m - np.where(things < 0, EMPTY_M, expected_m)) < 1e-3).mean() > 0.995


@pytest.mark.parametrize(
    "layout",
    [
        "scannet_python",
        "scannet_cpp",
        "scannet_25k",
        "replica_nice_slam",
        "replica_vmap",
        "polycam",
    ],
)
def test_the_photographs_list_the_frames(tmp_path, layout):
    domain = LAYOUTS[layout](tmp_path)
    measured = open_only(domain).frames
    for pattern in ("depth/*", "confidence/*", "*.depth.pgm", "depth*.png"):
        for path in [*tmp_path.rglob(pattern)]:
            path.unlink()
    for folder in [*tmp_path.rglob("depth")]:
        folder.rmdir()
    with pytest.raises(InputError, match="With no depth, set `depth_origin: rendered`"):
        open_only(domain)
    frames = open_only(domain | RENDERED).frames
    assert [one.id for one in frames] == [one.id for one in measured]
    assert np.array_equal(frames[0].read_color(), measured[0].read_color())
    assert_is_the_rooms_depth(frames[0])


def test_a_sens_files_depth_is_not_decoded(tmp_path):
    domain = LAYOUTS["scannet_sens"](tmp_path)
    records = [(room.stored_pose(0), room.color(0), room.stored_depth(0))]
    occipital = sens(records, room.INTRINSICS, room.INTRINSICS, (2, 2), b"unreadable")
    put(next(tmp_path.rglob("*.sens")), occipital)
    assert_is_the_rooms_depth(open_only(domain | RENDERED).frames[0])
