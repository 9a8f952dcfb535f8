"""The slow work behind the page, on two threads: encoding frames, and lifting objects."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from objecttwin.base.errors import InputError, told
from objecttwin.captures.capture import Frame
from objecttwin.captures.segmenting import sheet
from objecttwin.captures.segmenting.carrying import KEPT_FRAMES, Carried, Carrier
from objecttwin.captures.segmenting.lifting import Claim
from objecttwin.captures.segmenting.prompts import Proposer, Segmenter
from objecttwin.captures.segmenting.sheet import Click
from objecttwin.geometry.arrays import Integers

Clicks = tuple[Click, ...]  # one object's
_SHOWN_EVERY_VIEWS = 6
_KEPT_RESULTS = 200
# Lifting waits this long after a change, so that the click's own mask comes first.
_PAUSE_S = 0.4


class _Worker:
    """Calls `_step` on a thread of its own, until it is closed."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._is_closed = False
        self.fault: str | None = None
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _is_idle(self) -> bool:
        raise NotImplementedError

    def _step(self) -> None:
        raise NotImplementedError

    def _run(self) -> None:
        if sys.platform == "linux":  # where a thread has its own priority
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 5)
        try:
            while True:
                with self._changed:
                    self._changed.notify_all()
                    self._changed.wait_for(lambda: self._is_closed or not self._is_idle())
                if self._is_closed:
                    return
                self._step()
        except (InputError, OSError) as error:
            self.fault = told(error)
        except Exception as error:
            self.fault = f"Stopped by {type(error).__name__}. See the terminal."
            raise
        finally:
            self.close()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def join(self) -> None:
        self._thread.join()


class Encoder(_Worker):
    """Encodes the shown frame first, then those that are waited for, and then `later`."""

    def __init__(
        self, frames: Mapping[int, Frame], segmenter: Callable[[], Segmenter], later: Sequence[int]
    ) -> None:
        self._load = lru_cache(KEPT_FRAMES)(lambda frame: segmenter()(frames[frame].read_color()))
        self.later = later
        self._shown: list[int] = []
        self._awaited: list[int] = []
        self.done: dict[int, str | None] = {}  # with the fault of an image that cannot be read
        super().__init__()

    def show(self, frame: int) -> None:
        with self._changed:
            self._shown = [frame]
            self._changed.notify_all()

    def proposer(self, frame: int) -> Proposer:
        with self._changed:
            if frame not in self.done:
                self._awaited.append(frame)
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._is_closed or frame in self.done)
        if fault := self.done.get(frame, self.fault or "The scene was closed."):
            raise InputError(fault)
        return self._load(frame)

    def _waiting(self) -> Iterator[int]:
        return (one for one in (*self._shown, *self._awaited, *self.later) if one not in self.done)

    def _is_idle(self) -> bool:
        return next(self._waiting(), None) is None

    def _step(self) -> None:
        if (frame := next(self._waiting(), None)) is None:
            return
        try:
            self._load(frame)
        except InputError as error:
            self.done[frame] = str(error)
        else:
            self.done[frame] = None


class Lifted(NamedTuple):
    """The objects' surfaces, as far as they are known."""

    version: int
    names: list[str]
    owners: Integers  # for each triangle, a place in `names`


class Lifter(_Worker):
    """Carries the objects a view at a time, any that shows nothing yet before the others."""

    def __init__(self, open_carrier: Callable[[], Carrier]) -> None:
        self._open_carrier = open_carrier
        self.carrier: Carrier | None = None
        self.lifted: Lifted | None = None
        self._wanted: dict[str, Clicks] = {}
        self._settled: dict[str, Clicks] | None = None
        self._wanted_at_s = 0.0
        self._running: dict[Clicks, Iterator[tuple[int, Callable[[], Carried]]]] = {}
        self._latest: dict[Clicks, Callable[[], Carried]] = {}
        self._drafts: dict[Clicks, Claim] = {}
        self._finished: dict[Clicks, Claim] = {}
        self._shown: dict[str, Claim] = {}
        super().__init__()

    def want(self, objects: dict[str, Clicks]) -> None:
        with self._changed:
            if objects != self._wanted:
                self._wanted, self._wanted_at_s = objects, time.monotonic()
                self._changed.notify_all()

    def is_finished(self, name: str) -> bool:
        clicks = self._wanted.get(name)
        return clicks in self._finished and (self._settled or {}).get(name) == clicks

    def _is_idle(self) -> bool:
        return self._settled == self._wanted and all(map(self.is_finished, self._wanted))

    def _step(self) -> None:
        carrier = self.carrier = self.carrier or self._open_carrier()
        time.sleep(max(self._wanted_at_s + _PAUSE_S - time.monotonic(), 0))
        wanted = self._wanted
        for kept in (self._running, self._latest, self._drafts):
            for clicks in kept.keys() - {*wanted.values()}:
                del kept[clicks]
        unfinished = [clicks for clicks in wanted.values() if clicks not in self._finished]
        finished = {}
        if unfinished:
            clicks = min(reversed(unfinished), key=self._drafts.__contains__)
            if clicks not in self._running:
                self._running[clicks] = enumerate(carrier.steps(sheet.prompts_of(clicks)))
            if (step := next(self._running[clicks], None)) is None:
                finished[clicks] = self._latest[clicks]().claim
            else:
                views, self._latest[clicks] = step
                if views % _SHOWN_EVERY_VIEWS:
                    return
                self._drafts[clicks] = self._latest[clicks]().claim
        claims = self._drafts | self._finished | finished
        # Until it has a draft, an object whose clicks changed keeps the surface that it had.
        known = ((name, claims.get(wanted[name]) or self._shown.get(name)) for name in wanted)
        self._shown = {name: claim for name, claim in sorted(known) if claim}
        owners = carrier.surface.settle([*self._shown.values()])
        self.lifted = Lifted(time.time_ns() // 1000, [*self._shown], owners)
        results = self._finished | finished
        spare = [clicks for clicks in results if clicks not in wanted.values()][:-_KEPT_RESULTS]
        self._finished = {clicks: results[clicks] for clicks in results if clicks not in spare}
        self._settled = wanted
