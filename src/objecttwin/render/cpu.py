"""The default back end: a numba rasterizer. This file divides the work; `kernels` does it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from objecttwin.geometry.arrays import Floats, Floats32, Indices, Integers, Mask
from objecttwin.geometry.camera import Camera
from objecttwin.geometry.mesh import Mesh
from objecttwin.render.arguments import check_indices, common_shape
from objecttwin.render.interface import Counts, FacesSeen, Shot, Target, Window
from objecttwin.render.kernels.clusters import CLUSTER_FACES, ROUGH_COLUMNS, enclose
from objecttwin.render.kernels.drawing import PADDING, draw
from objecttwin.render.kernels.framing import frame
from objecttwin.render.kernels.ordering import regroup, scatter
from objecttwin.render.kernels.pasting import paste
from objecttwin.render.kernels.tally import tally
from objecttwin.render.projections import projections_of
from objecttwin.render.threads import share

# A mesh of many faces is regrouped if its clusters span, on average, this share of its size.
SCATTERED_FACES, SCATTERED_SHARE = 6_400, 0.055
LEAST_CLUSTERS_A_TASK = 1024
# Of a view that threads share: strips differ in work, so whoever ends first takes another.
STRIPS_A_THREAD = 2
# Small views are drawn many to a call, up to this many pixels and faces in all.
BATCH_SIZE = 200_000
_NOTHING = np.empty((0, 1), np.int32)


class _Task(NamedTuple):
    """Some placements in one camera: whole, or one of the strips of rows that share out a view."""

    camera: int
    placements: slice
    part: int = 0
    parts: int = 1


class _Drawn(NamedTuple):
    task: _Task
    windows: Integers  # (placements, 4): top, bottom, left, right
    depths_m: Floats32  # as `draw` lays them out
    faces: Indices

    def each(self) -> Iterator[Window]:
        """Cuts out each window."""
        shares = self.depths_m.reshape(len(self.windows), -1, self.depths_m.shape[1])
        for (top, bottom, left, right), one in zip(self.windows.tolist(), shares, strict=True):
            yield Window(
                slice(top, bottom), slice(left, right), one[: bottom - top, : right - left]
            )


class CpuRenderer:
    """An `ExactRenderer`. Threads change no result. It keeps the mesh's arrays: change neither."""

    def __init__(self, mesh: Mesh, threads: int = 1) -> None:
        if threads < 1:
            raise ValueError(f"threads must be at least 1, not {threads}")
        self._threads = threads
        vertices, faces = mesh.vertices.reshape(-1, 3), mesh.faces.reshape(-1, 3).view(np.uint32)
        faces, self._numbers = _grouped(vertices, faces)
        boxes, rough, self.is_finite = _clusters(vertices, faces, threads)
        self._mesh, self._rough = (vertices, faces, boxes), rough

    def window(self, camera: Camera, world_from_mesh: Floats | None = None) -> Window:
        """Renders the mesh, at the cost of only the pixels that it can touch."""
        placement = np.eye(4) if world_from_mesh is None else world_from_mesh
        return self._windows(camera, placement[None])[0]

    def windows(self, shots: Sequence[Shot]) -> list[Window]:
        placements = defaultdict(list)
        for camera, placement in shots:
            placements[camera].append(placement)
        found = {one: iter(self._windows(one, np.array(its))) for one, its in placements.items()}
        return [next(found[camera]) for camera, _ in shots]

    def faces_seen(self, camera: Camera, world_from_mesh: Floats) -> FacesSeen:
        """Renders a window, with the first of the faces that give each pixel its depth."""
        if self._numbers is None:
            self._numbers = np.arange(len(self._mesh[1]), dtype=np.int32)[:, None]
        projections = projections_of([camera], world_from_mesh[None])
        drawn = self._draw(_Task(0, slice(1)), camera, projections, self._numbers)
        rows, columns, depth_m = next(drawn.each())
        return FacesSeen(rows, columns, depth_m, drawn.faces[: len(depth_m), : depth_m.shape[1]])

    def depth(self, cameras: Sequence[Camera]) -> Floats32:
        depth_m = np.empty((len(cameras), *common_shape(cameras)), np.float32)

        def fill(strip: _Drawn) -> None:
            (view, _, part, parts), (top, bottom, left, right) = strip.task, strip.windows[0]
            start, stop = top if part else 0, bottom if part + 1 < parts else None
            paste(
                strip.depths_m, top - start, bottom - start, left, right, depth_m[view, start:stop]
            )

        self._render(cameras, np.eye(4)[None], fill)
        return depth_m

    def count(
        self,
        targets: Sequence[Target],
        world_from_mesh: Floats,
        tolerance_m: float,
        support_tolerance_m: float,
    ) -> Counts:
        images = [_images(target) for target in targets]
        tallies: list[tuple[_Task, Floats]] = []

        def compare(drawn: _Drawn) -> None:
            task, windows, depths_m, _ = drawn
            counts = np.empty((len(windows), 3))
            tally(depths_m, windows, *images[task.camera], tolerance_m, support_tolerance_m, counts)
            tallies.append((task, counts))

        self._render([target.camera for target in targets], world_from_mesh, compare)
        totals = np.zeros((len(world_from_mesh), len(targets), 3))
        for task, counts in tallies:
            totals[task.placements, task.camera] += counts
        render_px, overlap_px, error_m = totals.transpose(2, 0, 1)
        return Counts(render_px.astype(np.int64), overlap_px.astype(np.int64), error_m.copy())

    def _windows(self, camera: Camera, world_from_mesh: Floats) -> list[Window]:
        strips: list[dict[int, Window]] = [{} for _ in world_from_mesh]

        def keep(drawn: _Drawn) -> None:
            for own, strip in zip(strips[drawn.task.placements], drawn.each(), strict=True):
                own[drawn.task.part] = strip

        self._render([camera], world_from_mesh, keep)
        return [_joined([own[part] for part in range(len(own))]) for own in strips]

    def _render(
        self, cameras: Sequence[Camera], world_from_mesh: Floats, use: Callable[[_Drawn], None]
    ) -> None:
        """Draws each placement in each camera, and hands what is drawn to `use` on its thread."""
        shape = len(world_from_mesh), len(cameras), 4, 4
        projections = projections_of(cameras, world_from_mesh).reshape(shape)

        def work(tasks: Iterator[_Task]) -> None:
            for task in tasks:
                chosen = projections[task.placements, task.camera]
                use(self._draw(task, cameras[task.camera], chosen, _NOTHING))

        share(self._tasks(cameras, len(world_from_mesh)), work, self._threads)

    def _tasks(self, cameras: Sequence[Camera], placements: int) -> list[_Task]:
        """Divides the views. Only those of the last round are split, to keep threads busy."""
        tasks = []
        for index, camera in enumerate(cameras):
            fitting = BATCH_SIZE // (camera.height * camera.width + len(self._mesh[1]) + 1)
            step = max(min(fitting, placements // self._threads), 1)
            tasks += [_Task(index, slice(at, at + step)) for at in range(0, placements, step)]
        spare = len(tasks) % self._threads
        if spare:
            parts = self._threads // spare * STRIPS_A_THREAD
            tasks[-spare:] = [
                task._replace(part=part, parts=parts)
                for task in tasks[-spare:]
                for part in range(parts)
            ]
        return tasks

    def _draw(self, task: _Task, camera: Camera, projections: Floats, numbers: Indices) -> _Drawn:
        views, rows = len(projections), np.ascontiguousarray(projections).reshape(-1, 4)
        boxes, windows = np.empty((views * len(self._rough), 8)), np.empty((views, 4), np.int64)
        frame(*self._mesh, rows, camera.height, camera.width, boxes, windows)
        if task.parts > 1:
            top, height = windows[:, :1], windows[:, 1:2] - windows[:, :1]
            windows[:, :2] = top + height * [task.part, task.part + 1] // task.parts
        height, width = (windows[:, 1::2] - windows[:, ::2]).max(axis=0).tolist()
        shape = views * (height + PADDING[0]), width + PADDING[1]
        depths_m = np.full(shape, np.inf, np.float32)
        faces = _NOTHING if numbers is _NOTHING else np.full(shape, -1, np.int32)
        draw(*self._mesh, self._rough, numbers, rows, boxes, windows, depths_m, faces)
        return _Drawn(task, windows, depths_m, faces)


def _grouped(
    vertices: Floats, faces: NDArray[np.uint32]
) -> tuple[NDArray[np.uint32], Indices | None]:
    """Puts neighbouring faces together; gives them, and their (n, 1) numbers if any has moved."""
    box = np.empty((1, 8))
    may_regroup = len(faces) >= SCATTERED_FACES and len(vertices)
    if not (may_regroup and scatter(vertices, faces, box) > SCATTERED_SHARE):
        return faces, None
    grouped, numbers = np.empty_like(faces), np.empty((len(faces), 1), np.int32)
    regroup(vertices, faces, box, grouped, numbers)
    return grouped, numbers


def _clusters(
    vertices: Floats, faces: NDArray[np.uint32], threads: int
) -> tuple[Floats, NDArray[np.uint16], bool]:
    """Gives each cluster's box and rough corners, and whether every vertex is finite."""
    clusters = -(-len(faces) // CLUSTER_FACES)
    boxes, rough = np.empty((clusters, 8)), np.empty((clusters, ROUGH_COLUMNS), np.uint16)
    count = min(2 * threads, clusters // LEAST_CLUSTERS_A_TASK + 1)
    sound: list[bool] = []

    def enclose_parts(parts: Iterator[int]) -> None:
        for part in parts:
            sound.append(enclose(vertices, faces, part, count, boxes, rough))

    share(range(count), enclose_parts, threads)
    if not all(sound):
        check_indices(faces.view(np.int32), len(vertices))  # or else the fault is a vertex's
    return boxes, rough, all(sound)


def _joined(strips: Sequence[Window]) -> Window:
    depth_m = np.concatenate([strip.depth_m for strip in strips])
    return Window(slice(strips[0].rows.start, strips[-1].rows.stop), strips[0].columns, depth_m)


def _images(target: Target) -> tuple[Floats32, Mask]:
    target.checked_shape()
    depth_m = np.ascontiguousarray(target.depth_m, np.float32)
    return depth_m, np.ascontiguousarray(target.support, bool)
