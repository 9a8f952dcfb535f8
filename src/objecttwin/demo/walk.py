"""Where the camera goes: once round the room at standing height, looking at each piece in turn."""

import numpy as np
from numpy.random import Generator

from objecttwin.demo.rooms import Piece, Room
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.camera import Camera
from objecttwin.geometry.transforms import affine, invert, transform_points, unit

FRAMES = 28
HEIGHT_PX, WIDTH_PX = 300, 400
INTRINSICS = np.array([[340, 0, (WIDTH_PX - 1) / 2], [0, 340, (HEIGHT_PX - 1) / 2], [0, 0, 1]])
_FROM_THE_WALLS_M = 0.5
_ELBOW_ROOM_M = 0.25


def walk(room: Room, rng: Generator) -> list[Camera]:
    pieces = list(room.pieces.values())
    centres = np.array([piece.world_from_piece[:3, 3] for piece in pieces])
    centres[:, 2] += [piece.size.z / 2 for piece in pieces]
    # From nearer than this, a piece does not fit in the image.
    framing_m = np.array([0.6 + 1.1 * max(2 * piece.size.x, piece.size.z) for piece in pieces])
    looks = np.zeros(len(pieces))
    cameras = []
    for angle in rng.uniform(0, 2 * np.pi) + np.linspace(0, 2 * np.pi, FRAMES, endpoint=False):
        ground = (room.half_size_m - _FROM_THE_WALLS_M) * [np.cos(angle), np.sin(angle)]
        eye = np.array([*ground, rng.uniform(1.4, 1.65)])
        # The middle holds nothing tall, so stepping toward it ends.
        while any(_in_the_way(piece, eye) for piece in pieces):
            eye[:2] *= 0.9
        distances_m = np.linalg.norm((centres - eye)[:, :2], axis=1)
        subject = np.argmin(looks + 3 * np.abs(np.log(distances_m / framing_m)))
        looks[subject] += 1
        target = centres[subject] + rng.normal(0, 0.05, 3) * distances_m[subject]
        cameras.append(Camera(INTRINSICS, _look(eye, target), HEIGHT_PX, WIDTH_PX))
    return cameras


def _in_the_way(piece: Piece, eye: Floats) -> bool:
    """Whether the camera would touch the piece. It can be held out over a low one."""
    in_piece = transform_points(invert(piece.world_from_piece), eye[None])[0]
    return bool((np.abs(in_piece) < np.array(piece.size) + _ELBOW_ROOM_M).all())


def _look(eye: Floats, target: Floats) -> Floats:
    """Gives the `camera_from_world` of a level camera."""
    forward = unit(target - eye)
    right = unit(np.cross(forward, (0, 0, 1)))
    return invert(affine(np.stack([right, np.cross(forward, right), forward], axis=1), eye))
