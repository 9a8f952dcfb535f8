import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.pieces import label_pieces, measure_above


@pytest.mark.parametrize("n_faces", [1, 40, 300, 900, 5000])
def test_pieces_are_scipys_components_of_the_welded_mesh(n_faces):
    random = np.random.default_rng(n_faces)
    # Many positions recur, some with a zero of the other sign.
    vertices = random.integers(0, 15, (4000, 3)) * random.choice([1.0, -1.0], (4000, 3)) % 15
    vertices[(vertices == 0) & (random.random(vertices.shape) < 0.5)] = -0.0
    faces = random.integers(0, len(vertices), (n_faces, 3))
    welded = np.unique(vertices + 0.0, axis=0, return_inverse=True)[1].ravel()[faces]
    edges = np.ones(2 * n_faces), (welded[:, :2].ravel(), welded[:, 1:].ravel())
    theirs = connected_components(coo_array(edges, (4000, 4000)), directed=False)[1][welded[:, 0]]
    ours = label_pieces(Mesh(vertices, faces))
    assert len({*zip(ours, theirs, strict=True)}) == len({*theirs}) == len({*ours}) == max(ours) + 1


def test_what_lies_above_a_cut_is_that_worked_out_by_hand():
    # Two ramps, each a 3-4-5 slope of area 5 and 4 in plan: one peaks at a corner, one at an edge.
    peak, ridge = [[0, 0, 0], [2, 0, 0], [0, 4, 3]], [[10, 0, 3], [12, 0, 3], [10, 4, 0]]
    below = [[20, 0, 1], [21, 0, 1], [20, 1, 1]]
    mesh = Mesh([*peak, *ridge, *below], np.arange(9).reshape(3, 3))
    boxes, areas, plan_areas = measure_above(mesh, label_pieces(mesh), 1.5)
    np.testing.assert_allclose(areas, [5 / 4, 15 / 4, 0])
    np.testing.assert_allclose(plan_areas, [1, 3, 0])
    np.testing.assert_allclose(boxes[:2], [[[0, 2, 1.5], [1, 4, 3]], [[10, 0, 1.5], [12, 2, 3]]])
