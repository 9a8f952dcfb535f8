"""Which of a scan's instances are frozen, and why each of the others is not."""

from dataclasses import replace
from pathlib import Path

from objecttwin.base.errors import InputError
from objecttwin.base.names import Names, fold
from objecttwin.captures.capture import Instance
from objecttwin.captures.scenes import Choice
from objecttwin.formats.settings import Protocol
from objecttwin.geometry.moments import face_areas

NO_VIEW = "no eligible view"
NOT_KEPT = "not kept by the instances sheet"


def take_inventory(
    instances: list[Instance], choices: list[Choice] | None, sheet: Path | None, settings: Protocol
) -> list[Instance]:
    """The instances by id, with the sheet's labels, and `left_out` set on those not to freeze."""
    chosen = _match(instances, choices or [], sheet)
    structure = set(map(fold, settings.structure))
    inventory = []
    for instance in sorted(instances, key=lambda one: one.id):
        choice = chosen.get(instance.id)
        label = (choice["label"] if choice else "") or instance.label
        reason = instance.left_out or ("structure" if fold(label) in structure else None)
        if choices is not None:
            reason = None if choice and choice["keep"] else reason or NOT_KEPT
        if reason is None and not face_areas(instance.mesh).sum() > 0:
            reason = "its scan has no area"
        inventory.append(replace(instance, label=label, left_out=reason))
    return inventory


def _match(
    instances: list[Instance], choices: list[Choice], sheet: Path | None
) -> dict[str, Choice]:
    ids = Names(instance.id for instance in instances)
    chosen: dict[str, Choice] = {}
    for choice in choices:
        where, typed = f"{sheet}, line {choice['line']}", choice["instance"]
        if not (found := ids.find(typed)):
            raise InputError(f"{where}: the scene has no instance {typed!r}. {ids.hint(typed)}")
        first = chosen.setdefault(found, choice)
        if (first["label"], first["keep"]) != (choice["label"], choice["keep"]):
            raise InputError(f"{where}: contradicts line {first['line']}. Remove one of them.")
    return chosen
