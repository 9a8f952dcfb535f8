"""Reading a method's scene as named parts, in their colours."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np

from objecttwin.assets.colours import colour_fault
from objecttwin.assets.listing import Listing
from objecttwin.assets.scenes.files import choose, distinct, is_background
from objecttwin.assets.scenes.request import PartPose
from objecttwin.assets.scenes.splitting import pieces_of
from objecttwin.base.errors import InputError
from objecttwin.base.limits import MAX_SCENE_PARTS, MAX_TRIANGLES
from objecttwin.base.names import Names, counted, some_of
from objecttwin.formats.tables.terms import NO_COLOUR
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.rotations import from_quaternions
from objecttwin.geometry.transforms import affine, compose, unit
from objecttwin.meshes import load_model
from objecttwin.meshes.appearance import Appearance, Model

# SAM 3D poses an object with z up, and writes its GLB with y up.
_LOCAL_FROM_GLB = affine([[1, 0, 0], [0, 0, -1], [0, 1, 0]])


class Loaded(NamedTuple):
    parts: dict[str, Appearance]  # by name, in the scene's frame
    notes: list[str]
    doubts: list[str]


def load_scene(listing: Listing, poses: Sequence[PartPose] | None = None) -> Loaded:
    """Reads a part from each file, or splits a lone file by node, or else into connected pieces."""
    files, passed_over = choose(listing)
    notes, doubts = [], list[str]()
    if passed_over:
        names = some_of((Path(file).name for file in passed_over), 3)
        notes.append(f"passed over, as repeats of the parts: {names}")
    _require_few(len(files), 0)
    models, triangles = {}, 0
    for name, file in files.items():
        models[name] = _read(Path(listing["base"], file), file, notes)
        _require_few(len(files), triangles := triangles + len(models[name].surface.mesh.faces))
    parts = {name: model.surface for name, model in models.items()}
    objects = [name for name in parts if not is_background(name)]
    if poses is not None:
        parts = _posed(parts, poses, notes)
    elif len(objects) == 1:
        del parts[objects[0]]
        named = [*parts.items(), *_split(models[objects[0]])]
        parts = dict(zip(distinct(name for name, _ in named), (s for _, s in named), strict=True))
    elif objects and all(_is_unposed(parts[name].mesh) for name in objects):
        doubts.append("every file is centred in the unit cube, unposed. Give `part_poses`")
    if copies := _copies(parts):
        doubts.append(f"left out, as exact copies of other parts: {some_of(copies, 3)}")
    return Loaded({name: parts[name] for name in parts if name not in copies}, notes, doubts)


def _require_few(parts: int, triangles: int) -> None:
    if parts > MAX_SCENE_PARTS or triangles > MAX_TRIANGLES:
        raise InputError(
            f"it has more than the {MAX_SCENE_PARTS:,} parts or {MAX_TRIANGLES:,} triangles "
            "allowed. Narrow `scene`, or join each object's meshes."
        )


def _read(path: Path, name: str, notes: list[str]) -> Model:
    """Reads a file, plain if its colours are at fault. Messages hold no absolute path."""
    try:
        model = load_model(path, painted=True)
        if not (fault := colour_fault(model.surface)):
            return model
    except InputError as error:
        fault = "it " + str(error).removeprefix(f"{path}: ")
    try:
        model = load_model(path, painted=False)
    except InputError as error:
        raise InputError(str(error).replace(str(path), name)) from error
    notes.append(f"{NO_COLOUR}{name}: {fault}")
    return model


def _split(model: Model) -> Iterator[tuple[str, Appearance]]:
    whole, nodes = model.surface, [(name, count) for name, count in model.parts if count]
    if len(nodes) > 1:
        ends = accumulate(count for _, count in nodes)
        groups = [
            (name, np.arange(end - count, end, dtype=np.int32))
            for (name, count), end in zip(nodes, ends, strict=True)
        ]
    else:
        groups = [(f"piece_{at}", faces) for at, faces in enumerate(pieces_of(whole.mesh))]
    _require_few(len(groups), 0)
    surfaces = ((name, whole.select(faces)) for name, faces in groups)
    return (named for named in surfaces if named[1].mesh.has_area)


def _copies(parts: Mapping[str, Appearance]) -> list[str]:
    """Lists the parts that have the triangles of an earlier one, in the same place."""
    step = 1e-5 * max(np.ptp(one.mesh.vertices, axis=0).max() for one in parts.values())
    alike: dict[int, list[Floats]] = {}
    copies = []
    for name, surface in parts.items():
        corners = surface.mesh.vertices[surface.mesh.faces.ravel()]
        figures = np.array([corners.min(0), corners.max(0), corners.mean(0), corners.std(0)])
        earlier = alike.setdefault(len(corners), [])
        if earlier and (np.abs(np.array(earlier) - figures) <= step).all(axis=(1, 2)).any():
            copies.append(name)
        else:
            earlier.append(figures)
    return copies


def _is_unposed(mesh: Mesh) -> bool:
    """Whether a mesh is as SAM 3D returns it: about the origin, and within half a unit of it."""
    low, high = mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)
    is_centred = np.abs(low + high).max() / 2 <= (high - low).max() / 4
    return bool(is_centred and np.abs([low, high]).max() <= 0.55)


def _posed(
    parts: Mapping[str, Appearance], poses: Sequence[PartPose], notes: list[str]
) -> dict[str, Appearance]:
    names, by_part = Names(parts), dict[str, PartPose]()
    absent = []
    for pose in poses:
        typed = pose["part"].replace("\\", "/")
        if not (name := names.find(typed) or names.find(typed.rpartition(".")[0])):
            absent.append(typed)
        elif by_part.setdefault(name, pose) != pose:
            raise InputError(f"`part_poses` has two poses for {name!r}. Keep one row for it.")
    if lacking := [name for name in parts if name not in by_part]:
        raise InputError(f"`part_poses` has no row for the part {some_of(lacking, 3)}. Add it.")
    if placed := [name for name in parts if not _is_unposed(parts[name].mesh)]:
        raise InputError(
            f"the part {some_of(placed, 3)} is already placed: it is not centred in the unit cube, "
            "as SAM 3D returns a mesh. Export the meshes unposed, or remove `part_poses`."
        )
    if absent:
        notes.append(f"`part_poses` has {counted(len(absent), 'row')} with no file")
    return {name: parts[name].transformed(_camera_from_glb(by_part[name])) for name in parts}


def _camera_from_glb(pose: PartPose) -> Floats:
    # PyTorch3D multiplies row vectors by the quaternion's matrix, so for columns it is transposed.
    turn = from_quaternions(*unit(pose["rotation"])[:, None])[0].T
    return compose(affine(turn * pose["scale"], pose["translation"]), _LOCAL_FROM_GLB)
