"""Running any number of renders, of any meshes and image sizes, in batches that fit the budget."""

import numpy as np

from objecttwin.render.cuda import kernels
from objecttwin.render.cuda.device import Device, Memory
from objecttwin.render.cuda.kernels import (
    BATCH,
    BLOCK,
    FACES_A_BLOCK,
    RENDER,
    VERTICES_A_BLOCK,
    Renders,
)
from objecttwin.render.interface import Window

_ROWS_A_TALLY_BLOCK, _MOST_TALLY_BLOCKS = 32, 64  # for a render
# What the workspace needs for a render, a block of vertices, a block of faces and a pixel, in the
# order of its parts. All but the last keep what follows aligned.
_BYTES = np.array(
    [
        -(-RENDER.itemsize // kernels.POINT_BYTES) * kernels.POINT_BYTES,
        VERTICES_A_BLOCK * kernels.POINT_BYTES,
        FACES_A_BLOCK * kernels.QUEUED_BYTES,
        kernels.PIXEL_BYTES,
    ]
)
_HEADER_BYTES = 256  # for the counters


class Batcher:
    """Runs renders in one workspace, so for one thread at a time."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._workspace: Memory | None = None
        self._workspace_bytes = 0

    def run(self, renders: Renders, is_counting: bool) -> list[Window]:
        """Fills in the renders' sums if it `is_counting`, and otherwise gives their windows.

        Room is kept for whole images, since only the device knows the windows. A render that is
        larger than the budget is a batch by itself.
        """
        needs = np.ones((len(renders) + 1, 4), np.int64)
        needs[0] = 0
        needs[1:, 1] = np.maximum(-(-renders["vertex_count"] // VERTICES_A_BLOCK), 1)
        needs[1:, 2] = np.maximum(-(-renders["face_count"] // FACES_A_BLOCK), 1)
        needs[1:, 3] = renders["height"].astype(np.int64) * renders["width"]
        before = needs.cumsum(axis=0)
        bytes_before = before @ _BYTES
        renders["window"] = kernels.NO_WINDOW
        windows, start = [], 0
        while start < len(renders):
            limit = bytes_before[start] + self._device.budget_bytes - _HEADER_BYTES
            stop = max(int(bytes_before.searchsorted(limit, "right")) - 1, start + 1)
            batch, firsts = renders[start:stop], before[start : stop + 1] - before[start]
            batch["first_vertex_block"], batch["first_face_block"] = firsts[:-1, 1:3].T
            depth = self._launch(batch, firsts[-1].tolist(), is_counting)
            windows += [] if is_counting else self._windows(batch, depth)
            start = stop
        return windows

    def _launch(self, renders: Renders, needs: list[int], is_counting: bool) -> int:
        """Runs one batch, with one wait for the device. Gives its depth buffer's address."""
        device, (count, vertex_blocks, face_blocks, _) = self._device, needs
        sizes = (_BYTES * needs).tolist()
        counters = self._room(_HEADER_BYTES + sum(sizes))
        table = counters + _HEADER_BYTES
        points = table + sizes[0]
        queue = points + sizes[1]
        depth = queue + sizes[2]
        grids = [
            ("project", vertex_blocks),
            ("place", -(-count // BLOCK)),
            ("clear", device.blocks),
            ("draw", face_blocks),
            ("draw_queued", device.blocks),
        ]
        if is_counting:
            each = int(renders["height"].max()) // _ROWS_A_TALLY_BLOCK + 1
            grids.append(("tally", count * min(each, _MOST_TALLY_BLOCKS)))
        batch = (table, counters, points, queue, depth, count, face_blocks * FACES_A_BLOCK)
        device.upload(table, renders)
        device.launch(grids, np.array([batch], BATCH))
        device.download(table, renders)
        return depth

    def _windows(self, renders: Renders, depth: int) -> list[Window]:
        left, top, right, bottom = (renders["window"].astype(np.int64) + np.array([0, 0, 1, 1])).T
        pixels_m = np.empty(((bottom - top) * (right - left)).sum(), np.float32)
        if pixels_m.size:
            self._device.download(depth, pixels_m)
        columns = (one.tolist() for one in (renders["first_pixel"], top, bottom, left, right))
        return [
            Window(
                slice(v0, v1),
                slice(u0, u1),
                pixels_m[at : at + (v1 - v0) * (u1 - u0)].reshape(v1 - v0, u1 - u0),
            )
            for at, v0, v1, u0, u1 in zip(*columns, strict=True)
        ]

    def _room(self, size: int) -> int:
        """Gives the address of a workspace of at least this size. It grows in few steps."""
        budget = self._device.budget_bytes
        if self._workspace is None or not size <= self._workspace_bytes <= max(size, budget):
            self._workspace = None  # freed first, or both would have to fit
            self._workspace_bytes = max(size, min(2 * size, budget))
            self._workspace = self._device.allocate(self._workspace_bytes)
        return self._workspace.ptr
