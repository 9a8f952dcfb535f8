"""A scene as MJCF. MuJoCo's own writer keeps six digits, too few where the origin is far away."""

from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

import mujoco
import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.base.files import write_text
from objecttwin.geometry.arrays import Floats
from objecttwin.meshes.appearance import Appearance
from objecttwin.twin.physics.model import Body, Scene, Statics
from objecttwin.twin.physics.obj_files import write_part
from objecttwin.twin.physics.text import ROOM, identifiers, numbers, position, xml_of
from objecttwin.twin.physics.visuals import parts_of, srgb_from_linear

_VISUAL, _COLLISION = {"class": "visual"}, {"class": "collision"}


def write(path: Path, scene: Scene) -> None:
    """Writes the XML, and beside it a folder of what is drawn. MuJoCo then has to load them."""
    write_text(path, scene_xml(scene, path.with_suffix(".mjcf")))
    try:
        mujoco.MjModel.from_xml_path(str(path))
    except ValueError as error:
        raise InputError(f"{path}: MuJoCo refuses it ({' '.join(str(error).split())}).") from error


def scene_xml(scene: Scene, folder: Path | None = None) -> str:
    """Gives the XML, with the bodies first and in order. With no `folder`, nothing is drawn."""
    root = Element("mujoco", model=scene.name)
    if folder:
        SubElement(root, "compiler", assetdir=f"./{folder.name}")
    SubElement(root, "option", integrator="implicitfast")
    SubElement(root, "size", memory="256M")  # bodies that overlap a scan make many contacts
    _add_view(root, scene)
    SubElement(SubElement(root, "visual"), "headlight", ambient=".4 .4 .4", diffuse=".6 .6 .6")
    classes = SubElement(root, "default")
    drawn = {"type": "mesh", "group": "2", "contype": "0", "conaffinity": "0", "mass": "0"}
    SubElement(SubElement(classes, "default", _VISUAL), "geom", drawn)
    SubElement(SubElement(classes, "default", _COLLISION), "geom", group="3")
    assets, world = SubElement(root, "asset"), SubElement(root, "worldbody")
    labels = SubElement(root, "custom")
    ids = [body.instance for body in scene.bodies]
    for body, stem in zip(scene.bodies, identifiers(ids), strict=True):
        name = _unlike(body.instance, ids) if body.instance == "world" else body.instance
        element = SubElement(world, "body", name=name, pos=position(body.origin_m))
        _add_body(element, assets, body, stem)
        if folder:
            _add_visuals(element, assets, body.surface, folder / stem)
        if body.label:
            SubElement(labels, "text", name=f"label:{name}", data=body.label)
    name = _unlike(ROOM, ids) if ROOM in ids else ROOM
    room = SubElement(world, "body", name=name, pos=position(scene.statics.origin_m))
    _add_statics(room, scene.statics)
    if folder:
        _add_visuals(room, assets, scene.statics.surface, folder / ROOM)
    return xml_of(root)


def _add_view(root: Element, scene: Scene) -> None:
    """Aims a viewer's camera at the bodies. It would take in every stray scrap of the scan."""
    points_m = [body.origin_m + piece.vertices for body in scene.bodies for piece in body.pieces]
    all_m = np.vstack([scene.statics.origin_m, *points_m])
    low_m, high_m = all_m.min(axis=0), all_m.max(axis=0)
    extent_m = max(float(np.linalg.norm(high_m - low_m)), 0.1)
    SubElement(root, "statistic", center=position((low_m + high_m) / 2), extent=numbers(extent_m))


def _unlike(name: str, ids: list[str]) -> str:
    while name in ids:
        name += "_"
    return name


def _add_body(element: Element, assets: Element, body: Body, stem: str) -> None:
    if not body.is_fixed:
        SubElement(element, "freejoint", name=element.attrib["name"])
    moments = numbers(body.inertia_kg_m2[(0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)])
    inertial = {"pos": numbers(body.centre_m), "mass": numbers(body.mass_kg)}
    SubElement(element, "inertial", inertial, fullinertia=moments)
    for number, piece in enumerate(body.pieces):
        name = f"{stem}-piece-{number}"
        SubElement(assets, "mesh", name=name, vertex=numbers(piece.vertices))
        SubElement(element, "geom", _COLLISION, type="mesh", mesh=name)


def _add_statics(room: Element, statics: Statics) -> None:
    def add(kind: str, centre_m: Floats, axes: Floats, size_m: Floats) -> None:
        pose = {"pos": position(centre_m), "xyaxes": numbers(axes.T[:2].round(7))}
        SubElement(room, "geom", _COLLISION | {"type": kind} | pose, size=position(size_m))

    if floor := statics.floor:  # nothing falls through a plane, or off it
        add("plane", floor.centre_m + floor.axes[:, 2] * floor.half_m[2], floor.axes, floor.half_m)
    for slab in statics.slabs:
        add("box", *slab)


def _add_visuals(element: Element, assets: Element, surface: Appearance, stem: Path) -> None:
    for number, part in enumerate(parts_of(surface)):
        name = f"{stem.name}-{number}"
        paint = {"rgba": numbers([*srgb_from_linear(part.colour), 1], 4), "specular": "0"}
        if texture := write_part(stem.with_name(f"{name}.obj"), part):
            if assets.find(f"texture[@name='{texture}']") is None:
                SubElement(assets, "texture", name=texture, type="2d", file=texture)
            paint["texture"] = texture
        SubElement(assets, "material", {"name": name} | paint)
        SubElement(assets, "mesh", name=name, file=f"{name}.obj", inertia="shell")
        SubElement(element, "geom", _VISUAL, mesh=name, material=name)
