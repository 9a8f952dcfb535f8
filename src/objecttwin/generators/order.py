"""All of one run's requests: counted and shown first, then refused or made."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import Any

from objecttwin.base.digests import json_digest
from objecttwin.base.errors import InputError
from objecttwin.base.names import some_of
from objecttwin.generators.buying import Buyer, enter_received
from objecttwin.generators.consent import Consent, how_to_give
from objecttwin.generators.faults import read_key
from objecttwin.generators.images import enlarged
from objecttwin.generators.inputs import Input, Want, for_label
from objecttwin.generators.ledger import PAID, Ledger, Purchase
from objecttwin.generators.services import SERVICES
from objecttwin.generators.web import Client

_KEY_DIGITS = 12
_FAULTS_SHOWN = 8
# The kinds of consent with which a purchase in each state is made again.
_REBOUGHT_WITH = {
    "unknown": {"unknown"},
    "stalled": {"unknown"},
    "failed": {"failed"},
    "misjudged": {"unknown", "failed"},
}


@dataclass
class Line:
    """The completion, or one generator."""

    name: str  # its key in the study file
    request: Mapping[str, Any]
    access: Mapping[str, Any]
    instances: Sequence[str]
    wants: list[Want] = field(default_factory=list)
    # Instances whose image is still to be bought, each with that purchase's key.
    waiting: dict[str, str] = field(default_factory=dict)

    @property
    def is_paid(self) -> bool:
        return SERVICES[self.request["service"]].is_paid

    @cached_property
    def client(self) -> Client:
        """Opens the service's client. Only a line with something to ask needs its key."""
        service = SERVICES[name := self.request["service"]]
        assert service.client, "only web services are ordered from"
        try:
            for library in service.extras:
                import_module(library)
        except ImportError:
            install = f'pip install ".[{name.replace("_", "-")}]"'
            raise InputError(f"{name} needs an extra. In a checkout, run: {install}") from None
        return service.client(self.access, *map(read_key, service.secrets))


@dataclass
class Order:
    ledger: Ledger
    inputs: Mapping[str, Input]  # by DOMAIN/SCENE/INSTANCE; crops, if there is a `completion`
    completion: Line | None
    min_side_px: int
    generators: Sequence[Line]
    max_requests: int | None
    consent: Consent
    tell: Callable[[str], None]
    former: Sequence[Ledger]  # the others that this results folder has ordered through

    @property
    def lines(self) -> list[Line]:
        return [self.completion, *self.generators] if self.completion else [*self.generators]

    def carry_out(self) -> None:
        """Counts the requests, then makes or refuses them. The ledger must be locked."""
        self._list_crops()
        # What is paid for is fetched before anything can be refused, since it does not keep.
        stops = self._follow(self.completion) if self.completion else []
        self._list_generations()
        stops += [stop for line in self.generators for stop in self._follow(line)]
        self._tell_of_other_servers()
        stops = stops or [*self._unresolved(), *self._bought_elsewhere()]
        if stops := stops or [*self._quote(), *self._objections()]:
            raise InputError("\n".join([*stops, "No new request was made."]))
        if self.completion:
            self._buy(self.completion)
            self._list_generations()
            if stops := [*self._unresolved(), *self._objections()]:
                raise InputError("\n".join(stops))
        for line in self.generators:
            self._buy(line)

    def _list_crops(self) -> None:
        if line := self.completion:
            line.wants = [
                Want(self.ledger, name, for_label(line.request, crop.label), crop.image)
                for name, crop in self.inputs.items()
                if crop.image
            ]

    def _list_generations(self) -> None:
        images = {name: one.image for name, one in self.inputs.items() if one.image}
        waiting = {}
        for want in self.completion.wants if self.completion else ():
            purchase = want.purchase
            del images[want.instance]
            if purchase.state == "done":
                images[want.instance] = enlarged(purchase.result.read_bytes(), self.min_side_px)
            elif purchase.state != "failed" or self._is_due(purchase, True):
                waiting[want.instance] = purchase.key
        for line in self.generators:
            line.waiting = {name: waiting[name] for name in line.instances if name in waiting}
            line.wants = [
                Want(self.ledger, name, line.request, images[name])
                for name in line.instances
                if name in images
            ]

    def _is_due(self, purchase: Purchase, is_paid: bool) -> bool:
        """Whether a create request is called for, and allowed."""
        state = purchase.state
        if state == "new" or (state == "unknown" and not is_paid):
            return True
        is_allowed = not self.consent.kinds.isdisjoint(_REBOUGHT_WITH.get(state, ()))
        return is_allowed and purchase.record.get("run") != self.consent.run

    def _due(self, line: Line) -> list[Want]:
        return _distinct(want for want in line.wants if self._is_due(want.purchase, line.is_paid))

    def _follow(self, line: Line) -> list[str]:
        for want in line.wants:
            purchase = want.purchase
            if purchase.state == "received":
                enter_received(purchase)
            if "request" not in purchase.record and purchase.state not in ("new", "unknown"):
                # A damaged record has been settled since.
                purchase.update(request=want.request, pixels_sha256=want.pixels_sha256)
            names = purchase.record.get("instances", [])
            if purchase.state == "done" and want.instance not in names:
                purchase.update(instances=sorted([*names, want.instance]))
        left = _distinct(one for one in line.wants if one.purchase.state in ("running", "stalled"))
        if not left:
            return []
        self.tell(f"{line.name}: following {len(left)} of an earlier run's tasks.")
        buyer = Buyer(line.client, line.is_paid, self.consent.run)
        buyer.follow(left, lambda want: self._is_due(want.purchase, line.is_paid))
        return self._explain(line, buyer.faults)

    def _tell_of_other_servers(self) -> None:
        """Tells of results that another server made. No key holds an address, so one may move."""
        for line in self.lines:
            records = (want.purchase.record for want in line.wants)
            used = {one.get("base_url") for one in records if one["state"] in ("done", "failed")}
            if others := used - {None, line.access["base_url"]}:
                self.tell(
                    f"{line.name}: keeping results from {some_of(sorted(map(str, others)), 3)}. If "
                    f"{line.access['base_url']} runs another model, change `model`."
                )

    def _unresolved(self) -> Iterator[str]:
        for line in self.lines:
            faults = [
                (want, want.purchase.record.get("reason") or _why_unknown(want.purchase))
                for want in _distinct(line.wants)
                if want.purchase.state in ("unknown", "misjudged")
                and not self._is_due(want.purchase, line.is_paid)
            ]
            yield from self._explain(line, faults)

    def _bought_elsewhere(self) -> Iterator[str]:
        paid = (want for line in self.lines if line.is_paid for want in line.wants)
        new = _distinct(want for want in paid if want.purchase.state == "new")
        for other in self.former:
            states = [other.purchase(want.request, want.pixels_sha256).state for want in new]
            if count := len(states) - states.count("new"):
                yield (
                    f"An earlier run made {count} of these requests with another store. Run with "
                    f"`--store {shlex.quote(str(other.store))}`, or move its `{PAID}` folder into "
                    f"{self.ledger.store.resolve()}."
                )

    def _quote(self) -> Iterator[str]:
        """Shows the count, and gives the reasons to refuse it."""
        paid = [line for line in self.lines if line.is_paid]
        counts: dict[str, int] = {}
        seen: set[str] = set()
        for line in paid:
            keys = {want.purchase.key for want in self._due(line)}
            keys |= {json_digest([line.request, key]) for key in line.waiting.values()}
            counts[line.name] = len(keys - seen)
            seen |= keys
        if paid:
            most = "at most " if any(line.waiting for line in paid) else ""
            parts = ", ".join(f"{name} {count}" for name, count in counts.items())
            self.tell(f"Paid requests to make: {most}{len(seen)} ({parts}).")
        limits = [("max_requests", self.max_requests, len(seen))] + [
            (f"{line.name}.max_requests", line.access.get("max_requests"), counts[line.name])
            for line in paid
        ]
        for name, limit, count in limits:
            if limit is not None and count > limit:
                yield (
                    f"This run needs {count} paid requests, and `{name}` is {limit}. "
                    "Raise it, or run fewer scenes."
                )
        for line in paid if "changed" not in self.consent.kinds else ():
            if changed := self._changed(line):
                yield (
                    f"{line.name}: the input has changed for {len(changed)} of the instances "
                    f"already bought: {some_of(changed, 5)}. Undo the change to the study to keep "
                    f"what you have. To buy them again, {how_to_give('changed')}."
                )

    def _changed(self, line: Line) -> list[str]:
        new = [want for want in line.wants if want.purchase.state == "new"]
        bought: dict[str, set[str]] = defaultdict(set)
        for purchase in self.ledger.purchases(line.request["service"]):
            if (record := purchase.record)["state"] not in ("new", "failed"):
                for name in record.get("instances", []):
                    bought[name].add(record["pixels_sha256"])
        images = {want.instance: want.pixels_sha256 for want in new} | line.waiting
        return sorted(name for name in images if bought[name] and images[name] not in bought[name])

    def _objections(self) -> Iterator[str]:
        for line in self.lines:
            if (due := self._due(line)) or line.waiting:
                client = line.client  # a missing key is told before another service is paid
                for want in due:
                    if objection := client.objection(want.image):
                        yield f"{line.name}: the image of {want.instance} {objection}."
                        break

    def _buy(self, line: Line) -> None:
        if due := self._due(line):
            self.tell(f"{line.name}: asking {line.client.base_url} for {len(due)}.")
            buyer = Buyer(line.client, line.is_paid, self.consent.run)
            buyer.buy(due, line.wants)
            if stops := self._explain(line, buyer.faults):
                raise InputError("\n".join(stops))

    def _explain(self, line: Line, faults: Sequence[tuple[Want, str]]) -> list[str]:
        told = []
        advice: dict[str, str] = {}
        command = f"objecttwin paid --store {shlex.quote(str(self.ledger.store.resolve()))}"
        for want, fault in sorted(faults, key=lambda pair: pair[0].instance):
            purchase, record = want.purchase, want.purchase.record
            state, key = purchase.state, f"KEY {purchase.key[:_KEY_DIGITS]}"
            if state in ("unknown", "stalled") and purchase.unread:
                fault += f" ({key}). It is kept as {purchase.unread[0]}"
                name = purchase.received.name
                advice["unread"] = f"Convert it, save that beside it as `{name}`, and run again. "
            elif state == "unknown" and not line.is_paid:
                fault += f" ({key})"
                advice[state] = "The server's log says why. Restart it, and run again. "
            elif state == "unknown":
                fault += f" ({key}, sent {record.get('asked_at')})"
                adopt = f"If it lists a task, `{command} KEY --task ID` adopts it. "
                advice[state] = (
                    "The outcome is unknown, so the request is not repeated. Look in the service's "
                    f"console. {'' if purchase.is_image else adopt}"
                )
            elif state == "misjudged":
                fault += f" ({key}, task {record.get('task_id')})"
                advice[state] = (
                    "An earlier release scored this as `missing`, but it is not known to be the "
                    "model's failure. "
                )
            elif state in ("running", "stalled"):
                fault += f" ({key})" if purchase.is_image else f" ({key}, task {record['task_id']})"
                advice["task"] = "The task is saved: run again to look at it anew, at no cost. "
            told.append(f"{line.name}: {want.instance}: {fault}.")
        if len(told) > _FAULTS_SHOWN:
            told[_FAULTS_SHOWN:] = [f"`{command}` lists the {len(told) - _FAULTS_SHOWN} others."]
        if advice:
            anew = f"To send a new request, which may pay twice, {how_to_give('unknown')}. "
            told.append(
                f"{''.join(advice.values())}{anew if line.is_paid else ''}"
                f"`{command} KEY --give-up` counts it as missing."
            )
        return told


def _distinct(wants: Iterable[Want]) -> list[Want]:
    """Keeps one want for each purchase, which instances with the same image share."""
    return list({want.purchase.key: want for want in wants}.values())


def _why_unknown(purchase: Purchase) -> str:
    if purchase.record["state"] == "done":
        return f"{purchase.result} is lost or damaged; restore it if you can"
    return "an earlier run ended before the answer came"
