"""The surface measures against an independent implementation."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import cKDTree
from support.layouts import as_domain
from support.planted import Planted
from support.reference_surface import reference_measures

from objecttwin import captures
from objecttwin.formats.settings import Protocol
from objecttwin.geometry.camera import DepthImage
from objecttwin.geometry.transforms import affine, unit
from objecttwin.protocol.freeze import Freezer
from objecttwin.protocol.scoring import Scorer
from objecttwin.protocol.surface import matching
from objecttwin.protocol.surface.clouds import in_order, thinned
from objecttwin.protocol.surface.tree import Tree

GROUPS = ("surface", "whole")


def assert_agrees(instance, asset, score):
    assert score.status == "visible"
    expected = reference_measures(instance, asset, score.world_from_asset)
    assert len(expected) == 20
    for column, value in expected.items():
        slack = 0.002 * instance.tolerance_m if column.endswith("_m") else 0.002
        slack *= 10 if column.startswith("whole") else 1  # the samples differ
        assert score.measures[column] == pytest.approx(value, abs=slack), column


def with_holes_and_a_post(instance, random):
    def spoiled(view):
        depth_m = view.depth.metres()
        depth_m[:, 140:160] = 0.4
        depth_m[np.kron(random.random((30, 40)) < 0.15, np.ones((8, 8), bool))] = 0
        return replace(view, depth=DepthImage(depth_m, 1.0), support=view.support & (depth_m > 0.4))

    return replace(instance, views=[spoiled(view) for view in instance.views])


@pytest.mark.parametrize(
    ("seed", "kind", "scales"),
    [(3, "stretched", (1, 1, 1)), (4, "other_shape", (1, 1, 1)), (7, "tilted", (-1.2, 0.8, 1))],
)
def test_furniture_behind_a_post_and_with_holes_agrees(seed, kind, scales):
    piece = Planted(seed)
    instance, asset = with_holes_and_a_post(piece.instance, piece.random), getattr(piece, kind)()
    placement = piece.anchors(asset)["anchor"] @ affine(np.diag(scales))
    (score,) = Scorer(instance, "recorded", GROUPS).score_placed(asset, [placement])
    assert_agrees(instance, asset, score)


def test_a_real_object_and_its_neighbours_model_agree(real_data):
    domain = as_domain({"format": "bop", "up": "z"}, root=real_data / "ycbv")
    capture = captures.open_capture(domain, captures.list_scenes(domain)[0])
    scan = capture.read_scan()
    freezer = Freezer.of(capture.frames, scan.up, domain.tolerance_m, Protocol())
    instance, asset = next(freezer.freeze(scan.instances[:1])).instance, scan.instances[1].mesh
    assert_agrees(instance, asset, Scorer(instance, "recorded", GROUPS).score(asset, "z"))


def test_thinning_each_view_first_changes_nothing(monkeypatch):
    piece = Planted(3)
    asset = piece.stretched()
    pooled = Scorer(piece.instance, "recorded", GROUPS).score(asset, "z")
    monkeypatch.setattr(matching, "_MANY_POINTS", 0)
    assert Scorer(piece.instance, "recorded", GROUPS).score(asset, "z").measures == pooled.measures


SEEDS = st.integers(0, 2**32 - 1)
SIZES = st.sampled_from([1, 2, 15, 16, 17, 256, 257, 700, 4097])
SIDES = st.tuples(*[st.sampled_from([0, 1, 30, 5000])] * 3)


@given(SEEDS, SIZES, SIZES, SIDES, SIDES, st.sampled_from([0, 40, 1e7]))
def test_the_tree_finds_what_scipys_does(seed, size, other_size, sides, other_sides, apart):
    random = np.random.default_rng(seed)
    ours = (random.random((size, 3)) * sides + apart).astype(np.float32).astype(float)
    theirs = (random.random((other_size, 3)) * other_sides).astype(np.float32).astype(float)
    ours, theirs = (in_order(np.hstack([one, unit(np.sin(one + 1))])) for one in (ours, theirs))
    distances, cosines = Tree(ours).nearest_in(Tree(theirs))
    expected, nearest = cKDTree(theirs[:, :3]).query(ours[:, :3], k=2)
    np.testing.assert_allclose(distances, expected[:, 0], rtol=1e-6)
    is_clear = expected[:, 1] > expected[:, 0] * (1 + 1e-6)
    products = abs((ours[:, 3:] * theirs[nearest[:, 0], 3:]).sum(axis=1))
    np.testing.assert_allclose(cosines[is_clear], products[is_clear], atol=1e-6)


@given(SEEDS, st.lists(st.integers(0, 60), min_size=1, max_size=4))
def test_thinning_keeps_each_cells_first_most_central_point(seed, sizes):
    random = np.random.default_rng(seed)
    cloud = random.random((sum(sizes), 7))
    cloud[:, :3] = random.choice([-2049, 0, 2048, 2**19], (len(cloud), 3))
    cloud[:, 6] = random.integers(0, 3, len(cloud))
    expected = {}
    for point in sorted(cloud.tolist(), key=lambda point: point[6]):
        expected.setdefault(tuple(point[:3]), point)
    kept = thinned(np.split(cloud, np.cumsum(sizes)[:-1]))
    assert sorted(kept.tolist()) == sorted(expected.values())
