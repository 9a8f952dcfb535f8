"""A colour camera with its own lens and pose, against a room that is ray-cast from both cameras."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from PIL import Image
from pydantic import ValidationError
from scipy.spatial.transform import Rotation
from support import layouts_room as room
from support.checking import check, paste, write_study
from support.layouts import LAYOUTS, as_domain, open_only

from objecttwin.api import instances
from objecttwin.assets.posing import pose_asset
from objecttwin.base.digests import file_digest
from objecttwin.base.files import write_json
from objecttwin.captures.capture import Frame, Instance
from objecttwin.captures.domains import Domain
from objecttwin.captures.scan_export import _vertex_colors
from objecttwin.check.color import find_color_fix
from objecttwin.check.overlay import backdrop
from objecttwin.controls.any6d_adapter import _registered
from objecttwin.formats.frozen.files import FORMAT_VERSION, SCENE_FILE, STUDY_FILE
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.settings import Protocol
from objecttwin.generators.keys import Generator
from objecttwin.geometry.camera import DepthImage
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import affine
from objecttwin.meshes.appearance import Appearance, with_alpha
from objecttwin.protocol.colour import ColourView
from objecttwin.protocol.freeze import Freezer
from objecttwin.protocol.reading import source_images
from objecttwin.protocol.stored import StoredInstances
from objecttwin.protocol.writing import write_scene

LENS = np.array([[72, 0, 82], [0, 72, 58], [0, 0, 1.0]])
POSE = affine(Rotation.from_rotvec([0.03, -0.05, 0.04]).as_matrix(), (-0.2, 0.05, 0.03))
BENCH = room.LABELS.index("bench")
DOMAIN = Domain(format="frames", root=".")


def things_seen(frame, pose=POSE, lens=LENS):
    return room.cast(room.world_from_camera(frame) @ np.linalg.inv(pose), lens)[1]


def frame_of(at, pose=POSE, lens=LENS):
    """It says nothing of its colour camera."""
    depth = DepthImage(room.stored_depth(at), 1000)
    pixels = room.PALETTE[things_seen(at, pose, lens)]
    camera = np.linalg.inv(room.world_from_camera(at))
    return Frame(at, camera, room.INTRINSICS, None, (), lambda: depth, lambda: pixels)


@cache
def stated(at):
    return replace(frame_of(at), color_intrinsics=LENS, color_from_depth=POSE)


def frozen_bench(folder, frame):
    """The jar hides part of it."""
    surface = room.surface("bench")
    bench = Instance("bench", "bench", Mesh(surface.vertices, surface.triangles))
    write_scene(folder, [bench], Freezer.of([frame], np.eye(3)[2], 0.05, Protocol()), None)
    study = {"format_version": FORMAT_VERSION, "occlusion": "recorded"}
    write_json(folder / STUDY_FILE, study | {"scene_sha256": file_digest(folder / SCENE_FILE)})
    index = SceneIndex(folder)
    instance = StoredInstances(index).read("bench")
    return index, instance, source_images(index, instance)


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return frozen_bench(tmp_path_factory.mktemp("frozen"), stated(2))


def share_of_bench(pixels):
    return (np.abs(pixels.astype(int) - room.PALETTE[BENCH]).max(axis=-1) < 80).mean()


def test_the_crop_is_what_the_colour_camera_sees_of_the_object(bench):
    *_, images = bench
    inside = images.cutout[images.cutout[..., 3] > 0, :3]
    assert share_of_bench(inside) > 0.98
    assert len(inside) == pytest.approx((things_seen(2) == BENCH).sum(), rel=0.03)


def test_the_photograph_and_source_camera_have_the_colour_cameras_pose(bench):
    index, instance, images = bench
    world_from_color = room.world_from_camera(2) @ np.linalg.inv(POSE)
    assert np.allclose(images.camera.camera_from_world @ world_from_color, np.eye(4))
    generator = Generator(assets="a.glb", frame="source_camera")
    posed = pose_asset(instance, instance.scan, generator)
    assert np.allclose(posed.world_from_asset["as_given"], world_from_color)
    opened = instances.Instance(instances.Opened(index, (), (), {}), instance)
    assert np.allclose(opened.world_from_source_camera, world_from_color)


def test_the_pose_is_recorded_and_hashed_only_where_it_is_set(bench, tmp_path):
    plain, *_ = frozen_bench(tmp_path, replace(stated(2), color_from_depth=None))
    assert "color_from_depth" not in plain.instances["bench"]["crop"]
    assert plain.geometry_digest("bench") != bench[0].geometry_digest("bench")


def test_the_colour_measures_take_the_objects_own_pixels(bench):
    _, instance, images = bench
    asset = Appearance(instance.scan, with_alpha(np.ones_like(instance.scan.vertices)))
    pictures = ColourView(instance, images, asset).pictures(np.eye(4))
    assert share_of_bench(pictures.photograph[pictures.overlap]) > 0.98
    assert pictures.overlap.sum() > 0.9 * (things_seen(2) == BENCH).sum()


def test_any6d_the_overlay_and_the_exported_scan_get_registered_colour(bench):
    _, instance, images = bench
    own = things_seen(2, np.eye(4), room.INTRINSICS) == BENCH
    v, u = np.nonzero(own)
    points = (np.c_[u, v, u * 0 + 1] @ np.linalg.inv(room.INTRINSICS).T) * room.depth_m(2)[
        own, None
    ]
    x, y, z = LENS @ room.moved(POSE, points).T
    column, row = np.rint([x / z, y / z]).astype(int)
    # Less what the colour camera cannot see.
    own[v, u] = np.pad(things_seen(2), ((0, 60), (0, 60)))[row, column] == BENCH
    assert share_of_bench(_registered(images, instance.source_view)[own]) > 0.98
    gray = backdrop(stated(2), room.SHAPE)[own]
    assert (np.abs(gray - room.PALETTE[BENCH] @ [0.299, 0.587, 0.114]) < 15).mean() > 0.95
    mesh = instance.scan
    colors = _vertex_colors(mesh.vertices[mesh.faces].mean(axis=1), [stated(2)], 0.02)
    assert share_of_bench(colors[(colors != 160).any(axis=1)]) > 0.88


@pytest.mark.parametrize(
    ("pose", "said"),
    [
        (affine(None, (25, 0, 0)), "in metres"),
        (affine(np.diag([1, -1, 1])), "mirror"),
        (affine(np.eye(3) * 1.1), "scale"),
        (affine(np.diag([1, -1, -1])), "OpenCV's axes"),
        (POSE.T, "row by row"),
    ],
)
def test_a_pose_that_no_sensor_has_is_refused(pose, said):
    with pytest.raises(ValidationError, match=said):
        Domain(format="frames", root=".", color_from_depth=pose.ravel().tolist())


def test_a_planted_lens_gets_no_baseline_and_an_earlier_scenes_keys_are_kept():
    frames = [frame_of(at, np.eye(4)) for at in room.TRACKED[::2]]
    wrong, near = {"color_intrinsics": (90, 90, 80, 60)}, {"color_intrinsics": (72.1, 72, 82, 58)}
    keys = find_color_fix(frames, DOMAIN, [wrong]).keys
    assert keys == {"color_intrinsics": pytest.approx((72, 72, 82, 58), abs=0.5)}
    assert find_color_fix(frames, DOMAIN, [wrong, near]).keys == near


def test_photographs_of_something_else_get_no_keys():
    frames = [replace(frame_of(at), read_color=stated(at + 5).read_color) for at in range(6)]
    assert find_color_fix(frames, DOMAIN) is None


def test_check_prints_a_planted_lens_and_baseline_and_is_then_quiet(tmp_path):
    domain = LAYOUTS["frames"](tmp_path)
    for frame in open_only(domain).frames:
        pixels = frame_of(frame.id, affine(None, (-0.08, 0, 0))).read_color()
        Image.fromarray(pixels).save(frame.sources[1].path, quality=95)
    study = write_study(tmp_path / "study.yaml", {"domains": {"room": domain}})
    said = check(study).stdout
    assert said.startswith("WARNING") and "not registered" in said
    lines = dict(line.split(": ") for line in paste(study, said))
    keys = {key: np.fromstring(text[1:-1], sep=",").tolist() for key, text in lines.items()}
    assert keys["color_intrinsics"] == pytest.approx((72, 72, 82, 58), abs=0.6)
    assert keys["color_from_depth"] == pytest.approx(affine(None, (-0.08, 0, 0)).ravel(), abs=0.01)
    assert find_color_fix(open_only(domain, **keys).frames, as_domain(domain, **keys)) is None
