"""What befalls a running job must reach neither the store nor a later run's tables."""

import errno
import os
import resource
import shutil
from contextlib import suppress

import numpy as np
import pytest
import trimesh
from PIL import Image
from support.tiny_study import TinyStudy, chair, file_bytes, write_asset

from objecttwin.base.digests import stamp
from objecttwin.base.errors import Mishap
from objecttwin.meshes.gltf import document, scene
from objecttwin.protocol import writing
from objecttwin.steps import freeze, score_instance


@pytest.fixture
def study(tmp_path):
    return TinyStudy(tmp_path, scenes=["a"])


def assert_as_if_fresh(study, folder="tables"):
    study.run()
    found = file_bytes(study.results / folder)
    shutil.rmtree(study.results)
    study.run()
    assert found == file_bytes(study.results / folder)


def run_with(study, module, name, before=lambda *_: None, after=lambda *_: None):
    """One run, in which something happens around each call of a function. It may well stop."""
    original = getattr(module, name)

    def disturbed(*arguments, **options):
        before(*arguments)
        result = original(*arguments, **options)
        after(*arguments)
        return result

    with pytest.MonkeyPatch.context() as patch, suppress(Mishap):
        patch.setattr(module, name, disturbed)
        study.run()


def write_gltf_chair(study, mesh):
    """Returns its buffer."""
    study.content["generators"]["made"]["assets"] = "assets/{scene}/{instance}.gltf"
    folder = study.folder / "assets" / "a"
    files = trimesh.exchange.gltf.export_gltf(mesh, merge_buffers=True)
    (folder / "chair_1.gltf").write_bytes(files.pop("model.gltf"))
    ((name, data),) = files.items()
    (folder / name).write_bytes(data)
    return folder / name


def test_an_asset_replaced_between_hashing_and_reading(study):
    asset = study.asset("a", "chair_1")
    original = asset.read_bytes()
    run_with(study, score_instance, "load_mesh", before=lambda _: write_asset(asset, chair(1.5)))
    asset.write_bytes(original)
    assert_as_if_fresh(study)


def test_a_buffer_replaced_after_reading(study):
    other = write_gltf_chair(study, chair(1.5)).read_bytes()
    buffer = write_gltf_chair(study, chair(0.3))
    run_with(study, score_instance, "load_mesh", after=lambda _: buffer.write_bytes(other))
    assert_as_if_fresh(study)


def test_depth_replaced_between_hashing_and_reading(study):
    frames = {path: path.read_bytes() for path in study.folder.glob("captures/a/depth/*")}

    def deepen(*_):
        for path in frames:
            depth_mm = np.array(Image.open(path))
            Image.fromarray(np.where(depth_mm, depth_mm + 5, 0)).save(path)

    run_with(study, freeze._RawScene, "freeze", before=deepen)
    for path, data in frames.items():
        path.write_bytes(data)
    assert_as_if_fresh(study)


def test_intrinsics_replaced_between_reading_and_hashing(study):
    path = study.folder / "captures/a/intrinsics.txt"
    other = np.loadtxt(path) + np.diag([1, 1, 0])
    run_with(study, freeze, "open_capture", after=lambda *_: np.savetxt(path, other))
    assert_as_if_fresh(study)


@pytest.mark.parametrize("error", [MemoryError(), OSError(errno.EIO, "Input/output error")])
@pytest.mark.parametrize("suffix", [".gltf", ".bin"])
def test_the_machines_fault_is_not_the_assets(study, monkeypatch, error, suffix):
    write_gltf_chair(study, chair())
    read_bytes, read_model = document.read_bytes, scene.read_model

    def failing(path, *more):
        if path.suffix == suffix:
            raise error
        return read_bytes(path, *more)

    def read_badly(path, **options):
        with monkeypatch.context() as patch:
            patch.setattr(document, "read_bytes", failing)
            return read_model(path, **options)

    monkeypatch.setattr(scene, "read_model", read_badly)
    with pytest.raises(Mishap, match=r"chair_1\.gltf"):
        study.run()
    monkeypatch.undo()
    study.run()
    assert study.table("instances", instance="chair_1", endpoint="anchor")[0]["status"] == "visible"


def test_links_to_files_alike_in_size_and_times_have_other_stamps(tmp_path):
    """Files that are unpacked together can share an mtime and, to the clock's tick, a ctime."""
    files, link = [tmp_path / "one", tmp_path / "two"], tmp_path / "link"
    for file in files:
        file.write_text(file.name)
    for _ in range(100):
        for file in files:
            os.utime(file, (1, 1))
        if len({file.stat().st_ctime_ns for file in files}) == 1:
            break
    stamps = set()
    for file in files:
        link.unlink(missing_ok=True)
        link.symlink_to(file)
        stamps.add(stamp([link], tmp_path))
    assert len(stamps) == 2


def test_a_photograph_cut_short_by_a_full_disk_is_not_kept(study):
    """Pillow, given a path, takes a JPEG's short last write for a whole one."""
    limits, save = resource.getrlimit(resource.RLIMIT_FSIZE), Image.Image.save
    write_scene = writing.write_scene

    def save_on_full_disk(image, target, *arguments, **options):
        is_photograph = image.mode == "RGB"
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]) if is_photograph else limits)
        save(image, target, *arguments, **options)
        if isinstance(target, os.PathLike):  # room is made a moment later
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    def write_on_full_disk(*arguments):
        try:
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(Image.Image, "save", save_on_full_disk)
                write_scene(*arguments)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    with pytest.MonkeyPatch.context() as patch, suppress(OSError):
        patch.setattr(writing, "write_scene", write_on_full_disk)
        study.run()
    assert_as_if_fresh(study, "frozen")
