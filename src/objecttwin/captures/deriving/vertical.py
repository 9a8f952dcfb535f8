"""Finding up from the depth alone: the floor faces it, and the walls run along it."""

from collections.abc import Sequence

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.captures.capture import EMPTY_M, Frame, evenly_spaced
from objecttwin.formats.fields import axis_text, parse_axis
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.camera import rays
from objecttwin.geometry.transforms import unit, upright_from
from objecttwin.meshes.plumb import angle_deg, fit_plumb

ONE_PLANE_DEG = 3
_TESTING_FRAMES, _FINDING_FRAMES, _DEPTH_COLUMNS = 12, 24, 48
# A direction counts if this share of the depth faces it.
_LEAST_FACING, _FACING_DEG = 0.05, 12
# A direction's merit as the floor's is 1 if upright cameras point their tops along it, or this
# much if they lie on their sides. Its share of the depth, and being near the declared `up`, add.
_SIDEWAYS, _BY_AREA, _DECLARED = 0.7, 0.5, 0.3
_LEAST_MERIT = 0.7
# A camera is held with one side of its image this near to level, and this far from straight down.
_MOST_ROLL_DEG, _LEAST_RAISED_DEG = 20, 15
# One direction wanders clearly more than another by this factor, and these degrees more.
_CLEARLY, _WANDER_DEG = 1.5, 3
# About the fit's own error: a world that is level stays exactly so.
_SNAP_DEG = 0.5


class NoVertical(InputError):
    """The frames do not show surely where up is."""

    def __init__(self, place: object, why: str) -> None:
        super().__init__(place, why)
        self.why = why

    def __str__(self) -> str:
        return (
            f"{self.args[0]}: `up: auto` finds no sure vertical, as {self.why}. If the poses are "
            "right (`objecttwin check` tests them), give the world's up yourself, as in `up: z` "
            "or `up: [0, -1, 0]`."
        )


def frames_for_up(frames: Sequence[Frame]) -> list[Frame]:
    """Picks the frames that `find_up` reads."""
    return evenly_spaced(frames, _FINDING_FRAMES)


def find_up(frames: Sequence[Frame], place: object) -> Floats:
    """Finds the world's unit up, or refuses to guess. `place` names the scene in the error."""
    surfaces = _Surfaces(frames_for_up(frames))
    floors = surfaces.possible_floors()
    if len(floors) == 1 and (up := surfaces.fitted(floors[0])) is not None:
        # As text, which rounds away the last bits that differ between machines.
        return np.array(parse_axis(axis_text(up, _SNAP_DEG)))
    if len(floors) > 1:
        texts = (axis_text(one, ONE_PLANE_DEG) for one in floors)
        why = f"the floor cannot be told from a wall, and may face {' or '.join(texts)}"
    elif floors:
        why = "the frames do not agree on one floor"
    else:
        why = "no flat surface lies as a floor or table would below these cameras"
    raise NoVertical(place, why)


def likely_floor(frames: Sequence[Frame], declared: Floats) -> Floats | None:
    """Gives the floor's normal, to test a declared up. That gets the benefit of any doubt."""
    surfaces = _Surfaces(evenly_spaced(frames, _TESTING_FRAMES))
    right, down, _ = surfaces.turns.mean(axis=0)

    def merit(facing: Floats) -> float:
        held = max(-(down * facing).sum(), _SIDEWAYS * abs((right * facing).sum()))
        is_near = angle_deg(facing, declared) < 45
        return float(held + _BY_AREA * surfaces.share(facing) + _DECLARED * is_near)

    best = max(surfaces.directions, key=merit, default=None)
    return None if best is None or merit(best) < _LEAST_MERIT else surfaces.fitted(best)


class _Surfaces:
    """The flat surfaces in some frames' depth, and how the cameras were held toward them."""

    def __init__(self, frames: Sequence[Frame]) -> None:
        self._by_frame = [_depth_normals(frame) for frame in frames]
        self._normals = np.concatenate(self._by_frame)
        self.turns = np.array([frame.camera_from_world[:3, :3] for frame in frames])
        self.directions = _common_directions(self._normals)

    def share(self, facing: Floats) -> float:
        return float((angle_deg(self._normals, facing) < _FACING_DEG).mean())

    def fitted(self, facing: Floats) -> Floats | None:
        """Fits a floor's normal to it and the walls. Under wrong poses each frame has its own."""
        rounds_deg = (_FACING_DEG,) * 4
        normal = fit_plumb(self._normals, facing, rounds_deg)
        own = np.array([fit_plumb(one, normal, (30, 20, *rounds_deg)) for one in self._by_frame])
        return normal if np.median(angle_deg(own, normal)) <= ONE_PLANE_DEG else None

    def possible_floors(self) -> list[Floats]:
        """Lists the directions that the floor may face.

        A camera pans about the vertical, so no other direction stays clearly steadier in its
        view; and it sees more of floors and tops than of ceilings and undersides.
        """
        floors = [
            one
            for one in self.directions
            if self.share(one) > _CLEARLY * self.share(-one)
            and not any(self._is_steadier(other, one) for other in self.directions)
        ]
        upright = [one for one in floors if self._is_held(one, top=(0, -1, 0))]
        sideways = [
            one
            for one in floors
            if self._is_held(one, top=(1, 0, 0)) or self._is_held(one, top=(-1, 0, 0))
        ]
        # To a camera that does not pan, a wall at its side looks like the floor of one on its side.
        panned = [one for one in sideways if self._is_panned_about(one)]
        least = min(map(self.share, upright), default=np.inf) / _CLEARLY
        return upright + (panned or [one for one in sideways if self.share(one) > least])

    def _in_cameras(self, direction: Floats) -> Floats:
        return np.einsum("nij,j->ni", self.turns, direction)

    def _is_held(self, up: Floats, top: tuple[int, int, int]) -> bool:
        """Tells whether the cameras point this side of their images up, with little roll."""
        seen = self._in_cameras(up)
        raised = (seen * top).sum(axis=1)
        roll = np.abs((seen * np.cross(top, (0, 0, 1))).sum(axis=1))
        return bool(
            np.median(raised) > np.sin(np.radians(_LEAST_RAISED_DEG))
            and np.median(roll) < np.sin(np.radians(_MOST_ROLL_DEG))
            and np.median(roll) < np.median(raised)
        )

    def _wander_deg(self, direction: Floats) -> float:
        """Measures how far a direction of the world strays, as the cameras see it."""
        steadiness = np.sqrt((self._in_cameras(direction).mean(axis=0) ** 2).sum())
        return float(np.degrees(np.arccos(min(steadiness, 1))))

    def _is_steadier(self, first: Floats, second: Floats) -> bool:
        return self._wander_deg(second) > _CLEARLY * self._wander_deg(first) + _WANDER_DEG

    def _is_panned_about(self, up: Floats) -> bool:
        return all(self._is_steadier(up, level) for level in upright_from(up)[:2, :3])


def _depth_normals(frame: Frame) -> Floats:
    """Gives (n, 3) world normals, toward the camera, where a grid meets flat depth."""
    depth = frame.read_depth()
    step = max(max(depth.values.shape) // _DEPTH_COLUMNS, 1)
    depth_m = depth.metres(np.s_[::step, ::step]).astype(np.float64)
    depth_m[depth_m == EMPTY_M] = 0
    v, u = np.indices(depth_m.shape).reshape(2, -1) * step
    points = rays(frame.intrinsics, u, v).reshape(*depth_m.shape, 3) * depth_m[..., None]
    middle = points[1:-1, 1:-1]
    left, right, above, below = (
        points[1:-1, :-2],
        points[1:-1, 2:],
        points[:-2, 1:-1],
        points[2:, 1:-1],
    )
    is_flat = np.min([one[..., 2] for one in (middle, left, right, above, below)], axis=0) > 0
    for a, b in ((left, right), (above, below)):
        is_flat[is_flat] = angle_deg(unit((middle - a)[is_flat]), unit((b - middle)[is_flat])) < 30
    normals = unit(np.cross((below - above)[is_flat], (right - left)[is_flat]))
    return unit(np.einsum("ji,nj->ni", frame.camera_from_world[:3, :3], normals))


def _common_directions(normals: Floats) -> list[Floats]:
    """Lists the directions that many of the normals share."""
    directions, least = [], max(_LEAST_FACING * len(normals), 20)
    while len(normals) >= least:
        seeds = normals[:: 1 + len(normals) // 100]
        near = np.einsum("ki,ni->kn", seeds, normals) > np.cos(np.radians(_FACING_DEG))
        if near.sum(axis=1).max() < least:
            break
        directions.append(unit(normals[near[near.sum(axis=1).argmax()]].mean(axis=0)))
        normals = normals[angle_deg(normals, directions[-1]) > 2 * _FACING_DEG]
    return directions
