"""A scene as a URDF for each body and one for the room, with a JSON file that places them."""

import warnings
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from scipy.spatial.transform import Rotation

from objecttwin.base.files import write_json, write_text
from objecttwin.geometry.arrays import Floats
from objecttwin.meshes.appearance import Appearance
from objecttwin.twin.physics.model import Body, Scene, Statics
from objecttwin.twin.physics.obj_files import write_part, write_piece
from objecttwin.twin.physics.text import ROOM, identifiers, numbers, position, xml_of
from objecttwin.twin.physics.visuals import parts_of, srgb_from_linear

FORMAT_VERSION = 1
_MOMENTS = {
    "ixx": (0, 0),
    "ixy": (0, 1),
    "ixz": (0, 2),
    "iyy": (1, 1),
    "iyz": (1, 2),
    "izz": (2, 2),
}


def write(path: Path, scene: Scene) -> None:
    folder = path.with_suffix(".urdfs")

    def listed(file: Path, name: str, link: Element, origin_m: Floats) -> dict[str, Any]:
        robot = Element("robot", name=name)
        robot.append(link)
        write_text(file, xml_of(robot))
        return {"urdf": f"{folder.name}/{file.name}", "position_m": origin_m.tolist()}

    file = folder / f"{ROOM}.urdf"
    room = listed(file, ROOM, _room_link(scene.statics, file), scene.statics.origin_m)
    models = [room | {"instance": None, "label": None, "fixed": True}]
    stems = identifiers(body.instance for body in scene.bodies)
    for body, stem in zip(scene.bodies, stems, strict=True):
        file = folder / f"{stem}.urdf"
        model = listed(file, body.instance, _body_link(body, file), body.origin_m)
        models += [model | {"instance": body.instance, "label": body.label, "fixed": body.is_fixed}]
    write_json(path, {"format_version": FORMAT_VERSION, "models": models}, indent=1)


def _body_link(body: Body, file: Path) -> Element:
    link = _link(file, body.surface, body.mass_kg, body.centre_m, body.inertia_kg_m2)
    for number, piece in enumerate(body.pieces):
        name = f"{file.stem}-piece-{number}.obj"
        write_piece(file.with_name(name), piece)
        SubElement(SubElement(SubElement(link, "collision"), "geometry"), "mesh", filename=name)
    return link


def _room_link(statics: Statics, file: Path) -> Element:
    link = _link(file, statics.surface, 0, np.zeros(3), np.zeros((3, 3)))
    for slab in filter(None, [statics.floor, *statics.slabs]):
        collision = SubElement(link, "collision")
        SubElement(collision, "origin", xyz=position(slab.centre_m), rpy=numbers(_rpy(slab.axes)))
        SubElement(SubElement(collision, "geometry"), "box", size=position(2 * slab.half_m))
    return link


def _rpy(axes: Floats) -> Floats:
    with warnings.catch_warnings(action="ignore"):  # at gimbal lock, any of the answers will do
        return Rotation.from_matrix(axes).as_euler("xyz")


def _link(
    file: Path, surface: Appearance, mass_kg: float, centre_m: Floats, inertia_kg_m2: Floats
) -> Element:
    link = Element("link", name=file.stem)
    inertial = SubElement(link, "inertial")
    SubElement(inertial, "origin", xyz=numbers(centre_m), rpy="0 0 0")
    SubElement(inertial, "mass", value=numbers(mass_kg))
    SubElement(inertial, "inertia", {k: numbers(inertia_kg_m2[at]) for k, at in _MOMENTS.items()})
    for number, part in enumerate(parts_of(surface)):
        name, visual = f"{file.stem}-{number}", SubElement(link, "visual")
        SubElement(SubElement(visual, "geometry"), "mesh", filename=f"{name}.obj")
        material = SubElement(visual, "material", name=name)
        SubElement(material, "color", rgba=numbers([*srgb_from_linear(part.colour), 1], 4))
        if texture := write_part(file.with_name(f"{name}.obj"), part):
            SubElement(material, "texture", filename=texture)
    return link
