"""Real Blender: .blend files, its evaluation of animations, and its renders."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image
from scipy.spatial import KDTree
from support.box_scenes import CUBE, CUBE_FACES, GEOMETRY, THREE, animate, box, save, similarity
from support.mesh_files import Gltf

from objecttwin.base.errors import InputError
from objecttwin.scene_bench.blender import find_blender
from objecttwin.scene_bench.scene import read_gltf
from objecttwin.scene_bench.settings import Settings

pytestmark = pytest.mark.skipif(not shutil.which("blender"), reason="Blender is not installed")

START = ["blender", "-b", "--factory-startup", "--python-exit-code", "1", "--python-expr"]
# Blender itself makes the scene and its GLB twin.
MAKE_TWINS = """
import sys, bpy, numpy
vars(numpy).setdefault("bool", bool)
blend, glb, marker = sys.argv[-3:]
scene = bpy.context.scene  # with a cube, a camera and a light
scene.render.resolution_x, scene.render.resolution_y, scene.frame_end = 300, 200, 25
scene.camera.data.lens, scene.view_settings.exposure = 30, 3
if hasattr(scene.render.image_settings, "media_type"):
    scene.render.image_settings.media_type = "VIDEO"
scene.render.image_settings.file_format = "FFMPEG"
cube = scene.objects["Cube"]
cube.scale = (1, 0.6, 0.4)
cube.modifiers.new("", "BEVEL")
for frame, x in ((1, 0), (25, 1.5)):
    cube.location.x = x
    cube.keyframe_insert("location", frame=frame)
bpy.ops.mesh.primitive_cone_add(vertices=7, location=(-2, -1, 0), rotation=(0.3, 0.2, 0))
cone = bpy.context.object
bpy.ops.mesh.primitive_cube_add(size=0.5, location=(0, 0, 1.3))
bpy.context.object.parent = cone
bpy.ops.mesh.primitive_monkey_add(size=1.5, location=(1, 2.5, 0.5))
bpy.context.object.hide_set(True)  # in the viewport alone
bpy.ops.mesh.primitive_cube_add(size=30)
bpy.context.object.hide_render = True
script = bpy.data.texts.new("script.py")
script.write(f"open({marker!r}, 'w')")
script.use_module = True
bpy.ops.wm.save_as_mainfile(filepath=blend)
bpy.ops.export_scene.gltf(filepath=glb, export_apply=True, export_cameras=True, use_renderable=True)
"""


@pytest.fixture(scope="module", autouse=True)
def _keep_bytecode(tmp_path_factory):
    """A packaged Blender may come with none, and then compiles its scripts at every start."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        patch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.mktemp("bytecode")))
        yield


@pytest.fixture(scope="module")
def blender():
    return find_blender("blender")


def coverage(bench, model, role, frame=0):
    picture = Image.open(bench.out / "samples" / model / "a" / "renders" / f"{role}_{frame}.png")
    return np.asarray(picture)[..., 1] < 255


def overlap(a, b):
    return (a & b).sum() / (a | b).sum()


def test_a_blend_file_scores_as_its_glb_twin_and_runs_no_script(bench, tmp_path):
    files = [bench.root / model / "a" / f"scene.{model}" for model in ("blend", "glb")]
    for file in files:
        file.parent.mkdir(parents=True)
    subprocess.run([*START, MAKE_TWINS, "--", *files, tmp_path / "ran"], check=True)
    save(bench.root / "gt" / "a", [*THREE, box((0, 0, 0), (2, 1, 1), to=(1, 0, 0))])
    assert bench.run({"alignment": "none"}, blender_bin="blender") is None
    for metric in GEOMETRY:
        assert 0.05 < bench.value(metric, "blend") < 0.9
        assert bench.value(metric, "blend") == pytest.approx(bench.value(metric, "glb"), abs=1e-5)
    assert bench.json()["blender_version"].startswith("Blender ")

    # As the truth, with its own camera; its own light and exposure must not count.
    shutil.rmtree(bench.root / "gt")
    (bench.root / "blend").rename(bench.root / "gt")
    settings, metrics = {"frames": 2, "render_samples": 8}, ["geometry", "photometric_loss"]
    assert bench.run(settings, metrics, blender_bin="blender") is None
    assert min(bench.value(metric, "glb") for metric in GEOMETRY) > 1 - 1e-5
    assert bench.value("photometric_loss", "glb") < 0.02
    assert bench.json()["renderer"].startswith("cycles (Blender ")
    assert not (tmp_path / "ran").exists()
    in_cycles = [coverage(bench, "glb", "truth", frame) for frame in (0, 1)]

    # Our renderer sees the same from the twin's camera, and no render of Blender's is reused.
    shutil.rmtree(bench.root / "gt")
    shutil.copytree(bench.root / "glb", bench.root / "gt")
    assert bench.run(settings, metrics) is None
    assert bench.json()["renderer"] == "builtin"
    ours = [coverage(bench, "glb", "truth", frame) for frame in (0, 1)]
    assert min(map(overlap, ours, in_cycles)) > 0.8 > overlap(ours[0], in_cycles[1])


def test_blender_renders_the_aligned_prediction(bench):
    boxes = [*THREE, box((0, 2, 0), to=(2, 2, 0), colour=3), box((0, -2, 0), to=(-2, -2, 0))]
    save(bench.root / "gt" / "a", boxes, camera=True)
    save(bench.root / "m" / "a", boxes, similarity(2))
    settings = {"frames": 2, "render_samples": 8}
    assert bench.run(settings, ["photometric_loss"], blender_bin="blender") is None
    assert bench.value("photometric_loss") < 0.01
    # Both animations play: at z = 0 a unit is 5 pixels from (30, 20).
    last = coverage(bench, "m", "prediction", 1)
    assert [last[10, 40], last[30, 20], last[10, 30], last[30, 30]] == [True, True, False, False]


def test_later_animations_keep_their_times(blender, tmp_path):
    gltf = Gltf()
    for number, times_s in enumerate([(0, 1), (0, 1), (0.3, 0.8)]):
        node = gltf.add("nodes", mesh=gltf.mesh(CUBE, CUBE_FACES))
        animate(gltf, node, "translation", times_s, [(0, 2 * number, 0), (9, 2 * number, 0)])
    gltf.json["scenes"] = [{"nodes": [0, 1, 2]}]
    (path := tmp_path / "scene.glb").write_bytes(gltf.glb())
    ours = read_gltf(path, Settings(), None)
    theirs = blender.read(path, Settings(), None)
    assert theirs.times_s == pytest.approx(ours.times_s)
    for a, b in zip(ours.wholes, theirs.wholes, strict=True):
        assert KDTree(a.vertices).query(b.vertices)[0].max() < 1e-3


APPEND_AND_LINK = """
import sys, bpy
library, *scenes = sys.argv[-3:]
bpy.ops.wm.save_as_mainfile(filepath=library)
for path, is_linked in zip(scenes, (False, True)):
    bpy.ops.wm.read_factory_settings()
    cube = {"directory": library + "/Object/", "filename": "Cube"}
    bpy.ops.wm.append(**cube, do_reuse_local_id=True)
    if is_linked:
        bpy.ops.wm.link(**cube)
    bpy.ops.wm.save_as_mainfile(filepath=path)
"""


def test_a_file_elsewhere_is_refused_only_if_it_is_read(blender, tmp_path):
    (tmp_path / "a").mkdir()
    files = [tmp_path / f"{name}.blend" for name in ("library", "a/appended", "a/linked")]
    subprocess.run([*START, APPEND_AND_LINK, "--", *files], check=True)
    assert len(blender.read(files[1], Settings(), None).names) == 2
    with pytest.raises(InputError, match=r"library\.blend, outside its folder"):
        blender.read(files[2], Settings(), None)


def test_a_damaged_blend_file_fails_alone(bench):
    for model in ("gt", "m"):
        save(bench.root / model / "a", THREE)
    (bench.root / "bad" / "a").mkdir(parents=True)
    (bench.root / "bad" / "a" / "scene.blend").write_text("not a scene")
    assert bench.run(blender_bin="blender", allow_partial=True) is None
    assert "scene.blend: is refused by Blender" in json.dumps(bench.json()["missing_rows"])
    assert list(bench.rows()) == [("m", "a")]


@pytest.mark.parametrize(
    "name", ["AnimatedMorphCube", "BoxAnimated", "RiggedSimple", "SimpleMorph", "SimpleSkin"]
)
def test_khronos_animations_agree_with_blenders_evaluation(blender, real_data, name):
    path = min((real_data / "gltf_samples" / name).glob("glTF-[BE]*/*.gl*"))
    # Blender blends a rotation's keys along the chord and glTF along the arc. Over BoxAnimated's
    # half turn, from 1.25 s to 2.5 s, the two meet only at the ends and the middle.
    times_s = [0, 0.4, 1, 1.25, 1.875, 2.5, 3, 3.6] if name == "BoxAnimated" else None
    ours = read_gltf(path, Settings(), times_s)
    theirs = blender.read(path, Settings(), ours.times_s)
    assert len(ours.wholes) == len(theirs.wholes) == 8
    assert len(ours.names) == len(theirs.names)

    def gap(a, b):
        return max(KDTree(x.vertices).query(y.vertices)[0].max() for x, y in ((a, b), (b, a)))

    assert max(map(gap, ours.wholes, theirs.wholes)) < 1e-3 * ours.size
    assert max(gap(ours.wholes[0], later) for later in ours.wholes) > 0.05 * ours.size
