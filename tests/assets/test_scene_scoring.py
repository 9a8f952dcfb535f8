"""Squares that face one camera, 2 m away and 1 m before a wall, so that shares can be counted."""

from dataclasses import replace

import numpy as np
import pytest
from support.frozen_shapes import frames_of, freeze
from support.tiny_study import looking_at

from objecttwin.assets.scenes.scoring import score_scene
from objecttwin.geometry.mesh import Mesh, join

LENS = {"intrinsics": np.array([[100.0, 0, 79.5], [0, 100, 59.5], [0, 0, 1]]), "shape": (120, 160)}


def square(x_m, depth_m=2.0, half_m=0.2):
    sides = (-1, -1), (1, -1), (1, 1), (-1, 1)
    corners = [(x_m + half_m * x, depth_m, half_m * z) for x, z in sides]
    return Mesh(np.array(corners), np.array([[0, 1, 2], [0, 2, 3]]))


LEFT, RIGHT, WALL = square(-0.8), square(0.8), square(0, 3, 5)


@pytest.fixture(scope="module")
def instances():
    frames = frames_of(join([LEFT, RIGHT, WALL]), [looking_at((0, 0, 0), (0, 1, 0))], **LENS)
    scans = {"left": LEFT, "right": RIGHT}
    return [replace(freeze(scan, frames).instance, id=name) for name, scan in scans.items()]


@pytest.mark.parametrize(
    ("parts", "wanted", "expected"),
    [
        ([LEFT, RIGHT], "left right", (0, 1, 1, 1)),
        ([LEFT, RIGHT, square(0)], "left right", (1 / 3, 2 / 3, 1, 0.8)),  # one is invented
        ([LEFT], "left right", (0, 1, 0.5, 2 / 3)),
        ([LEFT], "left", (0, 1, 1, 1)),
        ([LEFT, RIGHT, square(0, 3), square(0, 4)], "left right", (0, 1, 1, 1)),  # not in the way
        ([LEFT, square(1, 2.5, 0.25)], "left right", (0.25, 0.5, 0.5, 0.5)),  # right, too far
        ([square(0, -2)], "left right", (None, 0, 0, 0)),
    ],
)
def test_a_scene_pays_for_what_it_invents_misses_or_misplaces(instances, parts, wanted, expected):
    score = score_scene(instances, join(parts), wanted.split())
    assert tuple(score) == pytest.approx(expected, abs=1e-6)
