"""Least boxes and their intersections, against analysis."""

import math

import numpy as np
import pytest
from scipy.spatial import ConvexHull, HalfspaceIntersection
from scipy.spatial.transform import Rotation
from support.box_scenes import CUBE

from objecttwin.scene_bench.boxes import Body, Box, iou, oriented_pair

ROOT_2 = math.sqrt(2)


def turned(points, seed):
    return Rotation.random(random_state=seed).apply(points) + seed


def prism(sides, height):
    angles = np.arange(sides) * 2 * np.pi / sides
    return np.array([(np.cos(a), np.sin(a), z) for a in angles for z in (0, height)])


@pytest.mark.parametrize(
    ("points", "volume"),
    [
        (CUBE * (1, 2, 3), 6),
        (CUBE * (50, 0.02, 1), 1),
        # Its least box is the cube whose faces' diagonals are its edges: no face lies flush.
        (CUBE[[0, 3, 5, 6]] * 2, 8),
        (prism(6, 2), 2 * math.sqrt(3) * 2),
        (prism(64, 3), 3 * (2 * math.cos(math.pi / 64)) ** 2),
        (CUBE * (2, 3, 0), 6 * 0.001),
        (CUBE * (2, 0, 0), 2 * 0.001**2),
        (CUBE * 0, 0.001**3),
    ],
)
def test_the_least_volume(points, volume):
    for seed in range(4):
        assert Body(turned(points, seed), 0.001).oriented.volume == pytest.approx(volume, rel=1e-6)


def test_no_box_on_two_hull_edges_is_smaller():
    """O'Rourke (1985): the least box has two adjacent faces flush with edges of the hull."""
    angles = np.linspace(0, np.pi, 500)[:, None, None]
    for seed, stretch in enumerate([(1, 1, 1), (1, 1, 1), (8, 1, 1), (8, 8, 1)]):
        points = np.random.default_rng(seed).normal(size=(10, 3)) * stretch
        faces = ConvexHull(points).simplices
        pairs = {tuple(sorted((one[i], one[i - 1]))) for one in faces for i in range(3)}
        edges = np.array([points[a] - points[b] for a, b in pairs])
        least = np.inf
        for edge in edges:
            _, _, (_, u, v) = np.linalg.svd(edge[None])
            first = np.cos(angles) * u + np.sin(angles) * v
            second = np.cross(first, edges)
            second /= np.linalg.norm(second, axis=-1, keepdims=True)
            sides = [
                np.ptp(n @ points.T, axis=-1) for n in (first, second, np.cross(first, second))
            ]
            least = min(least, (sides[0] * sides[1] * sides[2]).min())
        assert least * 0.99 < Body(points, 0.001).oriented.volume <= least * (1 + 1e-6)


def cube(turn=(0, 0, 0), at=(0, 0, 0), half=0.5):
    axes = Rotation.from_rotvec(turn).as_matrix().T
    return Box(axes, axes @ at, np.full(3, half))


@pytest.mark.parametrize(
    ("other", "shared"),
    [
        (cube(), 1),
        (cube((0, 0, np.pi / 2)), 1),
        (cube((1e-12, 0, 0)), 1),
        (cube(at=(0.5, 0.5, 0.5)), 1 / 8),
        (cube((0, 0, np.pi / 2), (0.25, 0, 0)), 3 / 4),
        (cube((0, 0, np.pi / 4)), 2 * ROOT_2 - 2),  # an octagon
        (cube((0, 0, np.pi / 4), (ROOT_2 / 2, 0, 0)), 1 / 4),  # a corner, up to the middle
        (cube(np.full(3, np.pi / 3 / math.sqrt(3))), 3 / 4),  # a hexagonal bipyramid
        (cube((1, 2, 3), half=0.25), 1 / 8),
        (cube((0, 0, np.pi / 2), (1, 0, 0)), 0),
        (cube((1, 2, 3), (3, 0, 0)), 0),
    ],
)
def test_the_intersection_with_a_unit_cube(other, shared):
    expected = shared / (1 + other.volume - shared)
    assert [iou(cube(), other), iou(other, cube())] == pytest.approx([expected] * 2, abs=1e-8)


def test_intersections_agree_with_qhulls_half_spaces():
    rng = np.random.default_rng(0)
    for seed in range(30):
        halves = rng.uniform(0.01, 2, (2, 3))
        axes = Rotation.random(2, random_state=seed).as_matrix()
        a, b = map(Box, axes, halves * rng.uniform(-0.9, 0.9, (2, 3)), halves)
        planes = [
            np.column_stack([sign * one.axes, -sign * one.middle - one.half])
            for one in (a, b)
            for sign in (1, -1)
        ]
        corners = HalfspaceIntersection(np.vstack(planes), np.zeros(3)).intersections
        shared = ConvexHull(corners).volume
        assert iou(a, b) == pytest.approx(shared / (a.volume + b.volume - shared), abs=1e-8)


def test_a_choice_among_equal_boxes_costs_nothing():
    points = turned(prism(32, 1), 1)
    others = [Body(np.roll(points, shift, axis=0), 0.001) for shift in (6, 10, 22)]
    body = Body(points, 0.001)
    assert min(iou(body.oriented, other.oriented) for other in others) < 0.9
    assert [oriented_pair(body, other)[0] for other in others] == pytest.approx([1] * 3)
