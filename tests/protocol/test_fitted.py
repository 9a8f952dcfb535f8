from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import trimesh
from support.fitting import (
    at_random,
    cut_from_depth,
    fitted,
    stretched,
    with_faces_doubled,
    without_undersides,
)
from support.frozen_shapes import scorer_of
from support.planted import ANGULAR, Planted
from support.tiny_study import block, chair, looking_at, posed

from objecttwin.geometry.mesh import Mesh, join
from objecttwin.geometry.transforms import affine
from objecttwin.protocol.scoring import Scorer

planted = cache(lambda seed: Planted(seed, ANGULAR))


def ours(shape):
    return Mesh(shape.vertices, shape.faces)


def in_world(scorer, mesh):
    return mesh.transformed(fitted(scorer, mesh).world_from_asset).vertices


@pytest.mark.parametrize("seed", [200, 202, 203, 205])
@pytest.mark.parametrize(
    "change",
    [lambda mesh: mesh, lambda mesh: without_undersides(mesh, (0, 0, 1)), with_faces_doubled],
)
def test_the_true_mesh_loses_nothing_in_any_axes(seed, change):
    piece = planted(seed)
    score = fitted(piece.scorer, at_random(change(piece.mesh), np.random.default_rng(seed)))
    assert (score.status, score.note) == ("visible", None)
    assert score.mask_iou > piece.score(piece.mesh, piece.truth).mask_iou - 0.01


def test_a_shape_with_no_symmetry_comes_back_to_its_true_pose():
    scan = posed(chair(), 0.7, (0.1, -0.2, 0))
    asset = at_random(ours(scan), np.random.default_rng(0))
    assert in_world(scorer_of(scan), asset) == pytest.approx(scan.vertices, abs=0.003)


def test_a_wrong_shapes_fit_depends_only_on_its_outer_surface():
    scorer, shape = scorer_of(posed(chair(), 0.7)), chair(0.8)
    count, expected = len(shape.vertices), in_world(scorer, ours(shape))
    inner = ours(block((0.3, 0.2, 0.2), (0.1, 0, 0.15)))
    floater = ours(block((0.01, 0.01, 0.01), (0, 0, -300)))
    for same in (
        at_random(ours(shape), np.random.default_rng(1)),
        ours(shape.subdivide().subdivide()),
        Mesh(shape.vertices, shape.faces[:, ::-1]),
        with_faces_doubled(ours(shape)),
        join([ours(shape), inner]),
        join([ours(shape), floater]),
        join([ours(shape), ours(block((0.3, 0.3, 0.3), (0, 0, -8)))]),
    ):
        assert in_world(scorer, same)[:count] == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("axis", range(3))
def test_a_stretch_is_not_undone(axis):
    piece = planted(200)
    perfect, wrong = (
        fitted(piece.scorer, one) for one in (piece.mesh, stretched(piece.mesh, axis))
    )
    assert wrong.mask_iou < perfect.mask_iou - 0.02
    linear = wrong.world_from_asset[:3, :3]
    assert linear.T @ linear == pytest.approx(
        np.eye(3) * np.linalg.det(linear) ** (2 / 3), abs=1e-8
    )


def test_free_space_sets_the_size_that_one_face_leaves_open():
    """Any larger cube would cover this scan too."""
    cube, wall = block((0.5, 0.5, 0.5), (0, 0, 0.25)), block((9, 0.1, 9), (0, 1, 0))
    front = ours(cube).select(cube.face_normals[:, 1] < -0.9)
    poses = [looking_at((0, -1.5, 0.25), (0, 0, 0.25))]
    corners = in_world(scorer_of(front, cube + wall, poses), ours(block((7, 7, 7), (1, 2, 3))))
    assert [corners.min(axis=0), corners.max(axis=0)] == pytest.approx(cube.bounds, abs=0.015)


def test_the_novel_views_do_not_reach_the_fit():
    piece = planted(202)
    views = [
        replace(view, support=np.roll(view.support, 9, axis=1)) if view.role == "novel" else view
        for view in piece.instance.views
    ]
    spoilt, asset = (
        Scorer(replace(piece.instance, views=views), "recorded"),
        stretched(piece.mesh, 0),
    )
    before, after = fitted(piece.scorer, asset), fitted(spoilt, asset)
    assert after.novel_mask_iou < before.novel_mask_iou - 0.02
    assert np.array_equal(before.world_from_asset, after.world_from_asset)


def test_a_mirror_image_is_flipped_only_where_its_anchor_was():
    scorer, flip = scorer_of(chair()), affine(np.diag([-1, 1, 1]))
    mirrored = ours(chair()).transformed(flip)
    as_it_is = fitted(scorer, mirrored)
    flipped = scorer.score_fitted(mirrored, scorer.score_placed(mirrored, [flip])[0])
    assert np.linalg.det(as_it_is.world_from_asset) > 0 > np.linalg.det(flipped.world_from_asset)
    assert as_it_is.mask_iou < 0.98 < flipped.mask_iou


def loose(count, size):
    random = np.random.default_rng(0)
    corners = random.random((count, 1, 3)) + size * random.normal(size=(count, 3, 3))
    return Mesh(corners.reshape(-1, 3), np.arange(3 * count).reshape(-1, 3))


@pytest.mark.parametrize(
    ("asset", "status", "words"),
    [
        (lambda: loose(1, 1), "visible", "flat"),
        (lambda: ours(trimesh.creation.box((1, 1, 0))), "visible", "flat"),
        (lambda: ours(trimesh.creation.box((1, 1e-6, 1e-6))), "failed", "needle"),
        (lambda: loose(30_000, 1e-5), "failed", "specks"),
        (lambda: loose(30_000, 0.01), "visible", "loose pieces"),
        (lambda: Mesh(chair().vertices, np.tile(chair().faces, (1000, 1))), "failed", "heap"),
    ],
)
def test_a_degenerate_asset_gets_a_status_and_a_note(asset, status, words):
    scorer, mesh = Scorer(planted(200).instance, "recorded", ["surface"]), asset()
    (at_anchor,) = scorer.score_placed(mesh, [scorer.score(mesh).world_from_asset])
    score = scorer.score_fitted(mesh, at_anchor)
    assert score.status == status
    assert words in score.note
    assert (score.measures == at_anchor.measures) == (status == "failed")


def test_true_models_fit_scans_that_are_cut_from_real_depth(real_data):
    random = np.random.default_rng(0)
    losses = [
        scorer.score_placed(model, [truth])[0].mask_iou
        - fitted(scorer, at_random(model, random)).mask_iou
        for scorer, model, truth in cut_from_depth(real_data / "ycbv", "000002")
    ]
    assert len(losses) > 3
    assert np.mean(losses) < 0.01
