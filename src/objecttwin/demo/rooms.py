"""Furnished rooms: z up, with the floor at z = 0 and centred on the origin."""

from collections import Counter
from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np
from numpy.random import Generator

from objecttwin.demo import furniture as kinds
from objecttwin.demo.furniture import Kind, Size
from objecttwin.demo.shapes import Shape, plain
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.transforms import affine, compose, invert, transform_points, yaw

_WALL_HEIGHT_M = 2.6
_WALL_GAP_M = 0.02
_CLEARANCE_M = 0.06
_TRIES_FOR_A_SPOT = 40

# `beside` and `on` refer to the last piece that stands by a `wall` or in the `middle`.
Spot = Literal["wall", "middle", "beside", "on"]
_PLANS: list[list[tuple[Spot, Kind]]] = [
    [
        ("wall", kinds.SOFA),
        ("middle", kinds.COFFEE_TABLE),
        ("on", kinds.VASE),
        ("beside", kinds.ARMCHAIR),
        ("wall", kinds.SHELF),
        ("wall", kinds.FLOOR_LAMP),
        ("middle", kinds.STOOL),
        ("wall", kinds.CABINET),
    ],
    [
        ("middle", kinds.TABLE),
        ("beside", kinds.CHAIR),
        ("beside", kinds.CHAIR),
        ("wall", kinds.CABINET),
        ("on", kinds.TABLE_LAMP),
        ("wall", kinds.SHELF),
        ("middle", kinds.STOOL),
        ("wall", kinds.FLOOR_LAMP),
    ],
    [
        ("wall", kinds.BED),
        ("wall", kinds.WARDROBE),
        ("wall", kinds.CABINET),
        ("on", kinds.TABLE_LAMP),
        ("middle", kinds.CHAIR),
        ("middle", kinds.STOOL),
        ("wall", kinds.ARMCHAIR),
        ("wall", kinds.FLOOR_LAMP),
    ],
    [
        ("wall", kinds.DESK),
        ("on", kinds.MONITOR),
        ("beside", kinds.CHAIR),
        ("wall", kinds.SHELF),
        ("middle", kinds.ROUND_TABLE),
        ("beside", kinds.STOOL),
        ("wall", kinds.CABINET),
        ("on", kinds.VASE),
    ],
    [
        ("middle", kinds.ROUND_TABLE),
        ("beside", kinds.CHAIR),
        ("beside", kinds.STOOL),
        ("wall", kinds.SOFA),
        ("wall", kinds.CABINET),
        ("on", kinds.MONITOR),
        ("wall", kinds.FLOOR_LAMP),
        ("middle", kinds.ARMCHAIR),
    ],
]


@dataclass(frozen=True, eq=False)
class Piece:
    """`shape` is in the piece's own frame."""

    kind: Kind
    size: Size
    shape: Shape
    world_from_piece: Floats

    def placed(self) -> Shape:
        return self.shape.transformed(self.world_from_piece)


@dataclass(frozen=True, eq=False)
class Room:
    """Pieces and structure are keyed by instance id."""

    half_size_m: Floats  # (2,)
    pieces: dict[str, Piece]
    structure: dict[str, Shape]


def furnish(number: int, rng: Generator) -> Room:
    """Builds a room of five to eight pieces. Consecutive numbers give rooms of different uses."""
    plan = _PLANS[number % len(_PLANS)][: rng.integers(5, 9)]
    half_size_m = rng.uniform((2.3, 2.0), (2.8, 2.4))
    while (pieces := _arrange(plan, half_size_m, rng)) is None:
        pass
    copies: Counter[str] = Counter()
    named = {}
    for piece in pieces:
        copies[piece.kind.label] += 1
        named[f"{piece.kind.label}_{copies[piece.kind.label]}"] = piece
    return Room(half_size_m, named, _structure(half_size_m, rng))


def _arrange(
    plan: list[tuple[Spot, Kind]], half_size_m: Floats, rng: Generator
) -> list[Piece] | None:
    """Places the plan's pieces. Gives None if the earlier ones left no room for one."""
    pieces: list[Piece] = []
    hosts: list[Piece] = []
    for spot, kind in plan:
        size = kind.draw_size(rng)
        shape = kind.build(size, rng)
        for _ in range(_TRIES_FOR_A_SPOT):
            if spot == "wall":
                world_from_piece = _by_a_wall(size, half_size_m, rng)
            elif spot == "middle":
                x_m, y_m = rng.uniform(-0.35, 0.35, 2) * half_size_m
                world_from_piece = _stand(x_m, y_m, 0, rng.uniform(0, 2 * np.pi))
            else:
                world_from_piece = (_on if spot == "on" else _beside)(size, hosts[-1], rng)
            piece = Piece(kind, size, shape, world_from_piece)
            inside = (np.abs(_corners(piece)[:, :2]) < half_size_m).all()
            if inside and (spot == "on" or all(_apart(piece, other) for other in pieces)):
                break
        else:
            return None
        pieces.append(piece)
        if spot in ("wall", "middle"):
            hosts.append(piece)
    return pieces


def _stand(x_m: float, y_m: float, z_m: float, yaw_rad: float) -> Floats:
    return compose(affine(translation=(x_m, y_m, z_m)), yaw(yaw_rad))


def _by_a_wall(size: Size, half_size_m: Floats, rng: Generator) -> Floats:
    side = rng.integers(4)
    along_m, out_m = np.roll(half_size_m, side)
    offset_m = rng.uniform(-0.8, 0.8) * (along_m - size.x)
    return compose(yaw(side * np.pi / 2), _stand(offset_m, out_m - size.y - _WALL_GAP_M, 0, 0))


def _beside(size: Size, host: Piece, rng: Generator) -> Floats:
    """Places a piece roughly facing the host's front or back."""
    distance_m = host.size.y + size.y + rng.uniform(0.1, 0.4)
    seat = _stand(rng.uniform(-0.6, 0.6) * host.size.x, distance_m, 0, rng.uniform(-0.7, 0.7))
    return compose(host.world_from_piece, yaw(rng.integers(2) * np.pi), seat)


def _on(size: Size, host: Piece, rng: Generator) -> Floats:
    offset_m = rng.uniform(-0.7, 0.7) * (host.size.x - size.x)
    return compose(host.world_from_piece, _stand(offset_m, 0, host.size.z, rng.uniform(-0.3, 0.3)))


def _corners(piece: Piece) -> Floats:
    x, y, _ = piece.size
    return transform_points(piece.world_from_piece, np.array([*product((-x, x), (-y, y), [0.0])]))


def _apart(first: Piece, second: Piece) -> bool:
    """Whether a side of either footprint separates the two."""
    for piece, other in ((first, second), (second, first)):
        corners = transform_points(invert(piece.world_from_piece), _corners(other))[:, :2]
        reach_m = np.array(piece.size[:2]) + _CLEARANCE_M
        if ((corners.min(axis=0) > reach_m) | (corners.max(axis=0) < -reach_m)).any():
            return True
    return False


def _structure(half_size_m: Floats, rng: Generator) -> dict[str, Shape]:
    """Builds the floor, walls and ceiling, facing inward."""
    x, y = half_size_m
    floor = np.array([(-x, -y, 0), (x, -y, 0), (x, y, 0), (-x, y, 0)])
    ceiling = floor + np.array([0, 0, _WALL_HEIGHT_M])
    red, green, blue = map(int, rng.integers(205, 230, 3))
    structure = {
        "floor": plain(floor[None], (red - 70, green - 76, blue - 82)),
        "ceiling": plain(ceiling[None, ::-1], (245, 245, 245)),
    }
    for side in range(4):
        wall = np.array([[floor[side], floor[side - 1], ceiling[side - 1], ceiling[side]]])
        structure[f"wall_{side + 1}"] = plain(wall, (red, green, blue))
    return structure
