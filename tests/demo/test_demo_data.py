"""The demo's files, read as its study file describes them, by plain loaders and not by ours."""

from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image
from ruamel.yaml import YAML

import objecttwin
from objecttwin.captures import parse_domain
from objecttwin.demo.writing import DOMAINS, demo_room, write_demo_data

STUDY = YAML(typ="safe").load(Path(__file__).parents[2] / "config" / "demo.yaml")
SCENE = "room_1"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    written = tmp_path_factory.mktemp("démo [1]")
    write_demo_data(written, scenes=1)
    return written


def located(folder, path):
    return folder / Path(path).relative_to("../demo")


def scene_files(folder, domain, key):
    section = STUDY["domains"][domain]
    return sorted((located(folder, section["root"]) / SCENE).glob(section[key]))


def asset_path(folder, generator, domain, instance):
    pattern = STUDY["generators"][generator]["assets"]
    return located(folder, pattern.format(domain=domain, scene=SCENE, instance=instance))


def read_frames(folder, domain):
    """Intrinsics, `camera_from_world` in OpenCV's axes, and depth in metres."""
    section = parse_domain(STUDY["domains"][domain])
    poses = np.reshape([np.loadtxt(p) for p in scene_files(folder, domain, "poses")], (-1, 4, 4))
    if section.pose_direction == "world_from_camera":
        poses = np.linalg.inv(poses)
    if section.camera_axes == "opengl":
        poses[:, 1:3] *= -1
    stored = np.array([Image.open(path) for path in scene_files(folder, domain, "depth")])
    (intrinsics,) = scene_files(folder, domain, "intrinsics")
    return np.loadtxt(intrinsics), poses, stored / section.depth_units_per_m


def read_scans(folder, domain):
    return {path.stem: trimesh.load_mesh(path) for path in scene_files(folder, domain, "objects")}


def scan_errors_m(folder, domain):
    """The share of pixels not measured, and the others' distance from the scans' render."""
    intrinsics, poses, depth_m = read_frames(folder, domain)
    whole = trimesh.util.concatenate(list(read_scans(folder, domain).values()))
    poses, depth_m = poses[::4], depth_m[::4]
    render = objecttwin.render_depth(
        whole.vertices, whole.faces, intrinsics, poses, depth_m.shape[1:]
    )
    return np.mean(depth_m == 0), np.abs(render - depth_m)[depth_m > 0]


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_a_second_run_writes_the_same_bytes_and_reports_each_scene(folder, tmp_path):
    progress = []
    write_demo_data(tmp_path, lambda *counts: progress.append(counts), scenes=1)
    assert contents(tmp_path) == contents(folder)
    assert progress == [(1, 2), (2, 2)]


def test_the_study_names_every_file(folder):
    assert tuple(STUDY["domains"]) == DOMAINS
    named = set()
    for domain in DOMAINS:
        for key in ("color", "depth", "intrinsics", "poses", "objects"):
            named.update(scene_files(folder, domain, key))
        _, poses, depth_m = read_frames(folder, domain)
        assert len(poses) == len(depth_m) == len(scene_files(folder, domain, "color")) > 8
        for instance in read_scans(folder, domain):
            for generator in ("true_mesh", "other_proportions"):
                named.add(asset_path(folder, generator, domain, instance))
    assert {folder / path for path in contents(folder)} <= named


def test_clean_scans_agree_with_the_depth_to_its_rounding(folder):
    unmeasured, errors_m = scan_errors_m(folder, "clean")
    assert unmeasured == 0
    assert np.mean(errors_m < 0.0006) > 0.95


def test_noisy_scans_agree_with_the_depth_only_roughly(folder):
    unmeasured, errors_m = scan_errors_m(folder, "noisy")
    assert 0.01 < unmeasured < 0.15
    assert 0.005 < np.median(errors_m) < 0.025
    assert np.mean(errors_m < STUDY["domains"]["noisy"]["tolerance_m"]) > 0.85


def test_scans_lack_undersides_and_backs_against_walls(folder):
    room, _ = demo_room("clean", 0)
    scans = read_scans(folder, "clean")
    assert {"floor", "wall_1", *room.pieces} <= set(scans)
    seen_shares = []
    for instance, piece in room.pieces.items():
        scan, whole = scans[instance], piece.shape.mesh()
        seen_shares.append(scan.area / trimesh.Trimesh(whole.vertices, whole.faces).area)
        below_the_cameras = scan.triangles_center[:, 2] < 1.4
        assert scan.face_normals[below_the_cameras, 2].min() > -0.9
    assert min(seen_shares) > 0.3
    assert np.median(seen_shares) < 0.8
    for instance in ("sofa_1", "shelf_1"):
        piece = room.pieces[instance]
        scan = scans[instance].apply_transform(np.linalg.inv(piece.world_from_piece))
        assert scan.face_normals[:, 1].min() < -0.99
        assert scan.face_normals[:, 1].max() < 0.01


@pytest.mark.parametrize(("domain", "slack_m"), [("clean", 0.0002), ("noisy", 0.05)])
def test_a_true_mesh_is_its_scans_object_y_up_with_its_front_to_z(folder, domain, slack_m):
    scans = read_scans(folder, domain)
    for instance, piece in demo_room(domain, 0)[0].pieces.items():
        asset = trimesh.load_mesh(asset_path(folder, "true_mesh", domain, instance))
        assert asset.extents.max() == pytest.approx(1)
        assert asset.bounds.mean(axis=0) == pytest.approx(0, abs=1e-6)
        assert asset.visual.kind == "vertex"
        x, y, z = (asset.triangles * piece.size.z / asset.extents[1]).transpose(2, 0, 1)
        triangles = np.stack([x, -z, y + piece.size.z / 2], axis=2)
        points = scans[instance].triangles_center
        points = trimesh.transform_points(points, np.linalg.inv(piece.world_from_piece))
        for point in points[:: max(1, len(points) // 15)]:
            nearest = trimesh.triangles.closest_point(triangles, np.tile(point, (len(x), 1)))
            assert np.linalg.norm(nearest - point, axis=1).min() < slack_m, instance


def test_lookalikes_have_other_proportions_and_about_a_fifth_are_missing(folder):
    found = []
    for domain in DOMAINS:
        for instance in demo_room(domain, 0)[0].pieces:
            path = asset_path(folder, "other_proportions", domain, instance)
            found.append(path.exists())
            if path.exists():
                true_mesh = trimesh.load_mesh(asset_path(folder, "true_mesh", domain, instance))
                stretch = trimesh.load_mesh(path).extents / true_mesh.extents
                assert stretch.max() / stretch.min() > 1.15
    assert 0.7 < np.mean(found) < 0.9
