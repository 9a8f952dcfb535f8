"""The default back end: a numba rasterizer. This file divides the work; `kernels` does it."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from objecttwin.geometry.arrays import Floats, Floats32, Mask
from objecttwin.geometry.camera import Camera
from objecttwin.geometry.mesh import Mesh
from objecttwin.render.arguments import check_indices, common_shape
from objecttwin.render.interface import Counts, Target, Window
from objecttwin.render.kernels.clusters import CLUSTER_FACES, HIGH, enclose, frame, locate
from objecttwin.render.kernels.drawing import PADDING, draw
from objecttwin.render.kernels.tally import tally
from objecttwin.render.kernels.triangles import project

# A mesh of many clusters is regrouped if they span, on average, this share of its size.
SCATTERED_CLUSTERS, SCATTERED_SHARE = 200, 0.2
LEAST_CLUSTERS_A_TASK = 1024
# Of a view that threads share: strips differ in work, so whoever ends first takes another.
STRIPS_A_THREAD = 2
Task = TypeVar("Task")


class _Strip(NamedTuple):
    """One of the strips, each of whole rows, that a view is drawn in."""

    view: int
    image_rows: slice  # a view's strips share out all its rows
    top: int
    bottom: int
    left: int
    right: int
    padded_m: Floats32

    @property
    def window(self) -> Window:
        depth_m = self.padded_m[: -PADDING[0], : -PADDING[1]]
        return Window(slice(self.top, self.bottom), slice(self.left, self.right), depth_m)


class CpuRenderer:
    """A `Renderer` that can also give a render as a window. Threads change no result."""

    def __init__(self, mesh: Mesh, threads: int = 1) -> None:
        if threads < 1:
            raise ValueError(f"threads must be at least 1, not {threads}")
        self._threads = threads
        self._vertices = mesh.vertices.reshape(-1, 3)
        self._faces = mesh.faces.reshape(-1, 3).view(np.uint32)
        self._boxes, self.is_finite = _cluster_boxes(self._vertices, self._faces, threads)
        may_regroup = self.is_finite and len(self._boxes) >= SCATTERED_CLUSTERS
        if may_regroup and _scatter(self._boxes) > SCATTERED_SHARE:
            self._faces = _regrouped(self._vertices, self._faces, self._boxes)
            self._boxes, _ = _cluster_boxes(self._vertices, self._faces, threads)

    def window(self, camera: Camera, world_from_mesh: Floats | None = None) -> Window:
        """Renders the mesh, at the cost of only the pixels that it can touch."""
        strips: list[_Strip] = []
        placement = np.eye(4) if world_from_mesh is None else world_from_mesh
        self._render([camera], placement[None], strips.append)
        strips.sort(key=lambda strip: (strip.top, strip.bottom))
        depth_m = np.concatenate([strip.window.depth_m for strip in strips])
        return Window(slice(strips[0].top, strips[-1].bottom), strips[0].window.columns, depth_m)

    def depth(self, cameras: Sequence[Camera]) -> Floats32:
        depth_m = np.empty((len(cameras), *common_shape(cameras)), np.float32)

        def paste(strip: _Strip) -> None:
            rows, columns, window_m = strip.window
            depth_m[strip.view, strip.image_rows] = np.inf
            depth_m[strip.view, rows, columns] = window_m

        self._render(cameras, np.eye(4)[None], paste)
        return depth_m

    def count(
        self,
        targets: Sequence[Target],
        world_from_mesh: Floats,
        tolerance_m: float,
        support_tolerance_m: float,
    ) -> Counts:
        images = [_images(target) for target in targets]
        tallies: list[tuple[int, tuple[int, int, float]]] = []

        def compare(strip: _Strip) -> None:
            view, _, *edges, padded_m = strip
            recorded = images[view % len(targets)]
            tallies.append(
                (view, tally(padded_m, *edges, *recorded, tolerance_m, support_tolerance_m))
            )

        self._render([target.camera for target in targets], world_from_mesh, compare)
        totals = np.zeros((len(world_from_mesh) * len(targets), 3))
        for view, counts in tallies:
            totals[view] += counts
        render_px, overlap_px, error_m = totals.T.reshape(3, len(world_from_mesh), len(targets))
        return Counts(render_px.astype(np.int64), overlap_px.astype(np.int64), error_m.copy())

    def _render(
        self, cameras: Sequence[Camera], world_from_mesh: Floats, use: Callable[[_Strip], None]
    ) -> None:
        """Draws each placement in each camera, and hands every strip to `use` on its thread."""
        projections = projections_of(cameras, world_from_mesh)

        def draw_strips(tasks: Iterator[tuple[int, int, int]]) -> None:
            points, boxes = np.empty((len(self._vertices), 4)), np.empty_like(self._boxes)
            projected = None
            for view, part, parts in tasks:
                if view != projected:
                    camera, projection = cameras[view % len(cameras)], projections[view]
                    projected, size = view, (camera.height, camera.width)
                    project(self._vertices, projection, points)
                    start, stop, left, right = frame(
                        points, self._faces, self._boxes, projection, *size, boxes
                    )
                top, bottom = (start + (stop - start) * at // parts for at in (part, part + 1))
                shape = (bottom - top + PADDING[0], right - left + PADDING[1])
                padded_m = np.full(shape, np.inf, np.float32)
                draw(points, self._faces, boxes, top, left, padded_m)
                rows = slice(top if part > 0 else None, bottom if part + 1 < parts else None)
                use(_Strip(view, rows, top, bottom, left, right, padded_m))

        share(_tasks(len(projections), self._threads), draw_strips, self._threads)


def _cluster_boxes(
    vertices: Floats, faces: NDArray[np.uint32], threads: int
) -> tuple[Floats, bool]:
    """Gives each cluster's box, and whether every vertex is finite."""
    boxes = np.empty((-(-len(faces) // CLUSTER_FACES), 8))
    count = min(2 * threads, len(boxes) // LEAST_CLUSTERS_A_TASK + 1)
    sound: list[bool] = []

    def enclose_parts(parts: Iterator[int]) -> None:
        for part in parts:
            sound.append(enclose(vertices, faces, part, count, boxes))

    share(range(count), enclose_parts, threads)
    if not all(sound):
        check_indices(faces.view(np.int32), len(vertices))  # or else the fault is a vertex's
    return boxes, all(sound)


def _union(boxes: Floats) -> Floats:
    return np.hstack([boxes[:, :HIGH].min(axis=0), boxes[:, HIGH:].max(axis=0)])


def _scatter(boxes: Floats) -> float:
    """Gives the mean size of a sample of the boxes, as a share of the size of them all."""
    sample = boxes[:: len(boxes) // 100]
    union = _union(sample)
    whole = (union[HIGH:] - union[:HIGH]).sum()
    return (sample[:, HIGH:] - sample[:, :HIGH]).sum() / len(sample) / whole if whole else 0.0


def _regrouped(vertices: Floats, faces: NDArray[np.uint32], boxes: Floats) -> NDArray[np.uint32]:
    """Orders the faces to keep neighbours together; decimated meshes often have no order."""
    cells = np.empty((len(vertices), 1), np.uint16)
    locate(vertices, _union(boxes)[None], cells)
    return faces.take(cells.take(faces[:, 0]).argsort(kind="stable"), axis=0)


def projections_of(cameras: Sequence[Camera], world_from_mesh: Floats) -> Floats:
    """Builds the (placements * cameras, 4, 4) matrices that `project` takes."""
    intrinsics = np.array([camera.intrinsics for camera in cameras], float).reshape(-1, 3, 3)
    poses = np.array([camera.camera_from_world for camera in cameras], float).reshape(-1, 4, 4)
    # Composed first, so that a world's far origin cancels before it meets a vertex.
    rows = np.einsum("cij,pjk->pcik", poses, world_from_mesh, order="C")
    rows[..., :2, :] = np.einsum("cij,pcjk->pcik", intrinsics[:, :2, :2], rows[..., :2, :])
    rows[..., 3, :2], rows[..., 3, 2:] = intrinsics[:, :2, 2], 0
    if not np.isfinite(rows).all():
        raise ValueError("a camera or a placement has a NaN or an infinity")
    return rows.reshape(-1, 4, 4)


def _images(target: Target) -> tuple[Floats32, Mask]:
    target.checked_shape()
    depth_m = np.ascontiguousarray(target.depth_m, np.float32)
    return depth_m, np.ascontiguousarray(target.support, bool)


def _tasks(views: int, threads: int) -> list[tuple[int, int, int]]:
    """Lists (view, part, parts). Only the last round's views are split, to keep threads busy."""
    spare = views % threads
    parts = [1] * (views - spare) + [threads // max(spare, 1) * STRIPS_A_THREAD] * spare
    return [(view, part, count) for view, count in enumerate(parts) for part in range(count)]


@cache
def _helpers(count: int) -> ThreadPoolExecutor:
    """Keeps threads at hand, for calls so short that starting one would show."""
    return ThreadPoolExecutor(count, "objecttwin-render")


if hasattr(os, "register_at_fork"):  # a child has none of its parent's threads
    os.register_at_fork(after_in_child=_helpers.cache_clear)


def share(tasks: Sequence[Task], work: Callable[[Iterator[Task]], None], threads: int) -> None:
    """Runs `work` on up to this many threads, the caller's among them, over one queue of tasks."""
    queue = iter(tasks)
    asked = [_helpers(threads - 1).submit(work, queue) for _ in range(1, min(threads, len(tasks)))]
    try:
        work(queue)
    finally:
        # One that is still busy for another caller would find the queue empty.
        started = [helper for helper in asked if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
