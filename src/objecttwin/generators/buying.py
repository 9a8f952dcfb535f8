"""Getting results from one service, with at most one create request for each."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type

from objecttwin.generators.faults import (
    Busy,
    GenerationFailed,
    Lost,
    Refused,
    ServiceFault,
    Unclear,
    Unreachable,
    without_keys,
)
from objecttwin.generators.images import is_image, matted
from objecttwin.generators.inputs import Want, is_whole_glb
from objecttwin.generators.ledger import Purchase
from objecttwin.generators.other_formats import suffix_of
from objecttwin.generators.web import Client

_T = TypeVar("_T")
_ATTEMPTS = 6
_LONGEST_WAIT_S = 60
_FAILURES_BEFORE_A_MESH = 5
_GRACE_S = 20  # Slurm, by default, kills 30 s after its SIGTERM


class _Stopped(Exception):
    """Another request has stopped the job, or the user has."""


def enter_received(purchase: Purchase) -> None:
    data = purchase.received.read_bytes()
    try:
        _checked(purchase, data)
        purchase.finish(matted(data) if purchase.is_image else data)
    except (Unclear, Lost):  # damaged since it came, or converted wrongly
        purchase.set_aside_received()
    except GenerationFailed as failure:
        purchase.update(state="failed", reason=str(failure))


class Buyer:
    """After a fault it starts nothing more, but sees through the tasks that are running."""

    def __init__(self, client: Client, is_paid: bool, run: str) -> None:
        self._client, self._is_paid, self._run = client, is_paid, run
        self._limit_s, self._poll_s = client.access["time_limit_s"], client.access["poll_s"]
        self._stopping, self._interrupted = threading.Event(), threading.Event()
        self._paying: set[Want] = set()  # sent, with no answer on the disk yet
        # For a server that hides outages: an image that it could make, and failures before any.
        self._sound: Want | None = None
        self._doubted: list[Want] = []
        self.faults: list[tuple[Want, str]] = []

    def follow(self, wants: Sequence[Want], is_last_look: Callable[[Want], bool]) -> None:
        """Follows the tasks that earlier runs have left. This costs nothing."""
        self._each(wants, lambda want: self._follow(want, 0 if is_last_look(want) else None))

    def buy(self, wants: Sequence[Want], others: Sequence[Want]) -> None:
        """Buys these. `others` are all that the run wants of the service, even what it has."""
        if self._client.hides_outages:
            self._sound = next((want for want in others if want.purchase.state == "done"), None)
        self._each(wants, self._buy)
        self._each(self._doubted, self._settle_doubt)

    def _each(self, wants: Sequence[Want], work: Callable[[Want], None]) -> None:
        """Works on the wants side by side. An interrupt waits only for paid requests' answers."""
        waiting = deque(wants)

        def take_turns() -> None:
            with suppress(IndexError):
                while not self._interrupted.is_set():
                    self._guarded(work, waiting.popleft())

        # Daemons, since a pool's threads would hold up the exit until their server answers.
        count = self._client.access["concurrency"]
        threads = [threading.Thread(target=take_turns, daemon=True) for _ in range(count)]
        try:
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
        except KeyboardInterrupt:
            self._stopping.set()
            self._interrupted.set()
            deadline = time.monotonic() + _GRACE_S
            while self._is_paid and self._paying and time.monotonic() < deadline:
                time.sleep(0.02)
            raise

    def _guarded(self, work: Callable[[Want], None], want: Want) -> None:
        try:
            work(want)
        except _Stopped:
            pass
        except Exception as error:  # none may escape with a key in its message
            self._stopping.set()
            if isinstance(error, OSError):  # whole, since it ends in the path
                told = without_keys(str(error))
            else:
                told = str(error if isinstance(error, ServiceFault) else ServiceFault(repr(error)))
            self.faults.append((want, told))

    def _buy(self, want: Want) -> None:
        if (reason := self._attempt(want)) is None:
            self._sound = want if want.purchase.state == "done" else self._sound
        elif not self._client.hides_outages:
            want.purchase.update(**self._details(want), state="failed", reason=reason)
        elif self._sound or len(self._doubted) + 1 >= _FAILURES_BEFORE_A_MESH:
            self._settle_doubt(want)
        else:
            self._doubted.append(want)

    def _attempt(self, want: Want) -> str | None:
        """Asks for a result. Gives why the service failed or refused it at once, if it did."""
        if self._stopping.is_set():
            raise _Stopped
        try:
            prepared = self._patiently(partial(self._client.prepare, want.image), Busy, Unclear)
            self._patiently(partial(self._create, want, prepared), Busy)
        except GenerationFailed as failure:
            return str(failure)
        if want.purchase.state == "running":
            self._follow(want)
        else:
            enter_received(want.purchase)
        return None

    def _details(self, want: Want) -> dict[str, Any]:
        return {
            "request": want.request,
            "pixels_sha256": want.pixels_sha256,
            "instances": sorted({want.instance, *want.purchase.record.get("instances", [])}),
            "base_url": self._client.base_url,
            "run": self._run,
        }

    def _create(self, want: Want, prepared: Any) -> None:
        self._paying.add(want)  # first, so that an interrupt either waits for it or stops it
        try:
            if self._stopping.is_set():
                raise _Stopped
            self._send(want, prepared)
        finally:
            self._paying.discard(want)

    def _send(self, want: Want, prepared: Any) -> None:
        purchase = want.purchase
        before = purchase.intend(want.image, self._details(want))
        try:
            answer = self._client.create(prepared, want.request)
            if isinstance(answer, bytes):
                purchase.receive(_checked(purchase, answer))
                return
        except (Busy, Refused):
            purchase.update(**before)
            raise
        except (Unclear, Lost, GenerationFailed) as fault:
            purchase.update(reason=str(fault))
            raise
        try:
            purchase.update(state="running", task_id=answer)
        except OSError as error:  # as on a full disk: the id is all that we have for the money
            raise Unclear(f"task {answer} was created, but cannot be recorded: {error}") from None

    def _follow(self, want: Want, limit_s: float | None = None) -> None:
        purchase = want.purchase
        task_id = purchase.record["task_id"]
        deadline = time.monotonic() + (self._limit_s if limit_s is None else limit_s)

        def look() -> bytes | None:
            # Each download follows a fresh poll, since an address soon lapses.
            url = self._client.poll(task_id)
            return None if url is None else _checked(purchase, self._client.download(url))

        try:
            while (data := self._patiently(look, Busy, Unclear)) is None:
                if time.monotonic() >= deadline:
                    raise Lost(f"still running after time_limit_s, {self._limit_s:g} s")
                self._sleep(self._poll_s)
        except GenerationFailed as failure:
            purchase.update(state="failed", reason=str(failure))
        except (Lost, Unclear, Refused) as fault:
            purchase.set_aside_received()
            purchase.update(state="stalled", reason=str(fault))
            if limit_s is None:
                raise
        else:
            purchase.receive(data)
            enter_received(purchase)

    def _settle_doubt(self, want: Want) -> None:
        """Asks again, and counts a failure that comes between two signs that the server works."""
        assert not self._is_paid
        self._require_working()
        if (reason := self._attempt(want)) is not None:
            self._require_working()
            want.purchase.update(state="failed", reason=reason)

    def _require_working(self) -> None:
        if self._stopping.is_set():
            raise _Stopped
        with suppress(GenerationFailed):
            if sound := self._sound:
                self._client.create(self._client.prepare(sound.image), sound.request)
                return
        raise Refused(
            "the server now fails on every image tried, so none is counted as its model's failure. "
            "It may be out of memory, or lack `--enable_tex` for `texture: true`"
        )

    def _patiently(self, call: Callable[[], _T], *repeated: type[ServiceFault]) -> _T:
        """Repeats with growing waits. A full queue is waited out; an outage only briefly."""

        def fault(state: RetryCallState) -> Any:
            return state.outcome and state.outcome.exception()

        def wait_s(state: RetryCallState) -> float:
            growing = min(self._poll_s * 2 ** min(state.attempt_number - 1, 20), _LONGEST_WAIT_S)
            return float(max(growing, fault(state).retry_after_s))

        def gives_up(state: RetryCallState) -> bool:
            is_full = isinstance(fault(state), Busy) and not isinstance(fault(state), Unreachable)
            is_late = state.idle_for + wait_s(state) > self._limit_s
            return is_late or (state.attempt_number >= _ATTEMPTS and not is_full)

        retry = retry_if_exception_type(repeated)
        return Retrying(self._sleep, gives_up, wait_s, retry, reraise=True)(call)

    def _sleep(self, seconds: float) -> None:
        if self._interrupted.wait(seconds):
            raise _Stopped


def _checked(purchase: Purchase, data: bytes) -> bytes:
    if (is_image if purchase.is_image else is_whole_glb)(data):
        return data
    kind = "PNG, JPEG or WebP image" if purchase.is_image else "GLB file"
    if suffix := suffix_of(data):
        purchase.keep_unread(data, suffix)
        raise Lost(f"a {suffix} file came, and only a {kind} is taken")
    raise Unclear(f"the {len(data):,} bytes that came are not a whole {kind}")
