"""The process's one GPU, which all its renderers and threads share."""

from dataclasses import dataclass
from functools import cache
from threading import Condition, Lock
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from objecttwin.render.cuda.batches import Batcher
from objecttwin.render.cuda.device import Device, Memory
from objecttwin.render.cuda.kernels import RENDER, Renders
from objecttwin.render.interface import Target, Window


class Images(NamedTuple):
    """A target's, on the device."""

    recorded_m: Memory
    support: Memory
    size_bytes: int


class Done(NamedTuple):
    renders: Renders  # with their sums, if they were counted
    windows: list[Window]  # if they were not


@dataclass(eq=False)
class _Call:
    renders: Renders
    is_counting: bool
    held: object  # outlives a caller that is interrupted while another thread runs its renders
    done: Done | None = None


class SharedGpu:
    """Joins the calls that arrive while the GPU is busy. None waits for company."""

    def __init__(self, device: Device) -> None:
        self._device, self._batcher = device, Batcher(device)
        self._images: WeakKeyDictionary[Target, Images] = WeakKeyDictionary()
        self._images_lock = Lock()
        self._turn, self._is_busy = Condition(), False
        self._waiting: list[_Call] = []

    def uploaded(self, array: NDArray[Any]) -> Memory:
        memory = self._device.allocate(array.nbytes)
        if array.size:
            self._device.upload(memory.ptr, np.ascontiguousarray(array))
        return memory

    def images_of(self, target: Target) -> Images:
        """Keeps them on the device while the target lives, or until newer ones fill the budget."""
        if images := self._images.get(target):
            return images
        target.checked_shape()
        arrays = np.asarray(target.depth_m, np.float32), np.asarray(target.support, bool)
        size = sum(array.nbytes for array in arrays)
        images = Images(self.uploaded(arrays[0]), self.uploaded(arrays[1]), size)
        with self._images_lock:
            kept = list(self._images.items())
            excess = size + sum(one.size_bytes for _, one in kept) - self._device.budget_bytes
            for oldest, one in kept:
                if excess <= 0:
                    break
                del self._images[oldest]
                excess -= one.size_bytes
            self._images[target] = images
        return images

    def run(self, renders: Renders, is_counting: bool, held: object) -> Done:
        """Runs renders. `held` keeps alive all the memory that they name."""
        call = _Call(renders, is_counting, held)
        with self._turn:
            self._waiting.append(call)
            self._turn.wait_for(lambda: call.done is not None or not self._is_busy)
            if call.done is not None:
                return call.done
            others = [one for one in self._waiting if one is not call]
            company = [one for one in others if one.is_counting == is_counting]
            self._waiting = [one for one in others if one.is_counting != is_counting]
            self._is_busy = True
        try:
            # If this fails, each of the others wakes to try for itself.
            return self._serve([call, *company])
        finally:
            with self._turn:
                self._is_busy = False
                self._turn.notify_all()

    def _serve(self, calls: list[_Call]) -> Done:
        """Gives every call its result, and returns the first's."""
        # As bytes, which numpy joins far faster than records.
        renders = np.concatenate([call.renders.view(np.uint8) for call in calls]).view(RENDER)
        windows, stop = self._batcher.run(renders, calls[0].is_counting), len(renders)
        for call in reversed(calls):
            own = slice(stop - len(call.renders), stop)
            call.done = done = Done(renders[own], windows[own])
            stop = own.start
        return done


_opening = Lock()


@cache
def _opened() -> SharedGpu:
    return SharedGpu(Device())


def shared_gpu() -> SharedGpu:
    """Starts the GPU at the first call."""
    with _opening:
        return _opened()
