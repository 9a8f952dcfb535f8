import numpy as np
import pytest
import trimesh
from support.frozen_shapes import scorer_of
from support.tiny_study import Y_UP_FROM_Z_UP, block, chair, posed

from objecttwin.geometry.mesh import Mesh


def prism(sides, radius=0.45, height=0.6):
    return posed(trimesh.creation.cylinder(radius, height, sections=sides), at=(0, 0, height / 2))


def on_legs(top, count, reach, height=0.5):
    leg = block((0.07, 0.07, height), (reach, 0, height / 2))
    legs = [posed(leg, np.pi / 4 + 2 * np.pi * at / count) for at in range(count)]
    return trimesh.util.concatenate([posed(top, at=(0, 0, height)), *legs])


SHAPES = {
    "chair": chair(),
    "crate": block((0.8, 0.4, 0.4), (0, 0, 0.2)),
    "cube": block((0.6, 0.6, 0.6), (0, 0, 0.3)),
    "square table": on_legs(block((0.9, 0.9, 0.06), (0, 0, 0)), 4, 0.55),
    "three-legged stool": on_legs(prism(60, 0.35, 0.05), 3, 0.28),
    "five-legged stool": on_legs(prism(60, 0.35, 0.05), 5, 0.28),
    "hexagon": prism(6),
    "octagon": prism(8),
    "drum": prism(96),
    "poster": trimesh.Trimesh(
        [[-0.5, 0, 0], [0.5, 0, 0], [0.5, 0, 0.7], [-0.3, 0, 0.6]], [[0, 1, 2], [0, 2, 3]]
    ),
    "rug": trimesh.Trimesh(
        [[-0.6, -0.4, 0], [0.6, -0.4, 0], [0.6, 0.4, 0], [-0.6, 0.4, 0]], [[0, 1, 2], [0, 2, 3]]
    ),
}


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("endpoint", ["anchor", "bounds_anchor"])
def test_a_scan_under_any_upright_similarity_comes_back(name, endpoint):
    scan = posed(SHAPES[name], 0.7, (0.1, -0.05, 0))
    scorer = scorer_of(scan)
    reference = scorer.score_placed(scorer.scan, [np.eye(4)])[0]
    random = np.random.default_rng(1)
    for _ in range(6):
        scale = 10 ** random.uniform(-2, 3)
        asset = posed(scan, random.uniform(0, 7), random.normal(size=3) * 5 * scale, scale)
        asset.apply_transform(Y_UP_FROM_Z_UP)
        asset.vertices = asset.vertices.astype(np.float32)  # as a mesh file keeps them
        assert reference.mask_iou - scorer.score(asset, "y", endpoint).mask_iou < 0.005


@pytest.mark.parametrize("name", ["chair", "cube", "three-legged stool", "drum"])
def test_tessellation_and_vertex_order_change_no_score(name):
    scorer = scorer_of(posed(chair(), 0.7))
    asset = posed(SHAPES[name], 0.2)
    finer = asset.subdivide(np.arange(len(asset.faces) // 3)).subdivide([0, 1])
    random = np.random.default_rng(2)
    order = random.permutation(len(finer.vertices))
    vertices = np.vstack([finer.vertices[order], [[50, 60, 70]]])  # and one that no face uses
    faces = random.permuted(random.permutation(np.argsort(order)[finer.faces]), axis=1)
    plain, shuffled = scorer.score(asset, "z"), scorer.score(Mesh(vertices, faces), "z")
    np.testing.assert_allclose(shuffled.world_from_asset, plain.world_from_asset, atol=1e-8)
    assert (shuffled.mask_iou, shuffled.coverage) == (plain.mask_iou, plain.coverage)
    assert shuffled.depth_l1_m == pytest.approx(plain.depth_l1_m, abs=1e-6)


def test_the_scale_is_the_ratio_of_extents_and_the_centroids_meet():
    scorer = scorer_of(posed(SHAPES["crate"], 0.3, (0.2, 0.1, 0)))
    placed = scorer.score(block((6, 2, 3), (10, 20, 30)), "z").world_from_asset
    scale = np.linalg.norm([0.8, 0.4, 0.4]) / 7
    np.testing.assert_allclose(placed @ [10, 20, 30, 1], [0.2, 0.1, 0.2, 1], atol=1e-8)
    np.testing.assert_allclose(np.abs(placed[:3, 0]) / scale, [np.cos(0.3), np.sin(0.3), 0])
    np.testing.assert_allclose(placed[:3, 2], [0, 0, scale], atol=1e-12)


def test_only_the_bounds_anchor_is_unmoved_by_a_missing_underside():
    whole = SHAPES["crate"]
    seen = whole.submesh([np.flatnonzero(whole.face_normals[:, 2] > -0.5)], append=True)
    scorer = scorer_of(seen, whole)
    # Of 1.28 square metres that remain, the top's 0.32 lie 0.2 m above the middle.
    assert scorer.score(whole, "z").world_from_asset[2, 3] == pytest.approx(0.2 * 0.32 / 1.28)
    assert scorer.score(whole, "z", "bounds_anchor").mask_iou == 1


def front_from_camera_deg(scorer, score, front):
    toward = (scorer.instance.source_view.camera.position_m - [0, 0, 0])[:2]
    turned = (score.world_from_asset[:3, :3] @ front)[:2]
    cosine = toward @ turned / np.linalg.norm(toward) / np.linalg.norm(turned)
    return np.degrees(np.arccos(min(cosine, 1)))


@pytest.mark.parametrize(
    ("name", "within_deg"), [("crate", 90), ("cube", 45), ("hexagon", 30), ("drum", 1e-4)]
)
@pytest.mark.parametrize("yaw_rad", [0.0, 1.0, 2.5, 4.0])
def test_a_tie_turns_the_front_to_the_source_camera(name, within_deg, yaw_rad):
    scorer = scorer_of(posed(SHAPES[name], yaw_rad))
    y_up = scorer.score(SHAPES[name].copy().apply_transform(Y_UP_FROM_Z_UP), "y")
    z_up = scorer.score(SHAPES[name], "z")
    assert y_up.yaw_ambiguous
    assert front_from_camera_deg(scorer, y_up, [0, 0, 1]) <= within_deg
    assert front_from_camera_deg(scorer, z_up, [0, -1, 0]) <= within_deg


def test_a_long_shape_without_symmetry_is_not_ambiguous():
    long_chair = chair().apply_scale([2, 1, 1])
    assert scorer_of(posed(long_chair, 2)).score(long_chair, "z").yaw_ambiguous is False
