"""The room as the public data sets lay it out. See `layouts`."""

import shutil

import numpy as np
from scipy.spatial.transform import Rotation
from support import layouts_room as room
from support.layouts_files import ascii_ply, lines, padded, pgm, ply, put, put_image, sens
from support.layouts_room import FRAMES, INTRINSICS, LABELS, OBJECTS, TRACKED, moved

SCANNET_SCENE = "scene0217_01"
SCANNET_COLOR_SHAPE = (242, 324)  # as in ScanNet, its two ratios to the depth's size differ


def bop_pose(pose, kind):
    return {f"cam_R_{kind}": pose[:3, :3].ravel(), f"cam_t_{kind}": pose[:3, 3] * 1000}


def world_from_model(label):
    """A model is centred on itself, and its axes say nothing of up."""
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_rotvec([1.1, 0.3 * len(label), -0.7]).as_matrix()
    pose[:3, 3] = room.surface(label).vertices.mean(axis=0)
    return pose


def bop(folder, *, world_poses=True):
    """Depth in tenths of a millimetre, and a list of objects whose order changes."""
    scene, cameras, annotations = folder / "test" / "000007", {}, {}
    for label in OBJECTS:
        piece = room.surface(label)
        vertices_mm = 1000 * moved(np.linalg.inv(world_from_model(label)), piece.vertices)
        name = f"obj_{LABELS.index(label):06d}.ply"
        put(folder / "models" / name, ascii_ply(vertices_mm, piece.triangles))
    for frame in TRACKED:
        put_image(scene / "depth" / f"{frame:06d}.png", room.stored_depth(frame) * np.uint16(10))
        put_image(scene / "rgb" / f"{frame:06d}.png", room.color(frame))
        camera = np.linalg.inv(room.world_from_camera(frame))
        cameras[frame] = {"cam_K": INTRINSICS.ravel(), "depth_scale": 0.1}
        cameras[frame] |= bop_pose(camera, "w2c") if world_poses else {}
        annotations[frame] = [
            {"obj_id": LABELS.index(label)} | bop_pose(camera @ world_from_model(label), "m2c")
            for label in np.roll(OBJECTS, frame).tolist()
        ]
    put(scene / "scene_camera.json", cameras)
    put(scene / "scene_gt.json", annotations)
    domain = {"format": "bop", "root": str(folder), "tolerance_m": 0.05}
    return domain | ({"up": "z"} if world_poses else {})


def bop_sensors(folder):
    """`3dlong` has grey TIFFs and depth. `gray1` is laid out as HOT3D's, and has no depth."""
    mapping, scene = bop(folder), folder / "test" / "000007"
    (scene / "depth").rename(scene / "depth_3dlong")
    (scene / "rgb").rename(scene / "gray1")
    for frame in room.TRACKED:
        put_image(scene / "gray_3dlong" / f"{frame:06}.tif", room.color(frame)[..., 0])
    for name in ("scene_camera", "scene_gt"):
        shutil.copy(scene / f"{name}.json", scene / f"{name}_gray1.json")
        (scene / f"{name}.json").rename(scene / f"{name}_3dlong.json")
    return mapping | {"sensor": "3dlong"}


def _scannet_labels(scene, mesh_name, segments_name, groups_name, order):
    """Two sparse segments an object, and every object listed twice."""
    whole = room.surface()
    segments = (1000 + 70 * whole.vertex_ids + np.arange(len(order)) % 2)[order]
    colors = [(name, "u1", 200) for name in ("red", "green", "blue", "alpha")]
    put(scene / mesh_name, ply(whole.vertices[order], order.argsort()[whole.triangles], colors))
    put(scene / segments_name, {"params": {}, "sceneId": scene.name, "segIndices": segments})
    groups = [
        {"id": at, "objectId": at, "segments": [1000 + 70 * n, 1001 + 70 * n], "label": LABELS[n]}
        for at, n in enumerate([*range(len(LABELS))] * 2)
    ]
    put(scene / groups_name, {"segGroups": groups, "segmentsFile": f"scannet.{segments_name}"})


def scannet(folder, frames="sens"):
    name, scene = SCANNET_SCENE, folder / "scans" / SCANNET_SCENE
    order = np.arange(len(room.surface().vertices))
    decimated = "_vh_clean_2.ply", "_vh_clean_2.0.010000.segs.json", ".aggregation.json"
    full = "_vh_clean.ply", "_vh_clean.segs.json", "_vh_clean.aggregation.json"
    _scannet_labels(scene, *(name + ending for ending in decimated), order)
    _scannet_labels(scene, *(name + ending for ending in full), order[::-1])
    alignment = "0.945519 0.325568 0 -5.38439 -0.325568 0.945519 0 -2.87178 0 0 1 -0.06435 0 0 0 1"
    put(scene / f"{name}.txt", f"axisAlignment = {alignment}\nfx_depth = 71.6\nmx_depth = 75.5\n")
    cameras = {"color": room.color_intrinsics(SCANNET_COLOR_SHAPE), "depth": INTRINSICS}
    records = [
        (room.stored_pose(i), room.color(i, SCANNET_COLOR_SHAPE), room.stored_depth(i))
        for i in range(FRAMES)
    ]
    domain = {"format": "scannet", "root": str(folder / "scans")}
    if frames == "sens":
        put(scene / f"{name}.sens", sens(records, *cameras.values()))
    elif frames == "cpp":
        _cpp_export(folder / "exports" / name, records, cameras)
        domain["frames_root"] = str(folder / "exports")
    elif frames == "python":
        _file_export(scene, records, cameras, "{}", "intrinsic/intrinsic")
    else:
        _file_export(
            folder / "scannet_frames_25k" / name, records, cameras, "{:04d}00", "intrinsics"
        )
    return domain


def _file_export(scene, records, cameras, stem, camera_prefix):
    for kind, intrinsics in cameras.items():
        put(scene / f"{camera_prefix}_{kind}.txt", lines(padded(intrinsics), "%f"))
    for frame, (pose, color, depth) in enumerate(records):
        put(scene / "pose" / f"{stem.format(frame)}.txt", lines(pose, "%f"))
        put_image(scene / "color" / f"{stem.format(frame)}.jpg", color)
        put_image(scene / "depth" / f"{stem.format(frame)}.png", depth)


def _cpp_export(scene, records, cameras):
    info = "m_versionNumber = 4\nm_sensorName = StructureSensor\nm_depthShift = 1000\n"
    for kind, intrinsics in cameras.items():
        info += (
            f"m_calibration{kind.title()}Intrinsic = {lines([padded(intrinsics).ravel()], '%g')}"
        )
    put(scene / "_info.txt", f"{info}m_frames.size = {len(records)}\n")
    for frame, (pose, color, depth) in enumerate(records):
        text = lines(pose, "%g").replace("-inf", "-1.#INF").strip()
        put(scene / f"frame-{frame:06d}.pose.txt", text)
        put_image(scene / f"frame-{frame:06d}.color.jpg", color)
        put(scene / f"frame-{frame:06d}.depth.pgm", pgm(depth))


def replica(folder, frames="nice_slam"):
    """Quads with face ids, a comment before the format, and a scene that has no frames."""
    whole, release, rendered = room.surface(), folder / "replica_v1", folder / "Replica"
    vertex = [(name, "f4", 0) for name in ("nx", "ny", "nz")]
    vertex += [(name, "u1", 200) for name in ("red", "green", "blue")]
    face = [("object_id", "u2", 7 * whole.vertex_ids[whole.quads[:, 0]])]
    top = "comment replica-instance-mesh-format v0\n"
    content = ply(whole.vertices, whole.quads, vertex, face, top, "uint8 uint32")
    put(release / "room_0" / "habitat" / "mesh_semantic.ply", content)
    # The floor's id, 0, is in no list.
    objects = [{"id": 7 * n, "class_id": n, "class_name": LABELS[n]} for n in range(1, len(LABELS))]
    info = {"objects": objects[::-1], "gravity_dir": [0, 0, -1]}
    put(release / "room_0" / "habitat" / "info_semantic.json", info)
    (release / "hotel_0").mkdir()
    trajectory = lines([room.world_from_camera(i).ravel() for i in range(FRAMES)], "%.18e")
    if frames == "nice_slam":
        scene, units_per_m = rendered / "room0", 6553.5
        names = "results/depth{:06d}.png", "results/frame{:06d}.jpg"
        put(scene / "traj.txt", trajectory)
        camera = {"w": 160, "h": 120, "fx": 80.0, "fy": 80.0, "cx": 79.5, "cy": 59.5}
        put(rendered / "cam_params.json", {"camera": camera | {"scale": units_per_m}})
        put(rendered / "room0_mesh.ply", ply(whole.vertices, whole.quads, vertex))
    else:
        scene, units_per_m = rendered / "room_0" / "imap" / "00", 1000
        names = "depth/depth_{}.png", "rgb/rgb_{}.png"
        put(scene / "traj_w_c.txt", trajectory)
    for frame in TRACKED:
        put_image(scene / names[0].format(frame), room.stored_depth(frame, units_per_m))
        put_image(scene / names[1].format(frame), room.color(frame))
    return {"format": "replica", "root": str(release), "frames_root": str(rendered)}
