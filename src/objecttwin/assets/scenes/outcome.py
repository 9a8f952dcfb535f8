"""From a scene's files to its place in the capture, and each instance's share of its parts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from objecttwin.assets.listing import Listing
from objecttwin.assets.scenes.cameras import shown_in, world_from_camera
from objecttwin.assets.scenes.interface import Match, Part, Solution, Stated, Unaligned
from objecttwin.assets.scenes.loading import load_scene
from objecttwin.assets.scenes.matrices import read_matrix
from objecttwin.assets.scenes.overrides import claims_of, solve_with
from objecttwin.assets.scenes.request import Request
from objecttwin.base.errors import InputError
from objecttwin.captures.capture import Frame
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.transforms import affine, compose
from objecttwin.meshes.appearance import Appearance
from objecttwin.protocol.instance import FrozenInstance

# Two parts are one thing twice if their boxes' sides lie within this share of their size.
_SAME_PLACE = 0.05


class Share(NamedTuple):
    match: Match
    surface: Appearance  # in the scene's frame


@dataclass
class Outcome:
    """`status` is `aligned`, `missing`, `invalid` or `unaligned`; the first note is its cause."""

    status: str
    in_frame: list[str] | None  # the instances that the seen frame shows
    n_parts: int = 0
    solution: Solution | None = None
    shares: list[Share] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    def by_instance(self) -> dict[str, list[Share]]:
        shares = defaultdict(list)
        for share in self.shares:
            if share.match.instance is not None:
                shares[share.match.instance].append(share)
        return dict(shares)


def place_scene(
    listing: Listing,
    request: Request,
    instances: Sequence[FrozenInstance],
    frames: Mapping[int, Frame],
    color_turn_deg: int = 0,
    m_per_unit: float | None = None,
) -> Outcome:
    """Loads, aligns and matches a scene. It raises only for a sheet that names what is not there.

    `frames` holds those that the request names, and the last two are the capture's.
    """
    seen = request["seen_frame"]
    in_frame = None if seen is None else shown_in(frames[seen], instances)
    if not listing["files"]:
        return Outcome("missing", in_frame, notes=["`scene` finds no file"])
    try:
        parts, notes, doubts = load_scene(listing, request["part_poses"])
        world_from_scene = _stated_pose(request, frames, color_turn_deg)
    except InputError as error:
        return Outcome("invalid", in_frame, notes=[str(error)])
    if m_per_unit and request["world_from_scene"] and world_from_scene is not None:
        world_from_scene = compose(affine(np.eye(3) * m_per_unit), world_from_scene)
    up = np.array(request["up"]) if request["up"] else None
    claims = claims_of(request, [*parts], [one.id for one in instances])
    stated = Stated(world_from_scene, request["metric"], up, shown=in_frame or ())
    meshes = [Part(name, one.mesh) for name, one in parts.items()]
    try:
        solution = solve_with(claims, meshes, instances, stated)
    except Unaligned as error:
        return Outcome("unaligned", in_frame, len(parts), notes=[str(error), *doubts, *notes])
    shares = [
        Share(one, parts[one.part] if one.faces is None else parts[one.part].select(one.faces))
        for one in solution.matches
    ]
    outcome = Outcome("aligned", in_frame, len(parts), solution, shares, notes, doubts)
    is_vouched_for = any(row["instance"] for row in request["overrides"])
    wanted = in_frame or [one.id for one in instances]
    too_few = None if is_vouched_for else _too_few(outcome, wanted)
    doubts += filter(None, [solution.doubt or too_few, _doubled(outcome)])
    return outcome


def _stated_pose(request: Request, frames: Mapping[int, Frame], turn_deg: int) -> Floats | None:
    if (frame := request["camera_frame"]) is not None:
        return world_from_camera(frames[frame], str(request["frame"]), turn_deg)
    if isinstance(matrix := request["world_from_scene"], str):
        try:
            return read_matrix(Path(matrix))
        except InputError as error:  # tables hold no absolute path
            raise InputError(str(error).replace(matrix, Path(matrix).name)) from error
    if matrix:
        return np.reshape(matrix, (4, 4))
    return np.eye(4) if request["frame"] else None


def _too_few(outcome: Outcome, wanted: Sequence[str]) -> str | None:
    """Doubts a pose that few instances bear out, since some pose fits a few of any room's."""
    assert outcome.solution
    matched = len(outcome.by_instance().keys() & wanted)
    if not outcome.by_instance():
        return "no part lies on an instance. Check `frame`, `metric` and the frame's id"
    if outcome.solution.estimated == "pose_and_scale" and 2 * matched < len(wanted):
        return f"the pose rests on only {matched} of {len(wanted)} instances. Look at the matches"
    return None


def _doubled(outcome: Outcome) -> str | None:
    """Finds two parts of one size in one place, as when a glob finds two versions of an object."""
    shares = [share for share in outcome.shares if share.match.fate != "background"]
    points = (share.surface.mesh.vertices for share in shares)
    boxes = np.array([[one.min(axis=0), one.max(axis=0)] for one in points])
    for at, box in enumerate(boxes):
        apart = np.abs(boxes[:at] - box).max(axis=(1, 2))
        for other in np.flatnonzero(apart <= _SAME_PLACE * np.ptp(box, axis=0).max()):
            if (first := shares[other].match.part) != (second := shares[at].match.part):
                return (
                    f"the parts {first} and {second} stand in one place, and both count. If "
                    "`scene` finds several samples or versions, narrow it"
                )
    return None
