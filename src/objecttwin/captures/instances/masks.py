"""`masks`: instances from 2D masks of the colour images, lifted onto the scan."""

import glob
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.base.limits import MAX_INSTANCES
from objecttwin.base.names import counted
from objecttwin.captures.capture import (
    Frame,
    Instance,
    Scan,
    evenly_spaced,
    is_same_shape,
    whole_files,
)
from objecttwin.captures.domains import Domain
from objecttwin.captures.folders import unpacking_hint
from objecttwin.captures.image_names import frames_of
from objecttwin.captures.instances.segmenting import mask_files
from objecttwin.captures.instances.segmenting.lifting import Surface, Vote, vote_of
from objecttwin.captures.instances.segmenting.mask_files import MaskFile
from objecttwin.captures.labels import label_of
from objecttwin.captures.reader import Deferred, InstanceSource, Reader
from objecttwin.captures.undistorting import undistorted_mask
from objecttwin.geometry.arrays import Floats, Mask

# For each object, or of id images. More would cost time and memory, and change few votes.
_MOST_FRAMES = 200
_MOST_NOTES = 10
_VOID = "255"
_LEAST_CONSISTENCY = 0.5

Files = dict[str | None, dict[int, MaskFile]]  # by instance, and then by frame id


class MaskKeys(Domain):
    """Instances from 2D masks."""

    masks: str | None = None
    """Glob of id images, from the scene's folder, in place of labels; or with `{instance}`, of
    one object's masks. May hold `{scene}`."""


def _listed(reader: Reader[MaskKeys]) -> list[MaskFile]:
    pattern = (reader.domain.masks or "").replace("{scene}", glob.escape(reader.scene))
    return mask_files.mask_files(reader.folder, pattern)


def _shown(reader: Reader[MaskKeys], path: Path) -> str:
    """Names a file in a way that stays true when the capture is moved."""
    return (
        path.relative_to(reader.folder) if path.is_relative_to(reader.folder) else path
    ).as_posix()


def _paired(reader: Reader[MaskKeys]) -> tuple[Files, tuple[str, ...]]:
    """Gives each mask to the frame of its number or name, and notes those that have none."""
    if not (listed := _listed(reader)):
        hint = unpacking_hint(reader.folder)
        raise InputError(
            f"{reader.folder}: no file matches {reader.domain.masks}. Check `masks`.{hint}"
        )
    frame_of, fix = _frames_of([file.numbered for file in listed], reader)
    files: Files = {}
    strays = []
    for file in listed:
        if (frame := frame_of.get(file.numbered)) is None:
            strays.append(_shown(reader, file.path))
        elif (first := files.setdefault(file.instance, {}).setdefault(frame, file)) != file:
            raise InputError(
                f"{first.path} and {file.path} are both masks of frame {frame}. Narrow `masks`, or "
                "put {instance} in it where it names the object."
            )
    if not files:
        raise InputError(f"{listed[0].path}: matches no posed frame, nor does any other. {fix}")
    return files, _some([f"{name}: matches no posed frame. {fix}" for name in strays])


def _frames_of(paths: list[Path], reader: Reader[MaskKeys]) -> tuple[dict[Path, int | None], str]:
    """Gives the frame that each path names, and advice for one that names none."""
    frames, pair_by = reader.stream.frames, getattr(reader.domain, "pair_by", "id")
    number_in = partial(mask_files.number_in, is_timed=pair_by == "time")
    ids: dict[int | None, int] = {None: frames[0].id} if len(frames) == 1 else {}
    if photographs := {one.id: one.photograph for one in frames if one.photograph}:
        named = frames_of(paths, photographs)
        fix = f"Name it as its photograph is, such as {photographs[frames[0].id].stem}.png."
        return {path: named.get(path, ids.get(number_in(path))) for path in paths}, fix
    ids |= {one.id: one.id for one in frames if pair_by != "order"}
    fix = f"Number it as its colour image is, from {frames[0].id} to {frames[-1].id}."
    if pair_by != "id":  # a mask is named for its colour image, whose number is not the frame's
        ids |= {one.color_id: one.id for one in frames}
        fix = "Number it as its colour image is."
    return {path: ids.get(number_in(path)) for path in paths}, fix


def _some(notes: list[str]) -> tuple[str, ...]:
    more = len(notes) - _MOST_NOTES
    return (*notes[:_MOST_NOTES], *[f"{counted(more, 'more mask')} passed over."] * (more > 0))


def _masks_in(file: MaskFile, turn_deg: int, only: str | None = None) -> Iterator[tuple[str, Mask]]:
    if file.instance is not None:
        yield file.instance, np.rot90(mask_files.read_mask(file.path), turn_deg // 90)
        return
    ids = np.rot90(mask_files.read_ids(file.path), turn_deg // 90)
    for number in mask_files.ids_in(ids) if only is None else [int(only)]:
        yield str(number), ids == number


def _consistency(votes: list[Vote], areas_m2: Floats) -> float | None:
    """Gives the share of one frame's masked surface that another frame, if it sees it, masks."""
    inside, seeing = np.zeros((2, len(areas_m2)))
    for vote in votes:
        inside[vote.faces[vote.support > 0]] += 1
        seeing[vote.sight.faces] += 1
    agreed, asked = ((areas_m2 * inside * (count - 1)).sum() for count in (inside, seeing))
    return float(agreed / asked) if asked else None


def _doubts(votes: Iterable[list[Vote]], surface: Surface) -> tuple[str, ...]:
    """Notes masks that disagree between frames. What they win would still fit the depth."""
    shares = [one for own in votes if (one := _consistency(own, surface.areas_m2)) is not None]
    if not shares or (share := np.median(shares)) >= _LEAST_CONSISTENCY:
        return ()
    return (
        f"An object's masks agree only {share:.2f} from frame to frame, so the instances may be "
        "wrong. Number each mask as its colour image is, and keep an object's id in every frame.",
    )


class _Lifter:
    def __init__(self, reader: Reader[MaskKeys], files: Files) -> None:
        self._reader, self._files = reader, files
        self._frames = {frame.id: frame for frame in reader.stream.frames}
        self._turn_deg = reader.domain.color_turn_deg or 0
        self.voting: dict[Frame, list[MaskFile]] = {}
        for own in files.values():
            for frame in evenly_spaced(sorted(own), _MOST_FRAMES):
                self.voting.setdefault(self._frames[frame], []).append(own[frame])

    def scan(self, surface: Surface) -> Scan:
        votes, first_files, notes = self._vote(surface)
        if not any(votes.values()):
            cause = notes[0] if notes else "Every mask is empty."
            raise InputError(f"{self._reader.folder}: no mask can be used. {cause}")
        names = sorted(votes, key=lambda name: (len(name), name))
        # Held apart, since it must not take surface from objects.
        is_void = None in self._files and _VOID in votes and len(votes) > 1
        claims = [surface.claim([] if is_void and name == _VOID else votes[name]) for name in names]
        if not any(len(claim.faces) for claim in claims):
            raise InputError(
                f"{self._reader.folder}: no mask falls on the scan. Check the poses and, for a "
                "`mesh`, `mesh_units_per_m` and `world_from_mesh`."
            )
        owners = surface.settle(claims)
        instances, lost = [], []
        for at, name in enumerate(names):
            piece, reason = surface.mesh.select(owners == at), None
            if is_void and name == _VOID:
                piece = surface.mesh.select(surface.claim(votes[name]).faces)
                reason = "id 255 usually marks what is unlabelled"
            elif not piece.has_area:
                reason = f"{first_files[name]}: the masks of {name} win no surface"
                lost.append(f"{reason}. They are empty, on no depth, or outvoted.")
            mask_in = partial(self._mask_in, name)
            instances.append(Instance(name, label_of(name), piece, None, reason, mask_in))
        told = _doubts(votes.values(), surface) + _some(notes) + _some(lost)
        return Scan(instances, self._reader.up, surface.mesh, told)

    def _vote(self, surface: Surface) -> tuple[dict[str, list[Vote]], dict[str, str], list[str]]:
        votes: dict[str, list[Vote]] = {name: [] for name in self._files if name is not None}
        first_files: dict[str, str] = {}
        notes = []
        for frame, files in self.voting.items():
            sight = surface.sight(frame, frame.read_color().shape)
            for file in files:
                shown = _shown(self._reader, file.path)
                first_files.setdefault(file.instance or "", shown)
                try:
                    for name, mask in _masks_in(file, self._turn_deg):
                        if not is_same_shape(mask.shape, sight.shape):
                            raise InputError(
                                f"{file.path}: is {mask.shape[1]} x {mask.shape[0]}, and its "
                                f"colour image {sight.shape[1]} x {sight.shape[0]}. Mask all of it."
                            )
                        first_files.setdefault(name, shown)
                        if (mask := undistorted_mask(frame, mask, sight.shape)).any():
                            votes.setdefault(name, []).append(vote_of(sight, mask))
                except InputError as error:
                    notes.append(str(error).replace(str(file.path), shown))
            if len(votes) > MAX_INSTANCES:
                raise InputError(f"{files[0].path}: over {MAX_INSTANCES:,} ids. Check `masks`.")
        return votes, first_files, notes

    def _mask_in(self, name: str, frame: int) -> Mask | None:
        if (file := (self._files.get(None) or self._files[name]).get(frame)) is None:
            return None
        try:
            ((_, mask),) = _masks_in(file, self._turn_deg, only=name)
        except InputError:
            return None
        own = self._frames[frame]
        if not (mask.any() and is_same_shape(mask.shape, shape := own.read_color().shape)):
            return None
        return undistorted_mask(own, mask, shape)


def _scan(reader: Reader[MaskKeys]) -> Deferred[Scan]:
    (files, notes), surface = _paired(reader), reader.whole_surface()
    lifter = _Lifter(reader, files)
    images = (source for frame in lifter.voting for source in frame.sources)
    masks = whole_files(file.path for own in files.values() for file in own.values())
    return Deferred(
        (*surface.sources, *images, *masks),
        lambda: lifter.scan(Surface(surface.read(), reader.domain.tolerance_m)),
        notes,
    )


INSTANCE_SOURCE = InstanceSource(
    MaskKeys, lambda reader: [file.path for file in _listed(reader)], _scan, extras=("open3d",)
)
