"""Depth along the ray, and colour that lies otherwise than the depth: refused, named and mended."""

import numpy as np
import pytest
from PIL import Image
from support import layouts_room as room
from support.checking import change_depth, check, paste, write_study
from support.layouts import LAYOUTS, as_domain, open_only

from objecttwin import captures
from objecttwin.base.errors import InputError
from objecttwin.captures.ray_depth import bends_planes
from objecttwin.formats.settings import Protocol
from objecttwin.geometry.camera import DepthImage
from objecttwin.protocol.agreement import require_agreement
from objecttwin.protocol.freeze import Freezer, take_inventory

FORMATS = ["bop", "scannet_python", "polycam"]


def ray_lengths(intrinsics=room.INTRINSICS):
    v, u = np.indices(room.SHAPE)
    return np.hypot(1, np.hypot(u - intrinsics[0, 2], v - intrinsics[1, 2]) / intrinsics[0, 0])


def images(domain, at):
    """The depth (0) or colour (1) files."""
    return [frame.sources[at].path for frame in open_only(domain).frames]


def change_color(domain, change):
    for path in images(domain, 1):
        Image.fromarray(change(np.array(Image.open(path)))).save(path, quality=95)


def mended(folder, domain):
    study = write_study(folder / "study.yaml", {"domains": {"room": domain}})
    said = check(study).stdout
    lines = paste(study, said)
    assert "Faults: 0. Warnings: 0." in check(study).stdout, said
    return said, lines


def frozen(domain, **keys):
    capture, settings = open_only(domain, **keys), Protocol()
    scan = capture.read_scan()
    kept = [one for one in take_inventory(scan.instances, None, None, settings) if not one.left_out]
    require_agreement(kept, capture.frames, 0.05, settings)
    return list(Freezer.of(capture.frames, scan.up, 0.05, settings).freeze(kept))


@pytest.mark.parametrize("layout", FORMATS)
def test_ray_length_is_refused_and_its_key_gives_camera_z(tmp_path, layout):
    domain = LAYOUTS[layout](tmp_path)
    z_m = open_only(domain).frames[0].read_depth().metres()
    change_depth(images(domain, 0), lambda depth: depth * ray_lengths())
    with pytest.raises(InputError, match="depth_along"):
        frozen(domain)
    depth = open_only(domain, depth_along="ray").frames[0].read_depth()
    assert np.abs(depth.metres() - z_m).max() < 0.00051


def test_check_prints_the_key_for_ray_length_beside_another(tmp_path):
    domain = LAYOUTS["frames"](tmp_path)
    change_depth(images(domain, 0), lambda depth: depth * ray_lengths() * 5)
    assert mended(tmp_path, domain)[1] == ["depth_units_per_m: 5000", "depth_along: ray"]


def test_check_takes_back_a_wrong_depth_along(tmp_path):
    domain = LAYOUTS["frames"](tmp_path) | {"depth_along": "ray"}
    assert mended(tmp_path, domain)[1] == ["depth_along: z"]


@pytest.mark.parametrize("focal_px", [60, 130, 270])
def test_a_noisy_table_shows_ray_length_through_any_lens(focal_px):
    intrinsics = np.array([[focal_px, 0, 79.5], [0, focal_px, 59.5], [0, 0, 1]])
    rng = np.random.default_rng(0)
    z_m = 1 / (1 + 0.6 * (np.indices(room.SHAPE)[0] - 59.5) / focal_px)
    for values, is_bent in ((z_m, False), (z_m * ray_lengths(intrinsics), True)):
        noisy = DepthImage(values + rng.normal(0, 0.002, room.SHAPE), 1)
        assert bends_planes([(noisy, intrinsics)]) == is_bent
    assert not bends_planes([(DepthImage(rng.uniform(1, 2, room.SHAPE), 1), intrinsics)])


@pytest.mark.parametrize("layout", FORMATS)
def test_turned_color_is_refused_and_its_key_gives_the_same_camera_and_pixels(tmp_path, layout):
    domain = LAYOUTS[layout](tmp_path)
    before = open_only(domain).frames[0]
    pixels = before.read_color()
    change_color(domain, np.rot90)
    with pytest.raises(InputError, match="color_turn_deg"):
        frozen(domain)
    after = open_only(domain, color_turn_deg=-90).frames[0]
    assert np.abs(after.read_color().astype(int) - pixels).mean() < 2
    cameras = (one.intrinsics_of_color(room.SHAPE, pixels.shape) for one in (before, after))
    assert np.array_equal(*cameras)


@pytest.mark.parametrize(
    ("change", "verdict", "lines"),
    [
        (lambda pixels: pixels[::-1, ::-1], "WARNING", ["color_turn_deg: 180"]),
        (lambda pixels: pixels[15:-15], "FAULT", ["color_intrinsics: [80, 80, 79.5, 44.5]"]),
        (
            lambda pixels: np.rot90(np.pad(pixels, ((0, 0), (27, 27), (0, 0))), -1),
            "FAULT",
            ["color_turn_deg: 90", "color_intrinsics: [80, 80, 106.5, 59.5]"],
        ),
    ],
)
def test_check_prints_the_keys_for_the_color(tmp_path, change, verdict, lines):
    domain = LAYOUTS["frames"](tmp_path)
    change_color(domain, change)
    said, pasted = mended(tmp_path, domain)
    assert said.startswith(verdict) and pasted == lines


def test_wider_color_is_refused_and_its_camera_gives_crops_of_the_object(tmp_path):
    domain = LAYOUTS["replica_vmap"](tmp_path)
    change_color(domain, lambda pixels: pixels[15:-15])
    with pytest.raises(InputError, match=r"160 x 90 and its depth 160 x 120.*color_intrinsics"):
        frozen(domain)
    for one in frozen(domain, color_intrinsics=(80, 80, 79.5, 44.5)):
        inside = one.crop.cutout[one.crop.cutout[..., 3] > 0, :3]
        own = (inside == room.PALETTE[room.LABELS.index(one.instance.label)]).all(axis=1)
        assert own.mean() > 0.97


def test_a_zipped_scene_beside_others_is_named(tmp_path):
    domain = LAYOUTS["frames"](tmp_path)
    root = as_domain(domain).root
    for name in ("hall", *captures.list_scenes(as_domain(domain))):
        (root / f"{name}.zip").touch()
    said = check(write_study(tmp_path / "study.yaml", {"domains": {"room": domain}})).stdout
    assert "unpack hall.zip." in said
