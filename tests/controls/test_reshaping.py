"""What `reshaped` recovers and what it keeps, on shapes whose truth is known."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import trimesh
from scipy.interpolate import BSpline
from scipy.spatial import KDTree
from support.fitting import at_random
from support.frozen_shapes import scorer_of
from support.reshaping import asymmetry_m, chamfer_m, intrusion, least_volume, warping_m
from support.tiny_study import block, ring

from objecttwin.base.errors import InputError
from objecttwin.controls.cases import make_case
from objecttwin.controls.interface import Failure
from objecttwin.controls.reshaping import lattice
from objecttwin.controls.reshaping.kernels.pulling import nearest
from objecttwin.controls.reshaping.search import reshape
from objecttwin.demo.shapes import turned
from objecttwin.geometry.mesh import Mesh, join
from objecttwin.geometry.transforms import affine, yaw
from objecttwin.meshes.appearance import Appearance, Material
from objecttwin.meshes.deformation import Deformation, deformed


def mesh_of(*parts):
    return join([Mesh(part.vertices, part.faces) for part in parts])


def seat(width=0.7, depth=0.5, rise=0.35, height=0.9, back=0.12):
    """Its own mirror image in x: two side panels, a slab and a back."""
    sides = [block((0.08, depth, rise), (x * (width / 2 - 0.04), 0, rise / 2)) for x in (-1, 1)]
    slab = block((width, depth, 0.1), (0, 0, rise + 0.05))
    tall = height - rise - 0.1
    return mesh_of(
        *sides, slab, block((width, back, tall), (0, (depth - back) / 2, height - tall / 2))
    )


def vase(*radii):
    return turned(list(zip(radii, np.linspace(0, 0.9, len(radii)), strict=True)), (0, 0, 0)).mesh()


def reshaped(scorer, asset, start=None):
    """Gives the outcome, and the asset as it ends in the room."""
    at_anchor = scorer.score(asset, up="z")
    start = scorer.score_fitted(asset, at_anchor).world_from_asset if start is None else start
    placed = {"anchor": at_anchor.world_from_asset, "fitted": start}
    pose = reshape(make_case(scorer.instance, Appearance(asset), placed, False)[0])
    if isinstance(pose, Failure):
        return pose, None
    mesh = pose.deformation.applied(Appearance(asset)).mesh if pose.deformation else asset
    return pose, mesh.transformed(pose.world_from_asset)


def novel_iou(scorer, in_room):
    return scorer.score_placed(in_room, [np.eye(4)])[0].measures["novel_mask_iou"]


FLOOR = mesh_of(block((30, 30, 0.1), (0, 0, -0.05)))
TRUE = seat().transformed(yaw(0.4))
LOOKALIKE = seat(0.55, 0.65, 0.5, 0.95, 0.2)


def on_floor(scan):
    return scorer_of(scan, join([scan, FLOOR]), ring(12))


@cache
def room():
    return on_floor(TRUE)


@cache
def lookalike():
    return reshaped(room(), LOOKALIKE)


def test_a_lookalike_becomes_the_true_shape_on_views_that_it_never_saw():
    _, after = lookalike()
    assert novel_iou(room(), after) > 0.96
    assert chamfer_m(after, TRUE) < chamfer_m(TRUE, TRUE) + 0.003
    assert intrusion(room().instance, after) < 0.01


def test_flat_parts_stay_flat_and_mirror_images_stay_so():
    pose, after = lookalike()
    assert pose.evidence["mirrors"] == 1
    assert warping_m(LOOKALIKE, after) < 1e-4
    assert asymmetry_m(LOOKALIKE, after) < 1e-4
    assert least_volume(pose.deformation, LOOKALIKE.vertices) > 0.1


def test_the_novel_views_change_nothing():
    instance = room().instance
    views = [
        replace(view, support=view.support[::-1]) if view.role == "novel" else view
        for view in instance.views
    ]
    blind = type(room())(replace(instance, views=views), "recorded")
    assert (
        reshaped(blind, LOOKALIKE)[0].deformation.as_text() == lookalike()[0].deformation.as_text()
    )


def test_the_true_mesh_is_left_as_it_is():
    pose, _ = reshaped(room(), seat(), yaw(0.4))
    assert pose.deformation is None
    assert np.array_equal(pose.world_from_asset, yaw(0.4))


def test_a_start_that_is_a_quarter_turn_off_is_turned_back():
    pose, after = reshaped(room(), LOOKALIKE, yaw(0.4 + np.pi / 2))
    assert pose.evidence["turned"]
    assert novel_iou(room(), after) > 0.96


def test_the_files_axes_and_a_far_floater_hardly_matter():
    random, speck = np.random.default_rng(0), mesh_of(block([0.02] * 3, (90, 0, 0)))
    asset = at_random(join([LOOKALIKE, speck]), random)
    assert novel_iou(room(), reshaped(room(), asset)[1]) > 0.95


def test_a_stray_patch_of_the_scan_draws_nothing_to_it():
    scorer = on_floor(join([TRUE, mesh_of(block((0.25, 0.25, 0.02), (0.9, 0, 0.5)))]))
    assert chamfer_m(reshaped(scorer, LOOKALIKE)[1], TRUE) < chamfer_m(TRUE, TRUE) + 0.005


def test_a_side_that_was_never_seen_follows_its_mirror_image():
    normals, poses = TRUE.area_normals(), ring(24)[18:]
    toward = sum(np.linalg.inv(pose)[:3, 3] for pose in poses)
    scorer = scorer_of(TRUE.select(normals @ toward > 0), join([TRUE, FLOOR]), poses)
    assert chamfer_m(reshaped(scorer, LOOKALIKE)[1], TRUE) < chamfer_m(TRUE, TRUE) + 0.008


def test_a_round_thing_takes_another_profile_and_stays_round():
    true, asset = vase(0.2, 0.32, 0.34, 0.2, 0.14, 0.2), vase(0.26, 0.3, 0.3, 0.26, 0.24, 0.22)
    scorer = on_floor(true)
    pose, after = reshaped(scorer, asset)
    assert pose.evidence["kind"] == "profile"
    assert novel_iou(scorer, after) > 0.85  # one scale reaches about 0.65
    on_belly = np.isclose(asset.vertices[:, 2], 0.36)
    ring_m = np.unique(after.vertices[on_belly].round(9), axis=0)
    assert np.ptp(np.linalg.norm(ring_m - ring_m.mean(axis=0), axis=1)) < 1e-3


def test_a_symmetry_gives_way_where_the_views_deny_it():
    def bridge(pier_at):
        return mesh_of(
            block((1.2, 0.4, 0.12), (0, 0, 0.66)), block((0.3, 0.4, 0.6), (pier_at, 0, 0.3))
        )

    scorer = on_floor(bridge(0.1))
    pose, after = reshaped(scorer, bridge(0))
    assert pose.evidence["kind"] == "asymmetric"
    assert novel_iou(scorer, after) > 0.95


def test_a_bent_thing_is_met_by_a_lattice_that_does_not_fold():
    ball = trimesh.creation.icosphere(3)
    straight = Mesh(ball.vertices * [0.55, 0.2, 0.14] + [0, 0, 0.3], ball.faces)
    x = straight.vertices[:, :1]
    lumpy = Mesh(straight.vertices + [0, 0.25, 0.2] * x**2, ball.faces)
    bent = Mesh(lumpy.vertices + [0, 0.45, 0.2] * x**2, ball.faces)
    scorer = on_floor(bent)
    pose, after = reshaped(scorer, lumpy)
    assert pose.evidence["kind"] == "lattice"
    assert novel_iou(scorer, after) > 0.93
    assert least_volume(pose.deformation, lumpy.vertices) > 0.1


def desk(legs, width=0.9):
    corners = [(x * (width / 2 - 0.05), y * 0.25, legs / 2) for x in (-1, 1) for y in (-1, 1)]
    top = block((width, 0.6, 0.1), (0, 0, legs + 0.05))
    return mesh_of(top, *(block((0.1, 0.1, legs), corner) for corner in corners))


def raised(metres):
    return affine(None, (0, 0, metres))


def scan_of_the_top(floor=(FLOOR,), over_m=0.0):
    """A desk 0.6 m high. A chest hides all but the top 0.2 m, which is all that was scanned."""
    top, chest = desk(0.1).transformed(raised(0.4)), block((1.04, 0.74, 0.4), (0, 0, 0.2))
    top, chest = (one.transformed(raised(over_m)) for one in (top, mesh_of(chest)))
    return scorer_of(
        top.select(top.area_normals()[:, 2] >= 0), join([top, chest, *floor]), ring(12)
    )


@pytest.mark.parametrize("legs", [0.35, 0.9])
def test_hidden_legs_stretch_or_shrink_to_the_floor(legs):
    pose, after = reshaped(scan_of_the_top(), desk(legs), raised(0.5 - legs))
    assert pose.evidence["ground"] == "reached"
    assert after.vertices[desk(legs).vertices[:, 2] == 0, 2] == pytest.approx(0, abs=0.005)
    assert after.vertices[:, 2].max() == pytest.approx(0.6, abs=0.015)


def test_a_platform_holds_what_stands_on_it_and_not_the_floor_beyond():
    scorer = scan_of_the_top((FLOOR, mesh_of(block((2.4, 2.4, 0.15), (0, 0, 0.075)))), over_m=0.15)
    _, after = reshaped(scorer, desk(0.8), raised(-0.15))
    assert after.vertices[:, 2].min() == pytest.approx(0.15, abs=0.005)


def test_with_no_floor_in_view_hidden_legs_keep_their_length():
    pose, after = reshaped(scan_of_the_top(floor=()), desk(0.9), raised(-0.4))
    assert pose.evidence["ground"] == "none"
    assert after.vertices[:, 2].min() < -0.3


@pytest.mark.parametrize(("over_m", "tilt_deg"), [(0.04, 0), (0.15, 0), (0, 12)])
def test_what_hangs_or_leans_is_left_so(over_m, tilt_deg):
    move = trimesh.transformations.rotation_matrix(np.radians(tilt_deg), (1, 0, 0))
    move[2, 3] = over_m - seat().transformed(move).vertices[:, 2].min()
    pose, _ = reshaped(on_floor(seat().transformed(move)), seat(), move)
    assert pose.evidence["ground"] == "seen"
    assert pose.deformation is None


@pytest.mark.filterwarnings("error")
def test_degenerate_assets_fail_or_end_finite():
    needle = mesh_of(block((1, 1e-5, 1e-5), (0, 0, 0)))
    assert "needle" in reshaped(room(), needle, np.eye(4))[0].reason
    triangle = Mesh(np.array([[0, 0, 0], [1, 0, 0], [0, 0, 1.0]]), np.array([[0, 1, 2]]))
    assert np.isfinite(reshaped(room(), triangle)[1].vertices).all()


def test_nearest_points_agree_with_a_tree():
    asked, among = np.random.default_rng(0).normal(size=(2, 300, 6))
    scales = [1, 1, 1, 0.3, 0.3, 0.3]
    found = np.linalg.norm((among[nearest(asked, among, 0.3)] - asked) * scales, axis=1)
    assert found == pytest.approx(KDTree(among * scales).query(asked * scales)[0], rel=1e-3)


def test_a_lattices_least_volume_is_its_jacobians():
    squeeze = np.zeros((3, 3, 4, 5))
    squeeze[0] = -0.4 * np.arange(3)[:, None, None]  # slopes of -0.4 along x, and 0.3 along z
    squeeze[2] = 0.1 * np.arange(5)
    assert lattice.least_volume(squeeze) == pytest.approx(0.6 * 1.3)


def some_deformation():
    random = np.random.default_rng(1)
    warp = random.uniform(0.1, 0.3, (3, 7)).cumsum(axis=1)
    return Deformation(affine(np.eye(3) / 2, [0.5] * 3), warp, random.normal(0, 0.02, (3, 3, 4, 5)))


def test_a_deformation_is_the_splines_that_the_docs_give():
    def basis(shares, count):
        return BSpline(np.arange(-2, count + 1) / (count - 2), np.eye(count), 2)(shares)

    one, points = some_deformation(), np.random.default_rng(2).uniform(-1, 1, (50, 3))
    moved = np.array([basis(points[:, a] / 2 + 0.5, 7) @ one.warp[a] for a in range(3)])
    low, high = basis([0, 1], 7) @ one.warp.T
    weights = map(basis, ((moved.T - low) / (high - low)).T, (3, 4, 5))
    expected = moved.T + np.einsum("ni,nj,nk,cijk->nc", *weights, one.lattice)
    assert one.moved(points) == pytest.approx(2 * expected - 1)


def test_the_stored_text_gives_the_very_same_surface_in_a_mirrored_file():
    one, flip = some_deformation(), np.diag([-1.0, 1, 1, 1])
    uvs = np.ones((len(LOOKALIKE.faces), 3, 2), np.float32)
    in_file = Appearance(LOOKALIKE, corner_uvs=uvs, materials=(Material(texture=b"png"),))
    again = deformed(in_file, one.of_file(flip).as_text())
    first = one.moved(LOOKALIKE.transformed(flip).vertices)
    assert np.array_equal(again.mesh.vertices * [-1, 1, 1], first)
    assert np.array_equal(again.mesh.faces, LOOKALIKE.faces)
    assert again.corner_uvs is uvs
    assert again.materials == in_file.materials


@pytest.mark.parametrize(
    ("text", "told"),
    [('{"format_version":2}', "Upgrade"), ("{", "damaged"), ('{"format_version":1}', "damaged")],
)
def test_a_later_or_damaged_deformation_is_refused(text, told):
    with pytest.raises(InputError, match=told):
        Deformation.from_text(text)
