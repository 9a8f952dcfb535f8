"""The public function, as a user calls it."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from objecttwin import InputError, render_depth

WALL = {
    "vertices": [[-90, -90, 2], [90, -90, 2], [0, 90, 2]],
    "faces": [[0, 1, 2]],
    "intrinsics": [[4, 0, 2], [0, 4, 1], [0, 0, 1]],
    "camera_from_world": np.eye(4).tolist(),
    "shape": (3, 5),
}


def wall(**changes):
    return render_depth(**WALL | changes)


def test_lists_and_a_single_pose():
    np.testing.assert_array_equal(wall(), np.full((1, 3, 5), 2, np.float32), strict=True)


def test_each_pose_may_have_its_own_intrinsics():
    poses = np.stack([np.eye(4)] * 2)
    poses[1, 2, 3] = 1
    depth_m = wall(
        vertices=[[-0.1, -0.1, 2], [0.1, -0.1, 2], [0, 0.1, 2]],
        intrinsics=[WALL["intrinsics"], [[4, 0, 4], [0, 4, 0], [0, 0, 1]]],
        camera_from_world=poses,
    )
    assert np.argwhere(np.isfinite(depth_m)).tolist() == [[0, 1, 2], [1, 0, 4]]
    assert depth_m[np.isfinite(depth_m)].tolist() == [2, 3]


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("real", "integer"), [("f8", "i4"), ("f4", "u1"), (">f8", ">i8")])
def test_any_layout_of_array_works_even_write_protected(order, real, integer):
    vertices = np.array(WALL["vertices"], real, order=order)
    faces = np.array(WALL["faces"] * 2, integer, order=order)
    vertices.flags.writeable = faces.flags.writeable = False
    assert (wall(vertices=vertices, faces=faces) == 2).all()


def test_nothing_to_draw():
    assert np.isposinf(wall(vertices=[], faces=[])).sum() == 15
    assert wall(camera_from_world=np.empty((0, 4, 4))).shape == (0, 3, 5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"vertices": [[0, 0], [1, 0], [0, 1]]}, r"vertices must have shape \(n, 3\)"),
        ({"vertices": [[0, 0, 1], [1, 0], [0, 1, 1]]}, "vertices must be an array of numbers"),
        ({"vertices": [[0, 0, np.nan]] * 3}, "vertices must be finite"),
        ({"faces": [[0, 1, 2, 0]]}, r"faces must have shape \(n, 3\)"),
        ({"faces": [[0, 1, 1.5]]}, "faces must be integers"),
        ({"faces": [[1, 2, 3]]}, "vertex 3, but there are 3"),
        ({"faces": [[0, 1, -1]]}, "vertex -1"),
        ({"faces": [[0, 1, 2**32 + 2]]}, "vertex 4294967298"),
        ({"intrinsics": [4, 4, 2, 1]}, "intrinsics must have shape"),
        ({"intrinsics": np.transpose(WALL["intrinsics"])}, "transposed"),
        ({"intrinsics": np.diag([0, 4, 1])}, "fx, fy != 0"),
        ({"intrinsics": [WALL["intrinsics"]] * 2}, "2 intrinsics for 1 poses"),
        ({"camera_from_world": np.eye(4)[:3]}, "camera_from_world must have shape"),
        ({"camera_from_world": np.full((4, 4), -np.inf)}, "camera_from_world must be finite"),
        ({"shape": (3, 0)}, "two positive integers"),
        ({"shape": (3.5, 5)}, "two positive integers"),
        ({"shape": (10**6, 10**6)}, "over the limit"),
        ({"threads": 0}, "threads must be at least 1"),
    ],
)
def test_a_bad_argument_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        wall(**changes)


@given(arrays(float, (9, 3), elements=st.floats(allow_nan=False, allow_infinity=False)))
def test_no_finite_vertices_spoil_the_rest_of_a_render(wild):
    depth_m = wall(vertices=[*WALL["vertices"], *wild], faces=np.arange(12).reshape(4, 3))
    assert ((depth_m >= np.float32(0.01)) & (depth_m <= 2)).all()


def test_an_unknown_back_end_lists_the_known():
    with pytest.raises(InputError, match=r"'opengl'.*cpu"):
        wall(backend="opengl")


def test_importing_does_not_load_the_compiler():
    code = "import sys, objecttwin.render; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
