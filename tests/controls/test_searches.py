"""Planted errors. benchmarks/controls.py does the same on 50 instances."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from support.frozen_shapes import frames_of, freeze
from support.planted import ANGULAR, INTRINSICS, SHAPE, Planted
from support.tiny_study import block, ring

from objecttwin import render_depth
from objecttwin.controls.interface import Context, Failure
from objecttwin.controls.searching import Judge, simplified
from objecttwin.geometry.mesh import Mesh, join
from objecttwin.geometry.rotations import cube_rotations, rotations, spread_rotations
from objecttwin.geometry.transforms import affine
from objecttwin.render import RENDERERS, open_renderer
from objecttwin.render.interface import Backend


@pytest.mark.parametrize("seed", range(6))
def test_hybrid_undoes_a_wrong_yaw(seed):
    piece = Planted(seed, ANGULAR)
    placed, correct = piece.wrong_yaw(), piece.score(piece.mesh, piece.truth).mask_iou
    assert piece.score(piece.mesh, placed["anchor"]).mask_iou < correct - 0.2
    outcome = piece.run("hybrid", piece.mesh, placed)
    assert outcome.verdict == "PASS"
    assert piece.score(piece.mesh, outcome.world_from_asset).mask_iou > correct - 0.03
    assert outcome.world_from_asset[:2, 2] == pytest.approx([0, 0], abs=1e-9)  # still upright


def test_hybrid_keeps_the_anchor_exactly_on_fail_and_refines_within_its_bounds():
    piece = Planted(1, ANGULAR)
    mesh = piece.other_shape()
    placed = piece.anchors(mesh)
    bounds = {"refine_yaw_deg": 1, "refine_shift_share": 0.002}
    outcome = piece.run("hybrid", mesh, placed, gate_iou_rise=0.9, **bounds)
    assert outcome.verdict == "FAIL"
    assert np.array_equal(outcome.world_from_asset, placed["anchor"])
    refined, turned = outcome.evidence["refinement"], outcome.evidence["yaw_search"]
    assert refined["turn_deg"] <= 1
    width_m = np.hypot(*np.ptp(piece.mesh.vertices, axis=0)[:2])
    assert 0 < refined["shift_m"] <= 0.002 * width_m + 1e-5  # the evidence is rounded
    assert turned["shift_m"] == 0
    assert turned["scales"] == refined["scales"] == [1, 1, 1]


@pytest.mark.parametrize("seed", [0, 3, 5, 7])
def test_best_pose_rights_a_tilted_mesh(seed):
    piece = Planted(seed)
    scores = piece.decompose(piece.tilted(), stretch=False)
    assert piece.scan_iou - scores["anchor"].mask_iou > 0.2
    assert piece.scan_iou - scores["best_pose"].mask_iou < 0.03


@pytest.mark.parametrize(("seed", "turn_deg"), [(4, 0), (3, 0), (0, 35)])
def test_best_stretch_undoes_a_stretch_however_the_file_is_turned(seed, turn_deg):
    piece = Planted(seed)
    turn = affine(Rotation.from_euler("z", turn_deg, degrees=True).as_matrix())
    scores = piece.decompose(piece.stretched().transformed(turn))
    assert piece.scan_iou - scores["best_pose"].mask_iou > 0.1
    assert piece.scan_iou - scores["best_stretch"].mask_iou < 0.03


@pytest.mark.parametrize("seed", [2, 3])
def test_another_shape_keeps_a_shape_term_and_the_bounds_keep_their_limits(seed):
    piece = Planted(seed)
    scores = piece.decompose(piece.other_shape())
    assert piece.scan_iou - scores["best_stretch"].mask_iou > 0.1
    anchor = piece.instance.anchor
    centroid = np.append(anchor.scan.centroid, 1)
    for start, end in (("anchor", "best_pose"), ("best_pose", "best_stretch")):
        assert scores[end].mask_iou >= scores[start].mask_iou
        assert scores[end].depth_l1_m <= max(0.05, scores[start].depth_l1_m)
        moved = scores[end].world_from_asset @ np.linalg.inv(scores["anchor"].world_from_asset)
        scales = np.linalg.svd(moved[:3, :3], compute_uv=False)
        assert np.linalg.det(moved) > 0
        assert 0.5 <= scales.min() <= scales.max() <= 2
        assert end == "best_stretch" or np.ptp(scales) < 1e-6
        assert np.linalg.norm(moved @ centroid - centroid) <= anchor.scan.extent / 2


def test_a_bounds_anchor_beyond_the_centroids_reach_cannot_win():
    """One post, with most of its area at the top in the scan and at the foot in the asset."""
    post = [block((0.3, 0.3, 0.3), (0, 0, 1.05)), block((0.01, 0.01, 0.9), (0, 0, 0.45))]
    feet = [block((0.02, 0.02, 0.1), (0, 0, 0.05))] * 600
    scan, mesh = (join(parts) for parts in (post, post + feet))
    piece, poses = Planted(0), ring(2)
    depths_m = render_depth(scan.vertices, scan.faces, INTRINSICS, np.array(poses), SHAPE)
    frames = frames_of(depths_m, poses, intrinsics=INTRINSICS, shape=SHAPE)
    piece.instance = freeze(scan, frames).instance
    placed, shape = piece.anchors(mesh), piece.instance.anchor.scan
    centroid = np.linalg.solve(placed["anchor"], [*shape.centroid, 1])

    def reach(world_from_asset):
        return np.linalg.norm((world_from_asset - placed["anchor"]) @ centroid) / shape.extent

    assert reach(placed["bounds_anchor"]) > 0.6
    assert reach(piece.run("best_pose", mesh, placed).world_from_asset) <= 0.5


def test_one_view_fit_finds_a_tilted_mesh_from_the_source_view_alone():
    piece = Planted(3)
    mesh = piece.tilted()
    outcome = piece.run("one_view_fit", mesh, piece.anchors(mesh))
    assert piece.score(mesh, outcome.world_from_asset).mask_iou > 0.85
    source = piece.instance.source_view
    piece.instance = replace(piece.instance, views=[source])
    alone = piece.run("one_view_fit", mesh, piece.anchors(mesh))
    assert np.array_equal(alone.world_from_asset, outcome.world_from_asset)
    few = source.support & (np.cumsum(source.support).reshape(source.support.shape) < 10)
    piece.instance = replace(piece.instance, views=[replace(source, support=few)])
    assert isinstance(piece.run("one_view_fit", mesh, piece.anchors(mesh)), Failure)


@pytest.mark.parametrize("name", ["hybrid", "one_view_fit", "best_pose"])
def test_threads_change_nothing(name):
    piece = Planted(4)
    mesh = piece.stretched()
    one, three = (piece.run(name, mesh, piece.anchors(mesh), Context(threads=n)) for n in (1, 3))
    assert np.array_equal(one.world_from_asset, three.world_from_asset)
    assert one.evidence == three.evidence


@pytest.mark.parametrize("name", ["hybrid", "one_view_fit", "best_stretch"])
def test_a_flat_asset_in_odd_units_gets_a_pose(name):
    piece = Planted(0)
    flat = Mesh(np.array([[0, 0, 0], [9, 0, 0], [0, 0, 7]]) * 1e3 + 1e6, [[0, 1, 2]])
    placed = piece.anchors(flat)
    outcome = piece.run(name, flat, placed | {"best_pose": placed["anchor"]})
    assert piece.score(flat, outcome.world_from_asset).mask_iou > 0.1


@pytest.mark.parametrize("name", ["hybrid", "one_view_fit", "best_pose"])
def test_a_search_counts_with_the_studys_renderer_under_recorded_occlusion(name, monkeypatch):
    piece, tolerances, open_cpu = Planted(4), set(), RENDERERS["cpu"].open
    placed = piece.anchors(piece.mesh)

    class Recorder:
        def __init__(self, mesh, threads):
            self.inner = open_cpu(mesh, threads)

        def count(self, targets, poses, *tolerances_m):
            tolerances.update(tolerances_m)
            return self.inner.count(targets, poses, *tolerances_m)

    monkeypatch.setattr("objecttwin.render.RENDERERS", {"recorder": Backend(Recorder)})
    piece.run(name, piece.mesh, placed, Context("recorder"))
    assert tolerances == {0.05}


def test_simplifying_keeps_thin_parts_across_seams():
    piece = Planted(3)
    dense = piece.kind.build(piece.size, np.random.default_rng(0)).subdivided(0.008).mesh()
    light = simplified(dense, 1500)
    assert len(light.faces) <= 1500 < len(dense.faces) / 20
    cameras = [view.camera for view in piece.instance.views]
    ours, whole = (np.isfinite(open_renderer(one).depth(cameras)) for one in (light, dense))
    assert (ours & whole).sum() / (ours | whole).sum() > 0.95


def test_a_mesh_that_a_far_floater_dwarfs_is_still_simplified_to_a_surface():
    ball = trimesh.creation.icosphere(4)
    floater = Mesh(np.eye(3) + 1e5, [[0, 1, 2]])
    light = simplified(join([Mesh(ball.vertices, ball.faces), floater]), 1500)
    assert np.linalg.norm(light.area_normals(), axis=1).sum() > 0.9 * ball.area


def test_thinned_images_agree_with_whole_ones():
    piece = Planted(0)
    placements = np.array([piece.truth, piece.wrong_yaw()["anchor"]])
    judge = Judge(open_renderer(piece.mesh), piece.instance.scoring_views, 0.05, 500)
    expected = [piece.score(piece.mesh, one).mask_iou for one in placements]
    assert judge(placements).mask_iou == pytest.approx(expected, abs=0.02)


def test_rotations_agree_with_scipy_and_cover_every_orientation():
    vectors = Rotation.random(200, 0).as_rotvec()
    assert rotations(vectors) == pytest.approx(Rotation.from_rotvec(vectors).as_matrix())
    assert len(np.unique(cube_rotations(), axis=0)) == 24
    traces = np.einsum("aij,bij->ab", rotations(vectors), spread_rotations(252))
    assert np.degrees(np.arccos((traces.max(axis=1) - 1) / 2)).max() < 35
