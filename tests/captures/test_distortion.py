"""A room seen through COLMAP's lenses is read as the same room through a pinhole."""

import json

import numpy as np
import pytest
from PIL import Image
from pydantic import ValidationError
from support import layouts_room as room
from support.checking import check, write_study
from support.clicking import SCENE, true_ids, unlabelled
from support.layouts import as_domain, frames, open_only
from support.layouts_files import put_image
from support.tiny_study import read_rows, run_in_process

from objecttwin.captures.capture import Frame
from objecttwin.captures.distortion import distortion_of
from objecttwin.captures.undistorting import undistorted
from objecttwin.check.lens import find_bending
from objecttwin.geometry.camera import DepthImage

BARREL = "OPENCV", [-0.1, 0.01, 0.004, -0.003]


def rays_through(model, coefficients, shape=room.SHAPE):
    pycolmap = pytest.importorskip("pycolmap")
    (fx, _, cx), (_, fy, cy), _ = room.color_intrinsics(shape)
    size = {"width": shape[1], "height": shape[0]}
    camera = pycolmap.Camera(model=model, params=[fx, fy, cx, cy, *coefficients], **size)
    pixels = np.indices(shape)[::-1].reshape(2, -1).T.astype(float)
    return np.dstack([camera.cam_from_img(pixels).reshape(*shape, 2), np.ones(shape)])


def distort(folder, *lens, numbers=range(room.FRAMES)):
    """Takes the images of a `frames` room again, through a lens. Gives each frame's ids."""
    scene, rays, seen = folder / "captures" / SCENE, rays_through(*lens), []
    for frame in numbers:
        depth_m, ids = room.cast_rays(room.world_from_camera(frame), rays)
        put_image(scene / "depth" / f"{frame}.png", np.rint(depth_m * 1000).astype(np.uint16))
        put_image(scene / "color" / f"{frame}.png", room.PALETTE[ids])
        seen.append(ids)
    return seen


def frame_of(values, lens):
    intrinsics = room.INTRINSICS
    reads = lambda: DepthImage(values, 1), lambda: np.full((*room.SHAPE, 3), 99, np.uint8)
    return undistorted(
        Frame(0, np.eye(4), intrinsics, None, (), *reads, distortion=lens, color_distortion=lens)
    )


@pytest.mark.parametrize(
    ("model", "coefficients", "typed"),
    [
        (*BARREL, [BARREL[1]]),
        ("FULL_OPENCV", [0.2, 0.1, 0, 0.01, 0.02, 0.3, 0.1, 0.03], "0.2 0.1 0 0.01 .02 .3 .1 .03"),
        (
            "OPENCV_FISHEYE",
            [0.2, 0.1, 0, 0.01],
            {"Model": "Fisheye", "K1": 0.2, "k2": 0.1, "k4": 0.01},
        ),
    ],
)
def test_images_become_a_pinholes(tmp_path, model, coefficients, typed):
    domain = frames(tmp_path)
    distort(tmp_path, model, coefficients, numbers=[0])
    for keys, is_right in (({"distortion": typed}, True), ({"distortion": "None"}, False)):
        frame = open_only(domain, **keys).frames[0]
        error_m = np.abs(frame.read_depth().metres() - room.depth_m(0))[room.depth_m(0) > 0]
        # The nearest pixel alone would be 5 mm off on this floor.
        assert (np.quantile(error_m, 0.85) < 0.0015) == is_right
        assert (np.abs(frame.read_color() - room.color(0).astype(int)).mean() < 2) == is_right


def test_nerfstudios_k4_is_a_fourth_radial_term():
    lens = distortion_of("polynomial", {"k1": 0.5, "k4": 0.25}, "")
    assert lens.bent(np.array([2.0]), np.array([0.0]))[0] == 2 * (1 + 0.5 * 4 + 0.25 * 256)


@pytest.mark.parametrize("levels", [(0, 1, 1.004), (0, 1, 2, 3)])
def test_depth_is_never_blended_across_an_edge_or_a_hole(levels):
    levels = np.float32(levels)
    values = np.random.default_rng(0).choice(levels, room.SHAPE)
    found = frame_of(values, distortion_of("opencv", {"k1": -0.1}, "")).read_depth().values
    assert np.array_equal(np.unique(found), levels)


@pytest.mark.parametrize(("k1", "reach"), [(-0.5, (2 / 3) ** 0.5), (0.2, None)])
def test_what_the_lens_does_not_show_is_not_measured(k1, reach):
    """Beyond the rim, and beyond where r + k1 r^3 turns back."""
    lens = distortion_of("opencv", {"k1": k1}, "")
    frame = frame_of(np.ones(room.SHAPE, np.uint16), lens)
    found, is_lit = frame.read_depth().values, frame.read_color().all(axis=2)
    y, x = (np.indices(room.SHAPE) - room.INTRINSICS[1::-1, 2, None, None]) / 80
    factor = 1 + k1 * (x * x + y * y)
    shown = np.hypot(x, y) < reach if reach else (abs(x) * factor < 1) & (abs(y) * factor < 0.75)
    assert 0.5 < shown.mean() < 0.9
    assert (found == shown).mean() > 0.998
    assert np.array_equal(frame.read_ignored(), found == 0)
    assert is_lit[found > 0].mean() > 0.998 and is_lit[~shown].mean() < 0.3


def test_rendered_depth_ends_where_the_lens_does(tmp_path):
    frame = open_only(frames(tmp_path), depth_origin="rendered", distortion=0.2).frames[0]
    depth_m = frame.read_depth().metres()
    assert not (depth_m[:, 0].any() or frame.read_color()[:, 0].any() or frame.distortion)
    np.testing.assert_allclose(depth_m[60:100, 80], room.depth_m(0)[60:100, 80], atol=1e-4)


def test_colour_can_have_a_lens_of_its_own_and_rays_are_the_pinholes(tmp_path):
    domain, rays = frames(tmp_path), rays_through(*BARREL)
    along_m = room.cast_rays(room.world_from_camera(0), rays)[0] * np.linalg.norm(rays, axis=2)
    put_image(tmp_path / "captures" / SCENE / "depth/0.png", np.rint(along_m * 1000).astype("u2"))
    keys = {"distortion": BARREL[1], "color_distortion": [], "depth_along": "ray"}
    frame = open_only(domain, **keys).frames[0]
    assert np.array_equal(frame.read_color(), room.color(0))
    assert np.quantile(np.abs(frame.read_depth().metres() - room.depth_m(0)), 0.85) < 0.0015


def test_masks_are_undistorted_with_their_images(tmp_path):
    domain, number = unlabelled(tmp_path), room.LABELS.index("chair")
    for frame, ids in enumerate(distort(tmp_path, "OPENCV", [-0.2, 0.03, 0, 0], numbers=[5, 6]), 5):
        mask = np.kron(ids == number, np.ones((2, 2))).astype(np.uint8)
        Image.fromarray(mask).save(tmp_path / f"{frame}.png")
    keys = {"masks": str(tmp_path / "*.png"), "distortion": [-0.2, 0.03]}
    (chair,) = open_only(domain, **keys).read_scan().instances
    found, true = chair.mask_in(6), true_ids(6, (240, 320)) == number
    assert (found & true).sum() / (found | true).sum() > 0.97


def test_scores_stay_and_the_lens_is_recorded_and_noticed(tmp_path, no_colour_fit):
    domains = {name: frames(tmp_path / name) for name in ("pinhole", "stated")}
    distort(tmp_path / "stated", *BARREL)
    study = write_study(tmp_path / "study.yaml", {"domains": {"unsaid": domains["stated"]}})
    (warning,) = (line for line in check(study).stdout.splitlines() if "WARNING" in line)
    assert "unsaid/" in warning and ("about -0.1." in warning or "about -0.08." in warning)
    domains["stated"]["distortion"] = BARREL[1]
    assert not any(find_bending(open_only(domain).frames) for domain in domains.values())
    content = {"domains": domains, "generators": {"box": {"baseline": "box"}}}
    content |= {"scoring": {"fitted": False, "surface": False}, "statistics": {"replicates": 100}}
    run_in_process(write_study(study, content), results := tmp_path / "results")
    pinhole, stated = (
        [row["mask_iou"] for row in read_rows(results / "tables/instances.parquet", domain=name)]
        for name in domains
    )
    np.testing.assert_allclose(np.mean(stated), np.mean(pinhole), atol=0.01)
    records = [
        json.loads(next(results.glob(f"frozen/{n}/*/scene.json")).read_text()) for n in domains
    ]
    assert "undistorted" not in records[0]
    depth, color = records[1]["undistorted"]
    assert (depth["image"], color["image"], depth["frames"]) == ("depth", "color", room.TRACKED)
    assert [depth[key] for key in ("model", "k1", "p2")] == ["opencv", -0.1, -0.003]


@pytest.mark.parametrize(
    ("typed", "told"),
    [
        ({"model": "FOV"}, "fov"),
        ({"model": "fisheye", "p1": 0.1}, "fisheye has no p1"),
        ([0.1, 0.2, 0.3], "ambiguous"),
        (["-0", "1", "0", "02"], "decimals with a point"),
        ("fisheye", "model: fisheye, k1"),
        ([0.1] * 12, "thin-prism"),
    ],
)
def test_a_lens_that_we_do_not_know_is_refused(typed, told):
    keys = {"format": "polycam", "root": "."}
    with pytest.raises(ValidationError, match=f"(?i){told}"):
        as_domain(keys, distortion=typed)
