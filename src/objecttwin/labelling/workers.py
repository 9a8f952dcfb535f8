"""The slow work behind the page, on two threads: encoding frames, and lifting objects."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from objecttwin.base.errors import InputError, told
from objecttwin.captures.capture import Frame
from objecttwin.captures.instances.segmenting import sheet
from objecttwin.captures.instances.segmenting.carrying import KEPT_FRAMES, Carried, Carrier, Rivals
from objecttwin.captures.instances.segmenting.lifting import Claim
from objecttwin.captures.instances.segmenting.prompts import Proposer, Segmenter
from objecttwin.captures.instances.segmenting.sheet import Click
from objecttwin.geometry.arrays import Integers

Clicks = tuple[Click, ...]  # one object's
_SHOWN_EVERY_VIEWS = 6
_KEPT_RESULTS = 200
# Lifting waits this long after a change, so that the click's own mask comes first.
_PAUSE_S = 0.4


class _Worker(ABC):
    """Calls `_step` on a thread of its own, until it is closed."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._is_closed = False
        self.fault: str | None = None
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    @abstractmethod
    def _is_idle(self) -> bool: ...

    @abstractmethod
    def _step(self) -> None: ...

    def _run(self) -> None:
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
        self, frames: Mapping[int, Frame], segmenter: Segmenter, later: Sequence[int]
    ) -> None:
        self._load = lru_cache(KEPT_FRAMES)(lambda frame: segmenter(frames[frame].read_color()))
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


class _Job(NamedTuple):
    clicks: Clicks
    rivals: Rivals


class Lifter(_Worker):
    """Carries the objects a view at a time, any that shows nothing yet before the others."""

    def __init__(self, open_carrier: Callable[[], Carrier]) -> None:
        self._open_carrier = open_carrier
        self.carrier: Carrier | None = None
        self.lifted: Lifted | None = None
        self._wanted: dict[str, Clicks] = {}
        self._settled: dict[str, Clicks] | None = None
        self._wanted_at_s = 0.0
        self._jobs: dict[str, _Job] = {}
        self._running: dict[_Job, Iterator[tuple[int, Callable[[], Carried]]]] = {}
        self._latest: dict[_Job, Callable[[], Carried]] = {}
        self._drafts: dict[_Job, Carried] = {}
        self._finished: dict[_Job, Carried] = {}
        self._shown: dict[str, Claim] = {}
        self._final: dict[str, tuple[Clicks, Carried]] = {}
        super().__init__()

    def want(self, objects: dict[str, Clicks]) -> None:
        with self._changed:
            if objects != self._wanted:
                self._wanted, self._wanted_at_s = objects, time.monotonic()
                self._changed.notify_all()

    def result_of(self, name: str) -> Carried | None:
        """Gives None while the object is being worked on."""
        clicks, carried = self._final.get(name, (None, None))
        return carried if clicks == self._wanted.get(name) else None

    def _is_idle(self) -> bool:
        return self._settled == self._wanted and len(self._final) == len(self._wanted)

    def _step(self) -> None:
        carrier = self.carrier = self.carrier or self._open_carrier()
        time.sleep(max(self._wanted_at_s + _PAUSE_S - time.monotonic(), 0))
        wanted = self._wanted
        if wanted != self._settled or self._advance(carrier):
            self._plan(carrier, wanted)
            self._settle(carrier, wanted)

    def _advance(self, carrier: Carrier) -> bool:
        """Takes one more view of an object, and gives whether there is more to show."""
        unfinished = [job for job in self._jobs.values() if job not in self._finished]
        if not unfinished:  # a change was undone before it was begun
            return False
        job = min(reversed(unfinished), key=lambda job: (job in self._drafts, bool(job.rivals)))
        if job not in self._running:
            self._running[job] = enumerate(carrier.steps(sheet.prompts_of(job.clicks), job.rivals))
        if (step := next(self._running[job], None)) is None:
            self._finished[job] = self._latest[job]()
            return True
        views, self._latest[job] = step
        if is_shown := views % _SHOWN_EVERY_VIEWS == 0:
            self._drafts[job] = self._latest[job]()
        return is_shown

    def _plan(self, carrier: Carrier, wanted: dict[str, Clicks]) -> None:
        """Asks for what `Carrier.carry_all` would compute, and forgets most of the rest."""
        jobs = {name: _Job(clicks, ()) for name, clicks in wanted.items()}
        alone = {name: self._finished[job] for name, job in jobs.items() if job in self._finished}
        self._jobs = jobs | {
            name: _Job(wanted[name], carrier.rivals(one, alone.values()))
            for name, one in alone.items()
        }
        used = {*jobs.values(), *self._jobs.values()}
        for kept in (self._running, self._latest, self._drafts):
            for job in kept.keys() - used:
                del kept[job]
        for job in [job for job in self._finished if job not in used][:-_KEPT_RESULTS]:
            del self._finished[job]

    def _settle(self, carrier: Carrier, wanted: dict[str, Clicks]) -> None:
        # Until it has a draft, an object whose clicks changed keeps the surface that it had.
        claims, results = self._shown, self._drafts | self._finished
        claims |= {name: results[job].claim for name, job in self._jobs.items() if job in results}
        self._shown = {name: claims[name] for name in sorted(wanted) if name in claims}
        owners = carrier.surface.settle([*self._shown.values()])
        self.lifted = Lifted(time.time_ns() // 1000, [*self._shown], owners)
        self._final = {
            name: (job.clicks, self._finished[job])
            for name, job in self._jobs.items()
            if job in self._finished
        }
        self._settled = wanted
