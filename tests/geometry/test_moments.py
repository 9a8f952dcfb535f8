import numpy as np
import pytest
import trimesh
from scipy.spatial import ConvexHull

from objecttwin.geometry import footprint, moments
from objecttwin.geometry.camera import Camera, project, resize_intrinsics, unproject
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import compose, invert, transform_points, upright_from


def as_mesh(mesh):
    return Mesh(mesh.vertices, mesh.faces)


@pytest.mark.parametrize("split_faces", [0, 17, 18, 39, 1000])
def test_a_cubes_moments_are_those_worked_out_by_hand(split_faces):
    """Each split adds three faces, so the counts fall on both sides of a block's length."""
    box = trimesh.creation.box((2, 2, 2))
    for _ in range(split_faces):
        box = box.subdivide([0])
    cube = as_mesh(box)
    second, third, fourth = moments.moment_tensors(cube, moments.face_areas(cube))
    # On two faces of six x is 1 in size; on the other four it is uniform.
    xx, xxxx, xxyy = (1 + 2 / 3) / 3, (1 + 2 / 5) / 3, (1 / 3 + 1 / 3 + 1 / 9) / 3
    np.testing.assert_allclose(second, np.eye(3) / 3, atol=1e-14)
    np.testing.assert_allclose(third, 0, atol=1e-14)
    assert fourth[0, 0, 0, 0] == pytest.approx(xxxx / (3 * xx) ** 2, abs=1e-14)
    assert fourth[0, 1, 1, 0] == pytest.approx(xxyy / (3 * xx) ** 2, abs=1e-14)


def test_a_triangles_integrals_match_dense_sampling():
    corners = np.array([[0.9, 0.1, 0.3], [-0.4, 0.7, -0.2], [-0.2, -0.8, 0.5]])
    triangle = Mesh(corners, [[0, 1, 2]])
    points = np.random.default_rng(0).dirichlet([1, 1, 1], 2_000_000) @ corners
    scaled = points / np.sqrt((points**2).sum(axis=1).mean())
    x, y, z = scaled.T
    _, third, fourth = moments.moment_tensors(triangle, moments.face_areas(triangle))
    assert third[0, 1, 2] == pytest.approx((x * y * z).mean(), abs=3e-3)
    assert fourth[1, 0, 1, 2] == pytest.approx((x * y * y * z).mean(), abs=3e-3)
    w = (points[:, 0] + 1j * points[:, 1]) / np.hypot(0.9, 0.1)
    harmonics = moments.ground_harmonics(triangle, moments.face_areas(triangle), 6)
    np.testing.assert_allclose(harmonics, [(w**m).mean() for m in range(1, 7)], atol=1e-3)


def test_the_centroid_is_weighted_by_area_and_ignores_unused_vertices():
    vertices = [[0, 0, 0], [3, 0, 0], [0, 3, 0], [0, 0, 1], [1, 0, 1], [0, 1, 1], [99, 99, 99]]
    mesh = Mesh(vertices, [[0, 1, 2], [3, 4, 5]])
    centroid, used = moments.centroid(mesh, moments.face_areas(mesh))
    np.testing.assert_allclose(centroid, [0.9 + 0.1 / 3, 0.9 + 0.1 / 3, 0.1])
    assert used.tolist() == [True] * 6 + [False]


def test_an_outlines_chord_centroid_and_rectangle():
    points = np.array([[0, 0], [4, 0], [0, 3], [1, 1], [2, 0]], float)
    corners = footprint.outline(points)
    chord = footprint.longest_chord(corners)
    assert np.linalg.norm(chord[0] - chord[1]) == 5
    np.testing.assert_allclose(footprint.area_centroid(corners, chord), [4 / 3, 1])
    turn = np.array([[np.cos(0.3), np.sin(0.3)], [-np.sin(0.3), np.cos(0.3)]])
    rectangle = footprint.outline(np.array([[0, 0], [5, 0], [5, 1], [0, 1]]) @ turn)
    assert footprint.smallest_rectangle_angle_rad(rectangle) % (np.pi / 2) == pytest.approx(0.3)


def test_a_flat_outline_is_centred_on_its_middle():
    corners = footprint.outline(np.array([[0, 0], [1, 1], [1.5, 1.5], [4, 4]], float))
    middle = footprint.area_centroid(corners, footprint.longest_chord(corners))
    np.testing.assert_allclose(middle, [2, 2])


@pytest.mark.parametrize(
    ("up", "front"),
    [((0, 1, 0), (0, 0, 1)), ((0, 0, 1), (0, -1, 0)), ((-1, 0, 0), (0, 0, 1))],
)
def test_upright_is_a_rotation_that_takes_up_to_z_and_the_front_to_minus_y(up, front):
    upright = upright_from(up)
    np.testing.assert_allclose(
        transform_points(upright, np.array([up, front], float)), [[0, 0, 1], [0, -1, 0]]
    )
    assert np.linalg.det(upright) == pytest.approx(1)


def test_inverse_and_projection_round_trip():
    pose = trimesh.transformations.random_rotation_matrix(np.array([0.1, 0.5, 0.8]))
    pose[:3, 3] = 1, -2, 3
    stretched = pose @ np.diag([2, 0.5, -1, 1])
    np.testing.assert_allclose(compose(invert(stretched), stretched), np.eye(4), atol=1e-14)
    camera = Camera(np.array([[500, 2, 320], [0, 510, 240], [0, 0, 1.0]]), pose, 480, 640)
    world = unproject(camera, np.array([10.0]), np.array([400.0]), np.array([2.5]))
    u, v = project(camera.intrinsics, transform_points(pose, world))
    np.testing.assert_allclose([u[0], v[0]], [10, 400])


def test_a_centred_camera_stays_centred_when_resized():
    centred = np.array([[100, 0, 31.5], [0, 100, 23.5], [0, 0, 1]])
    expected = [[200, 0, 63.5], [0, 300, 71.5], [0, 0, 1]]
    np.testing.assert_allclose(resize_intrinsics(centred, (48, 64), (144, 128)), expected)


@pytest.mark.parametrize("count", [3, 50, 20_000])
def test_an_outline_has_qhulls_corners_in_its_order(count):
    random = np.random.default_rng(count)
    for points in (random.normal(size=(count, 2)), random.integers(0, 99, (count, 2)) * 0.25):
        ours, theirs = footprint.outline(points), points[ConvexHull(points).vertices]
        start = (theirs == ours[0]).all(axis=1).argmax()
        np.testing.assert_array_equal(ours, np.roll(theirs, -start, axis=0))
