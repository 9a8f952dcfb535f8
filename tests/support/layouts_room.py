"""One small z-up room of upright blocks, with depth and colour ray-cast analytically."""

from functools import cache
from typing import NamedTuple

import numpy as np


class Block(NamedTuple):
    base: tuple  # the middle of its underside
    size: tuple
    yaw_deg: float = 0

    @property
    def world_from_block(self):
        angle = np.radians(self.yaw_deg)
        matrix = np.eye(4)
        matrix[:2, :2] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        matrix[:3, 3] = self.base
        return matrix


# An instance's number is its position here. Every label occurs once.
THINGS = {
    "floor": [Block((0.2, 0.1, -0.1), (4.4, 4.4, 0.1))],
    "wall": [Block((0.2, 2.4, 0), (4.4, 0.2, 1.5))],
    "bench": [Block((0.7, 0.5, 0), (1.2, 0.5, 0.45), 20)],
    "jar": [Block((0.75, 0.52, 0.45), (0.26, 0.18, 0.3), 55)],
    "chair": [
        Block((-0.5, -0.3, 0), (0.5, 0.56, 0.4)),
        Block((-0.7, -0.3, 0.4), (0.1, 0.56, 0.45)),
    ],
}
LABELS = list(THINGS)
OBJECTS = LABELS[2:]
SHAPE = (120, 160)
INTRINSICS = np.array([[80, 0, 79.5], [0, 80, 59.5], [0, 0, 1]])
FRAMES = 12
LOST = 3  # every layout marks this frame as untracked, or leaves it out
TRACKED = [frame for frame in range(FRAMES) if frame != LOST]
CELLS = 5


def moved(matrix, points):
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def world_from_camera(frame):
    """In OpenCV's axes, and exact in single precision."""
    angle = 2 * np.pi * frame / FRAMES + 0.1
    position = np.array([1.7 * np.cos(angle), 1.6 * np.sin(angle), 1.2 + 0.03 * frame])
    forward = (0.1, 0.1, 0.3) - position
    forward /= np.linalg.norm(forward)
    right = np.cross(forward, (0, 0, 1))
    right /= np.linalg.norm(right)
    pose = np.eye(4)
    pose[:3] = np.stack([right, np.cross(forward, right), forward, position], axis=1)
    return pose.astype(np.float32).astype(float)


def stored_pose(frame):
    return np.full((4, 4), -np.inf) if frame == LOST else world_from_camera(frame)


def block_quads(block):
    """A grid of quads on the top and on each side. A scan sees no underside."""
    s, t = (axis.ravel() for axis in np.meshgrid(*[np.linspace(0, 1, CELLS + 1)] * 2))
    zero, one = 0 * s, 0 * s + 1
    sides = [(s, t, one), (s, zero, t), (one, s, t), (1 - s, one, t), (zero, 1 - s, t)]
    local = (np.concatenate([np.stack(side, 1) for side in sides]) - (0.5, 0.5, 0)) * block.size
    first = np.arange(len(local)).reshape(5, CELLS + 1, CELLS + 1)[:, :-1, :-1].reshape(-1, 1)
    return moved(block.world_from_block, local), first + np.array([0, 1, CELLS + 2, CELLS + 1])


class Surface(NamedTuple):
    vertices: np.ndarray
    quads: np.ndarray
    vertex_ids: np.ndarray

    @property
    def triangles(self):
        return self.quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


@cache
def surface(*labels):
    """The mesh of these things, or of the whole room."""
    vertices, quads, ids = [], [], []
    for label in labels or LABELS:
        for block in THINGS[label]:
            points, cells = block_quads(block)
            quads.append(cells + len(ids))
            vertices.append(points.astype(np.float32).astype(float))
            ids += [LABELS.index(label)] * len(points)
    return Surface(np.concatenate(vertices), np.concatenate(quads), np.array(ids))


def cast(pose, intrinsics=INTRINSICS, shape=SHAPE):
    """Camera z (0 where nothing is hit) and the number of the thing at each pixel."""
    v, u = np.indices(shape)
    return cast_rays(pose, np.stack([u, v, np.ones(shape)], axis=2) @ np.linalg.inv(intrinsics).T)


def cast_rays(pose, rays):
    """As `cast`, along (h, w, 3) rays whose z is 1."""
    shape, columns = rays.shape[:2], rays.reshape(-1, 3).T.copy()
    depth, ids = np.full(columns.shape[1], np.inf), np.full(columns.shape[1], -1)
    for number, blocks in enumerate(THINGS.values()):
        for block in blocks:
            local = np.linalg.inv(block.world_from_block) @ pose
            walls = np.array([[-0.5, -0.5, 0], [0.5, 0.5, 1]]) * block.size - local[:3, 3]
            along = local[:3, :3] @ columns
            with np.errstate(divide="ignore"):
                times = walls[:, :, None] / along
            enter, leave = np.minimum(*times).max(axis=0), np.maximum(*times).min(axis=0)
            hit = (enter > 0) & (enter <= leave) & (enter < depth)
            depth[hit], ids[hit] = enter[hit], number
    return np.where(ids < 0, 0, depth).reshape(shape), ids.reshape(shape)


@cache
def sight(frame, shape):
    """What `cast` gives for a frame, in an image of this size."""
    return cast(world_from_camera(frame), color_intrinsics(shape), shape)


def depth_m(frame, shape=SHAPE):
    return sight(frame, shape)[0]


def stored_depth(frame, units_per_m=1000):
    return np.rint(depth_m(frame) * units_per_m).astype(np.uint16)


PALETTE = np.array(
    [[90, 90, 90], [220, 220, 200], [200, 40, 40], [40, 200, 40], [40, 40, 200], [0, 0, 0]],
    np.uint8,
)


def color_intrinsics(shape):
    """For a colour image of this size, with the same view."""
    scale = np.array(shape[::-1]) / SHAPE[::-1]
    intrinsics = INTRINSICS * np.append(scale, 1)[:, None]
    intrinsics[:2, 2] = (np.array(shape[::-1]) - 1) / 2
    return intrinsics


@cache
def color(frame, shape=SHAPE):
    return PALETTE[sight(frame, shape)[1]]
