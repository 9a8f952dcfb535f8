"""`predictions`: instances from a front end's vertex masks, which may overlap and repeat."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveInt

from objecttwin.base.errors import InputError
from objecttwin.base.limits import MAX_DECOMPRESSED_BYTES, MAX_INSTANCES
from objecttwin.base.text import read_text
from objecttwin.captures.capture import Instance, Scan, whole_files
from objecttwin.captures.domains import Domain
from objecttwin.captures.files.npy import map_array
from objecttwin.captures.instances.scene_files import scene_file, scene_files
from objecttwin.captures.labels import UNLABELLED, class_label, cut, face_ids
from objecttwin.captures.reader import Deferred, InstanceSource, Reader
from objecttwin.formats.fields import StudyPath
from objecttwin.geometry.arrays import Mask
from objecttwin.geometry.mesh import Mesh

_SUFFIXES = (".txt", ".npy")
_DUPLICATE_IOU = 0.5
_CHUNK_VALUES = 8_000_000
_OTHER_MESH = "Masks must index this very mesh's vertices: check `mesh`, or ScanNet's `resolution`."
_AS_MASK = "Write a 0 or a 1 for every vertex, as `numpy.isin(range(vertices), ids)` gives."


class PredictionKeys(Domain):
    """Instances from a front end's masks of the scan's vertices."""

    predictions: StudyPath | None = None
    """A folder of a front end's instances, as `SCENE.txt` or `SCENE.npy`, in place of labels."""
    min_score: float = 0.5
    """Predictions that score less are dropped."""
    min_vertices: PositiveInt = 100
    """Predictions that are left with fewer vertices, once overlaps are settled, are dropped."""


class _Entry(NamedTuple):
    """A line of a text index."""

    path: Path
    class_number: int
    score: float


class _Prediction(NamedTuple):
    id: str
    label: str
    vertices: Mask


def _read_index(path: Path, min_score: float) -> list[_Entry]:
    """Reads the `mask class score` lines that score enough, the best first. An array has none."""
    if path.suffix.lower() != ".txt":
        return []
    folder, entries = path.parent.resolve(), []
    lines = read_text(path).splitlines()
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            name, class_number, score = line.strip().rsplit(None, 2)
            mask = (folder / name.replace("\\", "/")).resolve()
            entry = _Entry(mask, int(float(class_number)), float(score))
            if np.isnan(entry.score):
                raise ValueError(score)
        except (ValueError, OverflowError, OSError, RuntimeError):
            raise InputError(
                f"{path}, line {number}: not a mask's path, a class number and a score, with "
                "spaces between. Export the predictions again."
            ) from None
        if not mask.is_relative_to(folder):
            raise InputError(f"{path}, line {number}: {name} is outside this folder. Move it in.")
        entries.append(entry)
        if len(entries) > MAX_INSTANCES:
            raise InputError(f"{path}: more than the {MAX_INSTANCES:,} masks allowed.")
    return sorted((e for e in entries if e.score >= min_score), key=lambda entry: -entry.score)


def _members(path: Path, values: NDArray[Any], member: Any) -> Mask:
    """Reads masks. Each holds only 0 and its one value of `member`, such as 1 or 255."""
    if values.dtype.kind == "f" and not (values == values.round()).all():
        raise InputError(f"{path}: holds fractions, but a mask is 0 or 1. Threshold it first.")
    if not ((values == 0) | ((values == member) & (values > 0))).all():
        raise InputError(f"{path}: holds ids of points or of instances, not a mask. {_AS_MASK}")
    return np.asarray(values != 0)


def _from_text(path: Path, count: int, domain: PredictionKeys) -> Iterator[_Prediction]:
    named: dict[str, Path] = {}
    for entry in _read_index(path, domain.min_score):
        name = entry.path.stem.removeprefix(f"{path.stem}_")
        if named.setdefault(name, entry.path) != entry.path:
            raise InputError(f"{named[name]} and {entry.path} are both mask {name}. Rename one.")
        try:
            values = np.array(read_text(entry.path).split(), np.float64)
        except ValueError:
            raise InputError(f"{entry.path}: not one number a line. Export it again.") from None
        members = _members(entry.path, values, values.max(initial=0))
        if len(values) != count:
            raise InputError(
                f"{entry.path}: {len(values):,} lines for {count:,} vertices. {_OTHER_MESH}"
            )
        label = class_label(entry.class_number, domain.class_names)
        yield _Prediction(name, label, members)


def _from_array(path: Path, count: int) -> Iterator[_Prediction]:
    """Reads an array of masks. It has no scores, so the smaller mask comes first."""
    masks = map_array(path, "Save the masks with numpy.save, as one array of (vertices, masks).")
    if masks.ndim != 2 or masks.dtype.kind not in "biuf" or count not in masks.shape:
        raise InputError(
            f"{path}: {masks.dtype} of shape {masks.shape}, but the mesh needs numbers of shape "
            f"({count}, masks), not lists of ids. {_OTHER_MESH}"
        )
    masks = masks if len(masks) == count else masks.T
    if not 0 < masks.shape[1] <= MAX_INSTANCES or masks.size > 8 * MAX_DECOMPRESSED_BYTES:
        raise InputError(f"{path}: {masks.shape[1]:,} masks, which is none or too many.")
    rows = _CHUNK_VALUES // masks.shape[1] // 8 * 8
    member = masks.max(axis=0)
    chunks = (_members(path, masks[at : at + rows], member) for at in range(0, count, rows))
    packed = np.concatenate([np.packbits(chunk, axis=0) for chunk in chunks])
    for column in np.argsort(np.bitwise_count(packed).sum(axis=0), kind="stable").tolist():
        vertices = np.unpackbits(packed[:, column], count=count).view(bool)
        yield _Prediction(str(column), str(column), vertices)


def predicted_instances(path: Path, mesh: Mesh, domain: PredictionKeys) -> list[Instance]:
    count = len(mesh.vertices)
    is_array = path.suffix.lower() == ".npy"
    ranked = _from_array(path, count) if is_array else _from_text(path, count, domain)
    names, owners = _settle_overlaps(ranked, count, domain.min_vertices)
    if not names:
        raise InputError(f"{path}: no mask passes `min_score` and `min_vertices`. Lower them.")
    pieces = cut(path, mesh, face_ids(mesh, owners), range(len(names)))
    instances = [Instance(*names[number], piece) for number, piece in pieces.items()]
    return sorted(instances, key=lambda instance: (len(instance.id), instance.id))


def _settle_overlaps(
    ranked: Iterable[_Prediction], count: int, min_vertices: int
) -> tuple[list[tuple[str, str]], NDArray[np.int64]]:
    """Gives each kept mask's (id, label), and each vertex's place in that list.

    In rank order, a mask takes the vertices that are still free, unless it repeats a kept mask or
    too few are.
    """
    owners = np.full(count, UNLABELLED)
    names: list[tuple[str, str]] = []
    kept: list[tuple[NDArray[np.uint8], int]] = []
    for prediction in ranked:
        free = prediction.vertices & (owners == UNLABELLED)
        if np.count_nonzero(free) < min_vertices:
            continue
        bits, size = np.packbits(prediction.vertices), int(prediction.vertices.sum())
        overlaps = ((int(np.bitwise_count(bits & other).sum()), area) for other, area in kept)
        if not any(both > _DUPLICATE_IOU * (size + area - both) for both, area in overlaps):
            owners[free] = len(names)
            names.append((prediction.id, prediction.label))
            kept.append((bits, size))
    return names, owners


def _watched_paths(reader: Reader[PredictionKeys]) -> list[Path]:
    paths = scene_files(reader, "predictions", _SUFFIXES)
    for index in [*paths]:
        with suppress(InputError):
            paths += [entry.path for entry in _read_index(index, reader.domain.min_score)]
    return paths


def _scan(reader: Reader[PredictionKeys]) -> Deferred[Scan]:
    path = scene_file(reader, "predictions", _SUFFIXES)
    surface = reader.scene_mesh()
    if not surface or surface.sources[0].path.suffix.lower() != ".ply":
        raise InputError(
            f"{path}: masks index a PLY's vertices. Set `mesh` to the one they are for."
        )
    entries = _read_index(path, reader.domain.min_score)
    for entry in entries:
        if not entry.path.is_file():
            raise InputError(f"{entry.path}: no such mask, though {path} lists it. Restore it.")

    def read() -> Scan:
        mesh = surface.read()
        return Scan(predicted_instances(path, mesh, reader.domain), reader.up, mesh)

    return Deferred(surface.sources + whole_files([path, *(e.path for e in entries)]), read)


INSTANCE_SOURCE = InstanceSource(PredictionKeys, _watched_paths, _scan)
