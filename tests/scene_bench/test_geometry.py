"""The four box metrics: alignment, objects, the count penalty and time."""

import math

import numpy as np
import pytest
from support.box_scenes import GEOMETRY, THREE, animate, box, save, scores, similarity
from support.mesh_files import Gltf

from objecttwin.geometry.transforms import affine
from objecttwin.scene_bench.example import Thing, furnish, write_scene
from objecttwin.scene_bench.nearest import Triangles
from objecttwin.scene_bench.scene import group_nodes, read_gltf
from objecttwin.scene_bench.settings import Settings

PERFECT = pytest.approx(dict.fromkeys(GEOMETRY, 1), abs=1e-6)
LAYOUTS = {
    "three": THREE,
    "one cube": [box((0, 0, 0))],
    "square": [box((x, 0, z)) for x in (-2, 2) for z in (-2, 2)],
    "row": [box((x, 0, 0)) for x in (-2, 0, 2, 4)],
    "square and a speck": [
        *(box((x, 0, z)) for x in (-2, 2) for z in (-2, 2)),
        box((1, 0, 0.3), (0.03, 0.03, 0.03)),
    ],
    "on a plane": [box((0, -1, 0), (20, 0, 20)), *THREE],
    "symmetric only at first": [box((-2, 0, 0), to=(-2, 3, 1)), box((2, 0, 0))],
}


@pytest.fixture
def score(tmp_path):
    def score(true, predicted, wrapper=None, **settings):
        files = save(tmp_path / "true", true), save(tmp_path / "predicted", predicted, wrapper)
        return scores(*files, **settings)

    return score


@pytest.mark.parametrize("name", LAYOUTS)
def test_the_truth_is_perfect_under_any_similarity_and_order(score, name):
    boxes = LAYOUTS[name]
    assert score(boxes, boxes) == PERFECT
    for seed in range(3):
        assert score(boxes, boxes[seed:] + boxes[:seed], similarity(seed)) == PERFECT


def moved(things, matrix, cell_m):
    return [Thing("", shape.subdivided(cell_m).transformed(matrix), by) for _, shape, by in things]


def test_furniture_meshed_anew_is_perfect_to_single_precision(tmp_path):
    things = furnish(np.random.default_rng(0))
    copy = write_scene(tmp_path / "copy", moved(things[::-1], similarity(1), 0.3))
    assert min(scores(write_scene(tmp_path, things), copy).values()) > 1 - 2e-5


@pytest.mark.parametrize(("count", "error"), [(5, 0.05), (5, 0.2), (3, 0.1), (2, 0.05)])
def test_an_inexact_prediction_scores_alike_in_any_axes(tmp_path, count, error):
    rng = np.random.default_rng(1)
    truth = write_scene(tmp_path, things := furnish(rng)[:count])
    rough = [
        one._replace(shape=one.shape.transformed(affine(np.diag(rng.normal(1, error, 3)))))
        for one in things[1:]
    ]
    found = [
        scores(truth, write_scene(tmp_path / "p", moved(rough, matrix, 9)))
        for matrix in (np.eye(4), similarity(0), similarity(1))
    ]
    assert 0.2 < found[0]["object_iou_obb"] < 1 - 1 / count
    assert found[1:] == [pytest.approx(found[0], abs=1e-4)] * 2


@pytest.mark.parametrize("kept", [1, 2])
def test_one_or_two_right_objects_are_found_in_any_axes(score, kept):
    for seed in range(3):
        found = score(THREE[: kept + 1], THREE[:kept], similarity(seed))
        assert found["object_iou_obb"] == pytest.approx(kept / (kept + 1), abs=1e-6)


def test_rigid_turns_but_does_not_scale(score):
    assert score(THREE, THREE, similarity(0, scale=1), alignment="rigid") == PERFECT
    larger = score(THREE[:1], THREE[:1], similarity(0, scale=2), alignment="rigid")
    assert larger["scene_iou_obb"] <= 1 / 8 + 1e-6


def test_scores_known_by_analysis(score):
    true = [box((0, 0, 0)), box((4, 0, 0))]
    found = score(true, [box((4.5, 0, 0)), box((0, 0, 0), yaw_deg=45)], alignment="none")
    assert found["object_iou_aabb"] == pytest.approx((1 / 3 + 1 / 2) / 2, abs=1e-6)
    assert found["object_iou_obb"] == pytest.approx((1 / 3 + 1 / math.sqrt(2)) / 2, abs=1e-6)
    whole = (5 + math.sqrt(0.5)) * math.sqrt(2)
    assert found["scene_iou_aabb"] == pytest.approx(5 / whole, abs=1e-6)
    shifted = score(true, true, affine(translation=(1, 0, 0)), alignment="none")
    assert shifted["scene_iou_obb"] == pytest.approx(4 / 6, abs=1e-6)


def test_matching_is_not_greedy(score):
    def bar(start, end):
        return box(((start + end) / 2, 0, 0), (end - start, 1, 1))

    found = score([bar(0, 10), bar(4, 14)], [bar(1, 11), bar(-3, 7)], alignment="none")
    assert found["object_iou_aabb"] == pytest.approx(7 / 13, abs=1e-6)  # not (9/11 + 3/17) / 2


@pytest.mark.parametrize("alignment", ["none", "similarity"])
def test_an_extra_or_missing_object_costs_exactly_the_penalty(score, alignment):
    four, wrapper = [*THREE, box((-1, 0, 3))], None if alignment == "none" else similarity(4)
    for true, predicted in ((four, THREE), (THREE, four)):
        found = score(true, predicted, wrapper, alignment=alignment)
        assert [found[name] for name in GEOMETRY[2:]] == pytest.approx([3 / 4] * 2, abs=1e-6)


def test_a_frozen_prediction_loses(score):
    moving, frozen = ([box((0, 5, 0), to=to), *THREE] for to in ((1, 5, 0), None))
    expected = (3 + (1 + 1 / 3 + 0) / 3) / 4
    for alignment in ("none", "similarity"):
        for pair in ((moving, frozen), (frozen, moving)):
            found = score(*pair, alignment=alignment, frames=3)
            assert found["object_iou_obb"] == pytest.approx(expected, abs=1e-6)


def test_one_matching_serves_the_whole_clip(score):
    a, b = (0, 0, 0), (4, 0, 0)
    found = score([box(a, to=b), box(b, to=a)], [box(a), box(b)], alignment="none", frames=2)
    assert found["object_iou_aabb"] == pytest.approx(0.5)


def test_what_counts_as_an_object():
    def objects(with_mesh, parents, **settings):
        return sorted(group_nodes(with_mesh, parents, Settings(**settings)).values())

    wrapped = {1: 0, 2: 1, 3: 1, 4: 3, 5: 3, 6: 0}  # 6 is a camera or a light
    assert objects([2, 4, 5], wrapped) == [[2], [4, 5]]
    assert objects([2, 4, 5], wrapped, objects="meshes") == [[2], [4], [5]]
    assert objects([1, 2, 4], wrapped) == [[1, 2, 4]]


@pytest.mark.parametrize(
    ("path", "values", "interpolation", "expected"),
    [
        ("translation", [(1, 0, 0), (5, 0, 0)], "STEP", (2, 0, 0)),
        ("scale", [(1, 1, 1), (5, 1, 1)], "LINEAR", (2, 0, 0)),
        # A third of a turn, given by the long way's quaternion; a quarter of it is 30 degrees.
        ("rotation", [(0, 0, 0, 1), (0, 0, -(0.75**0.5), -0.5)], "LINEAR", (0.75**0.5, 0.5, 0)),
        # y = (t - 1) ** 3 from t = 1 to 3, with its true slopes.
        ("translation", [(0, y, 0) for y in (9, 0, 0, 12, 8, 9)], "CUBICSPLINE", (1, 0.125, 0)),
    ],
)
def test_gltf_interpolation(tmp_path, path, values, interpolation, expected):
    gltf = Gltf()
    gltf.add("nodes", mesh=gltf.mesh(np.eye(3, dtype=np.float32), None))
    animate(gltf, 0, path, [1, 3], values, interpolation=interpolation)
    scene = read_gltf(gltf.save(tmp_path), Settings(), [1.5, 0, 1, 3, 9])
    between, before, first, last, after = (one.vertices[0] for one in scene.wholes)
    assert between == pytest.approx(expected, abs=1e-6)
    assert (before.tolist(), after.tolist()) == (first.tolist(), last.tolist())


def test_nearest_points_agree_with_trimesh():
    from trimesh.triangles import closest_point

    rng = np.random.default_rng(0)
    corners = rng.normal(size=(200, 1, 3)) + 0.4 * rng.normal(size=(200, 3, 3))
    points = 2 * rng.normal(size=(50, 3))
    for point, near in zip(points, Triangles(corners).nearest(points)[0], strict=True):
        each = closest_point(corners, np.tile(point, (200, 1)))
        assert near == pytest.approx(each[np.linalg.norm(each - point, axis=1).argmin()])
