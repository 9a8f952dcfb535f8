"""What runs inside Blender: `blender --python THIS -- ORDER.json`. It imports nothing of ours.

It answers in `answer.json` beside the order. Coordinates are Blender's own, with z up.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

_SIMULATED = {"CLOTH", "SOFT_BODY", "FLUID"}
_AMBIENT, _SUN = 0.4, 0.6 * np.pi


class Refusal(Exception):
    """Why the file cannot be used, to follow its path."""


def open_scene(path: str) -> Any:
    """Opens the file's scene, with the viewport's graph made to show what a render would."""
    import bpy

    if path.lower().endswith(".blend"):
        bpy.ops.wm.open_mainfile(filepath=path, load_ui=False, use_scripts=False)
        folder = Path(os.path.abspath(path)).parent  # noqa: PTH100
        for used in _needed_files():
            if used.is_file() and not used.is_relative_to(folder):
                raise Refusal(f"uses {used}, outside its folder. Pack its resources into it.")
    else:
        _import_gltf(path)
    layers = list(bpy.context.view_layer.layer_collection.children)
    for layer in layers:
        layer.hide_viewport = False
        layers += layer.children
    for one in bpy.context.view_layer.objects:
        one.hide_set(False)
    for one in bpy.data.objects:
        for modifier in one.modifiers:
            modifier.show_viewport = modifier.show_render
            if hasattr(modifier, "render_levels"):
                modifier.levels = modifier.render_levels
    return bpy.context.scene


def _needed_files() -> list[Path]:
    """Lists the files that the open one reads, but for those that come with Blender."""
    import bpy

    def whole(path: str, library: Any = None) -> Path:
        return Path(os.path.normpath(bpy.path.abspath(path, library=library)))

    # Where an appended block once came from is listed too, though it is never read.
    origins = {
        whole(origin.filepath, one.library)
        for one in bpy.data.user_map()
        if (origin := getattr(one, "library_weak_reference", None))
    }
    linked = {whole(one.filepath) for one in bpy.data.libraries}
    listed = set(map(whole, bpy.utils.blend_paths(absolute=True, packed=False)))
    own = Path(bpy.utils.system_resource("DATAFILES")).resolve()
    return sorted(one for one in listed - (origins - linked) if own not in one.resolve().parents)


def _import_gltf(path: str) -> None:
    import bpy

    bpy.ops.wm.read_factory_settings(use_empty=True)
    vars(np).setdefault("bool", bool)  # Blender 3.4's importer uses what NumPy 1.24 dropped
    bpy.ops.import_scene.gltf(filepath=path)
    # The importer plays only the file's first animation, and stacks the others at frame 1.
    for one in (*bpy.data.objects, *bpy.data.shape_keys):
        for track in one.animation_data.nla_tracks if one.animation_data else ():
            track.mute = False
            for strip in track.strips:
                strip.frame_start_ui = strip.action_frame_start  # moves it, at the same length
    # Blender 5 plays a track that was muted only once its graph is rebuilt, as a new object forces.
    bpy.context.scene.collection.objects.link(bpy.data.objects.new("rebuild", None))


def _fps(scene: Any) -> float:
    return scene.render.fps / scene.render.fps_base


def _is_simulated(scene: Any) -> bool:
    kinds = {modifier.type for one in scene.objects for modifier in one.modifiers}
    return bool(scene.rigidbody_world or kinds & _SIMULATED)


def go_to(scene: Any, time_s: float) -> None:
    """Sets the time, which is the frame over the frame rate, as in Blender's own glTF export."""
    import bpy

    frame, part = divmod(round(time_s * _fps(scene), 6), 1)
    if _is_simulated(scene):  # which is right only if it passes through every frame
        first = scene.frame_current if scene.frame_current <= frame else scene.frame_start
        for passed in range(first, int(frame)):
            scene.frame_set(passed)
    scene.frame_set(int(frame), subframe=part)
    for one in (*bpy.data.collections, *bpy.data.objects):
        if one.hide_viewport != one.hide_render:
            one.hide_viewport = one.hide_render


def _span_s(scene: Any) -> tuple[float, float]:
    """Gives the span from first key to last; the scene's range if drivers or physics move it."""
    owners = [*scene.objects, *(getattr(one.data, "shape_keys", None) for one in scene.objects)]
    animated = [one.animation_data for one in owners if one and one.animation_data]
    frames = [frame for one in animated if one.action for frame in one.action.frame_range]
    for track in (track for one in animated for track in one.nla_tracks if not track.mute):
        frames += [end for strip in track.strips for end in (strip.frame_start, strip.frame_end)]
    if _is_simulated(scene) or (not frames and any(one.drivers for one in animated)):
        frames = [scene.frame_start, scene.frame_end]
    frames = frames or [scene.frame_current]
    return min(frames) / _fps(scene), max(frames) / _fps(scene)


def _array(items: Any, attribute: str, width: int, dtype: Any) -> Any:
    values = np.empty(len(items) * width, dtype)
    items.foreach_get(attribute, values)
    return values.reshape(-1, width)


def _colour(material: Any) -> list[float]:
    nodes = material.node_tree.nodes if material and material.use_nodes else ()
    shaders = [node for node in nodes if node.type == "BSDF_PRINCIPLED"]
    if shaders:
        return list(shaders[0].inputs["Base Color"].default_value)
    return list(material.diffuse_color) if material else [0.5, 0.5, 0.5, 1]


def _view(scene: Any) -> dict[str, Any] | None:
    cameras = [scene.camera, *(one for one in scene.objects if one.type == "CAMERA")]
    if (camera := next(filter(None, cameras), None)) is None:
        return None
    corners = np.array(camera.data.view_frame(scene=scene), float)  # JSON takes no float32
    slopes = corners[:, :2] / -corners[:, 2:]
    width, height = sides = np.ptp(slopes, axis=0)
    return {
        "is_perspective": camera.data.type == "PERSP",
        "world_from_camera": np.array(camera.matrix_world).tolist(),
        "lens": [2 * np.arctan(height / 2), width / height, list(slopes.mean(axis=0) / sides)],
    }


def evaluate(scene: Any, order: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Writes every surface's triangles at each time, and tells which object each belongs to."""
    import bpy

    start_s, end_s = _span_s(scene)
    times_s = [start_s]
    if end_s > start_s:
        times_s = order["times_s"] or np.linspace(start_s, end_s, order["frames"]).tolist()
    objects = list(bpy.data.objects)
    numbers = {one: number for number, one in enumerate(objects)}
    scene.frame_set(scene.frame_start)
    moments, views, arrays = [], [], {}
    for moment, time_s in enumerate(times_s):
        go_to(scene, time_s)
        views.append(_view(scene))
        parts: list[dict[str, Any]] = []
        for instance in bpy.context.evaluated_depsgraph_get().object_instances:
            one = instance.object
            # A curve's or a text's surface comes again as an instance of a mesh.
            if one.type != "MESH" or not instance.show_self:
                continue
            one.data.calc_loop_triangles()
            if triangles := one.data.loop_triangles:
                key = f"{moment}_{len(parts)}"
                arrays[f"vertices_{key}"] = _array(one.data.vertices, "co", 3, np.float32)
                arrays[f"faces_{key}"] = _array(triangles, "vertices", 3, np.int32)
                owner = instance.parent if instance.is_instance else one
                parts.append(
                    {
                        "key": key,
                        "node": numbers[owner.original],
                        "world_from_part": np.array(instance.matrix_world).tolist(),
                        "colour": _colour(one.active_material),
                    }
                )
        moments.append(parts)
    np.savez(folder / "arrays.npz", **arrays)
    return {
        "times_s": times_s,
        "moments": moments,
        "views": views,
        "names": [one.name for one in objects],
        "parents": [(numbers[one], numbers[one.parent]) for one in objects if one.parent],
    }


def _neutral_studio(scene: Any, order: dict[str, Any]) -> None:
    """Replaces the file's own lights, world and render settings, which must not move a score."""
    import bpy

    for light in bpy.data.lights:
        light.animation_data_clear()
        light.energy = 0
    scene.animation_data_clear()
    scene.timeline_markers.clear()
    for layer in scene.view_layers:
        layer.use, layer.material_override = layer == bpy.context.view_layer, None
        layer.samples = 0
    for settings in (scene.cycles, scene.eevee):
        for one in settings.bl_rna.properties:
            if not one.is_readonly:
                settings.property_unset(one.identifier)
    scene.world = bpy.data.worlds.new("studio")
    scene.world.use_nodes = True
    scene.world.node_tree.nodes["Background"].inputs[0].default_value = (*[_AMBIENT] * 3, 1)
    engine = "CYCLES" if order["renderer"] == "cycles" else "BLENDER_EEVEE"
    if order["renderer"] == "eevee" and (4, 2) <= bpy.app.version < (5, 0):
        engine = "BLENDER_EEVEE_NEXT"
    off = ["compositing", "sequencer", "freestyle", "border", "motion_blur", "stamp", "multiview"]
    wanted: dict[Any, Any] = {
        scene.render: {f"use_{name}": False for name in [*off, "simplify"]}
        | {"engine": engine, "film_transparent": True, "dither_intensity": 0}
        | {"resolution_x": order["width"], "resolution_y": order["height"], "filter_size": 1.5}
        | {"resolution_percentage": 100, "pixel_aspect_x": 1, "pixel_aspect_y": 1},
        scene.render.image_settings: {"file_format": "PNG", "color_mode": "RGBA"}
        | {"color_depth": "8", "color_management": "FOLLOW_SCENE"},
        scene.display_settings: {"display_device": "sRGB"},
        scene.view_settings: {"view_transform": "Standard", "look": "None", "exposure": 0}
        | {"gamma": 1, "use_curve_mapping": False},
        scene.cycles: {"samples": order["samples"], "use_denoising": False}
        | {"use_adaptive_sampling": False, "device": "GPU" if order["on_gpu"] else "CPU"},
        scene.eevee: {"taa_render_samples": order["samples"]},
    }
    if hasattr(scene.render.image_settings, "media_type"):  # from 5.0, it limits the formats
        scene.render.image_settings.media_type = "IMAGE"
    for settings, values in wanted.items():
        for name, value in values.items():
            setattr(settings, name, value)
    if order["on_gpu"] and order["renderer"] == "cycles":
        cycles = bpy.context.preferences.addons["cycles"].preferences
        cycles.compute_device_type = "CUDA"
        cycles.get_devices()
        if not cycles.has_active_device():
            raise Refusal("cannot be rendered, since Blender finds no CUDA GPU. Leave out --gpus.")


def render(scene: Any, order: dict[str, Any], folder: Path) -> dict[str, Any]:
    import bpy
    from mathutils import Matrix

    _neutral_studio(scene, order)
    lens, light = bpy.data.cameras.new("studio"), bpy.data.lights.new("studio", "SUN")
    light.energy, light.use_shadow = _SUN, False
    lens.sensor_fit, lens.sensor_height = "VERTICAL", 36
    scene.camera, sun = (bpy.data.objects.new("studio", data) for data in (lens, light))
    for one in (scene.camera, sun):
        scene.collection.objects.link(one)
    scene.frame_set(scene.frame_start)
    for number, shot in enumerate(order["shots"]):
        go_to(scene, shot["time_s"])
        scene.camera.matrix_world = sun.matrix_world = Matrix(shot["world_from_camera"])
        lens.lens = 18 / np.tan(shot["yfov_rad"] / 2)
        lens.shift_x = shot["shift"][0] * order["width"] / order["height"]
        lens.shift_y = shot["shift"][1]
        lens.clip_start, lens.clip_end = shot["clip"]
        bpy.ops.render.render()
        bpy.data.images["Render Result"].save_render(str(folder / f"{number}.png"))
    return {}


def main(order_file: Path) -> None:
    order, folder = json.loads(order_file.read_text()), order_file.parent
    try:
        scene = open_scene(order["path"])
        answer = (render if "shots" in order else evaluate)(scene, order, folder)
    except Refusal as refusal:
        answer = {"refusal": str(refusal)}
    except RuntimeError as error:  # how Blender's operators fail
        last = str(error).strip().splitlines()[-1]
        answer = {"refusal": f"is refused by Blender ({last}). Save or export it again."}
    (folder / "answer.json").write_text(json.dumps(answer))


if __name__ == "__main__":
    main(Path(sys.argv[-1]))
