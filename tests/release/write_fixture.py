"""Writes `written_by_5350289.tar.xz`. Run it with the release, commit 5350289, and no other.

It imports that commit's internals and test servers, and is kept to show how the archive was made.
Never write the archive again to make a test pass: it stands for the folders that users have kept.

Records hold the host's name and absolute paths, so give it neutral ones. As root, with
the release checked out and installed in /srv/objecttwin:

    unshare --uts sh -c 'hostname example && PYTHONPATH=/srv/objecttwin/tests \\
        /srv/objecttwin/.venv/bin/python tests/release/write_fixture.py /srv/example'
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from hashlib import sha256
from lzma import PRESET_EXTREME
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image
from support import edit_server, task_server
from support.tiny_study import block, chair, furniture, posed, ring, write_scene

import objecttwin

RELEASE = "5350289"
HERE = Path(__file__).resolve().parent
CHECKOUT = Path(objecttwin.__file__).parents[2]
SCENES = ("007", "den")

STUDY = """\
domains:
  room:
    format: frames
    root: captures
    color: color/*.png
    depth: depth/*.png
    depth_units_per_m: 1000
    intrinsics: intrinsics.txt
    poses: poses/*.txt
    pose_direction: camera_from_world
    objects: objects/*.obj
    up: z
    exclude: {hallway: tracking was lost}
protocol: {crop_min_px: 8}
"""
GENERATING = """\
max_requests: 8
completion: {service: openai, model: painter-1, base_url: 'EDITS/v1', concurrency: 1, poll_s: 0.01}
generators:
  bought: {service: tripo, base_url: 'TASKS', concurrency: 1, poll_s: 0.01}
"""
THE_REST = """\
  local: {service: command, command: [sh, make_mesh.sh, '{image}', '{output}', '{seed}']}
  made: {assets: 'made/{domain}/{scene}/{instance}.*', frame: world, from_inputs: true}
  listed: {assets: listed/meshes.csv}
  box: {baseline: box}
controls:
  hybrid: {cells: [room/made]}
  one_view_fit: {cells: [room/made], hypotheses: 24}
  best_pose: {cells: [room/made, room/listed]}
  best_stretch: {cells: [room/made]}
sensitivity: {tolerance_factors: [2], views: [3]}
report: {pictures: 1}
"""
SHEET = """\
scene,instance,path,up
007,chair_1,chair.obj,z
007,crate_1,crate.stl,z
den,chair_1,chair.gltf,
den,crate_1,empty.glb,
"""
MAKE_MESH = """\
echo "$3" >> calls.txt
cp meshes/chair.glb "$2"
"""


def run(*arguments, status=0):
    done = subprocess.run([sys.executable, "-m", "objecttwin", *arguments], check=False)
    assert done.returncode == status, arguments


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)


def write_meshes():
    """One chair in each format that `load_mesh` reads. The glTF files move it by a node."""
    for suffix in ("obj", "ply", "stl"):
        write(f"meshes/chair.{suffix}", chair().export(file_type=suffix))
    scene = trimesh.Scene()
    turn = trimesh.transformations.rotation_matrix(-1.5707963267948966, [1, 0, 0], (0, 1, 0))
    scene.add_geometry(chair(0.7), transform=turn)
    write("meshes/chair.glb", scene.export(file_type="glb"))
    files = trimesh.exchange.gltf.export_gltf(scene, embed_buffers=True)
    write("meshes/chair.gltf", files["model.gltf"])


def write_assets():
    """After the crops, so that `from_inputs` links them. `made` lacks the den's crate."""
    write("listed/meshes.csv", SHEET)
    write("listed/crate.stl", block((0.7, 0.3, 0.5), (0, 0, 0)).export(file_type="stl"))
    write("listed/empty.glb", b"")
    for name in ("chair.obj", "chair.gltf"):
        shutil.copy(f"meshes/{name}", "listed")
    for variant, scene in enumerate(SCENES):
        for instance, mesh in furniture(variant).items():
            near = posed(mesh, 0.05, (0.02, -0.01, 0)).apply_scale((1.03, 1.1, 0.8))
            write(f"made/room/{scene}/{instance}.ply", near.export(file_type="ply"))
    Path("made/room/den/crate_1.ply").unlink()
    write("make_mesh.sh", MAKE_MESH)


def write_results():
    for variant, scene in enumerate(SCENES):
        write_scene(Path("captures", scene), furniture(variant), ring(6))
    for path in Path("captures").glob("*/color/*.png"):  # faint bands, which compress well
        band = np.asarray(Image.open(path.parents[1] / "depth" / path.name)) // 700
        Image.fromarray((band[..., None] % 2 * 6 + (140, 128, 120)).astype(np.uint8)).save(path)
    write("captures/hallway/notes.txt", "Tracking was lost.\n")
    write("study.yaml", STUDY)
    run("freeze", "study.yaml", "-c1")
    write_assets()
    os.environ |= {"TRIPO_API_KEY": task_server.KEY, "OPENAI_API_KEY": edit_server.KEY}
    with task_server.TaskServer() as tasks, edit_server.EditServer() as edits:
        generating = GENERATING.replace("TASKS", tasks.url).replace("EDITS", edits.url)
        write("study.yaml", STUDY + generating + THE_REST)
        tasks.polls_needed = 0
        tasks.inject("poll", task_server.success(task_id="task-0", status="failed"))
        # Forced, so that the program's results are of a take that only the records name.
        run("run", "study.yaml", "-c1", "--forcerun", "generate_scene")
        run("run", "study.yaml", "-c1", "--sensitivity")
        run("store", "results", "--prune")

        # Another study shares the store, and leaves a request of unknown outcome in it.
        write("other.yaml", STUDY + generating.replace("tripo,", "tripo, seed: 7,"))
        tasks.inject("create", *[task_server.error(500, 1000)] * 4)
        run("run", "other.yaml", "--results", "other", "--store", "results/store", "-c1", status=1)
        shutil.rmtree("other")
        Path("other.yaml").unlink()
    run("export", "results", "--generator", "made")
    run("export", "results", "--best", "--with-scan")
    run("audit", "results", "--recompute", "2", "--write-lock", "room.lock.json")


def write_bench_scene(folder, error, travel_m):
    from objecttwin.assets.files.appearance import Appearance
    from objecttwin.assets.files.gltf.writing import Node, write_glb
    from objecttwin.geometry.mesh import Mesh

    things = {
        "chair": posed(chair(0.5 + error), 0.4 + error, (-0.9, 0.1, 0)),
        "crate": posed(block((0.7, 0.4 + error, 0.3), (0, 0, 0.15)), 1.1, (0.8, -0.3 - error, 0)),
        "post": posed(block((0.2, 0.3, 1.2 - error), (0, 0, 0.6)), 0.2, (0.1, 1, 0)),
    }
    nodes = []
    for name, mesh in things.items():
        y_up = mesh.vertices[:, [0, 2, 1]] * (1, 1, -1) * (1 + 2 * error)
        surface = Appearance(Mesh(y_up, mesh.faces))
        nodes.append(Node(name, surface, travel_m=travel_m if name == "crate" else None))
    write_glb(folder / "scene.glb", nodes)
    return sha256((folder / "scene.glb").read_bytes()).hexdigest()


def write_scene_results():
    camera = {"position": [0, 3, 5], "look_at": [0, 0.4, 0], "yfov_deg": 34, "aspect": 2}
    track = ""
    for sample, travel_m in {"moving": (0.3, 0, 0.2), "still": None}.items():
        digest = write_bench_scene(Path("scene_data/gt", sample), 0, travel_m)
        write(f"scene_data/gt/{sample}/metadata.json", json.dumps({"camera": camera}))
        track += json.dumps({"sample_id": sample, "sha256": digest}) + "\n"
        write_bench_scene(Path("scene_data/careful", sample), 0.03, travel_m)
        write_bench_scene(Path("scene_data/hasty", sample), 0.15, None)
    write("track.jsonl", track)
    write("protocol.json", '{"resolution": 96, "frames": 3}\n')
    run(
        *("scene-bench", "--data_root", "scene_data", "--track_manifest", "track.jsonl"),
        *("--protocol", "protocol.json", "--metrics", "geometry", "photometric_loss", "-c1"),
    )


def without_prose(node):
    return {key: value for key, value in node.items() if key not in ("title", "description")}


def without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def pack(archive):
    """All but the logs. The order and the format are for the sake of its size."""
    kept = (path for path in Path().rglob("*") if not {"log", "logs"} & set(path.parts))
    packing = {"format": tarfile.GNU_FORMAT, "preset": 8 | PRESET_EXTREME}
    with tarfile.open(archive, "w:xz", **packing) as tar:
        for path in sorted(kept, key=lambda one: (one.is_file(), one.suffix, one.name, one)):
            tar.add(path, recursive=False, filter=without_owner)


def main(folder):
    commit = subprocess.check_output(["git", "-C", CHECKOUT, "rev-parse", "HEAD"], text=True)
    if not commit.startswith(RELEASE):
        sys.exit(f"{CHECKOUT} is not at {RELEASE}.")
    folder.mkdir()
    os.chdir(folder)
    write_meshes()
    write_results()
    write_scene_results()
    write("program.json", subprocess.check_output([sys.executable, HERE / "program.py"]))
    schema = (CHECKOUT / "workflow/schemas/study.schema.json").read_text(encoding="utf-8")
    write("study.schema.json", json.dumps(json.loads(schema, object_hook=without_prose)))
    pack(HERE / f"written_by_{RELEASE}.tar.xz")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
