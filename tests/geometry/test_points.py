"""The compiled passes over points, against numpy."""

import numpy as np

from objecttwin.geometry.footprint import longest_chord, outline
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.pieces import plan_area_reaching
from objecttwin.geometry.points import bounds, moved
from objecttwin.geometry.transforms import affine

RNG = np.random.default_rng(0)
POINTS = RNG.normal(size=(1001, 3)) * 10.0 ** RNG.integers(-3, 3, (1001, 3))


def test_a_moved_mesh_has_the_bits_of_a_transformed_one():
    mesh, a_from_b = Mesh(POINTS, [[0, 1, 2]]), affine(RNG.normal(size=(3, 3)), (0.1, -7, 1e3))
    assert moved(mesh, a_from_b).vertices.tobytes() == mesh.transformed(a_from_b).vertices.tobytes()


def test_bounds_are_each_axis_s_least_and_greatest():
    assert np.array_equal(bounds(POINTS), [POINTS.min(axis=0), POINTS.max(axis=0)])


def test_the_longest_chord_of_an_outline_is_the_longest_of_all_pairs():
    flat = POINTS[:300, :2]
    start, end = longest_chord(outline(flat))
    assert ((end - start) ** 2).sum() == ((flat[:, None] - flat) ** 2).sum(axis=2).max()


def test_a_face_with_one_corner_at_the_cut_counts_whole():
    mesh = Mesh([[0, 0, 1], [2, 0, 5], [0, 3, 5], [2, 3, 5]], [[0, 2, 1], [1, 2, 3]])
    assert [plan_area_reaching(mesh, cut) for cut in (0.9, 1, 5)] == [0, 3, 6]
