"""Names and numbers, as the simulators' files spell them."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import count
from xml.etree.ElementTree import Element, indent, tostring

import numpy as np
from numpy.typing import ArrayLike

ROOM = "room"
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_LONGEST = 60


def identifiers(instances: Iterable[str]) -> list[str]:
    """Gives each id a name that suits a file, a USD prim and a URDF link. No two are alike, even
    in case, and an id that suits as it is stays."""
    stems = {one: _stem(one) for one in instances}
    taken, names = {ROOM, "world"}, {}
    for instance in sorted(stems, key=lambda one: stems[one] != one):
        tries = (f"{stems[instance]}_{n}" if n > 1 else stems[instance] for n in count(1))
        names[instance] = next(name for name in tries if name.lower() not in taken)
        taken.add(names[instance].lower())
    return [names[one] for one in stems]


def _stem(instance: str) -> str:
    bare = unicodedata.normalize("NFKD", instance).encode("ascii", "ignore").decode()
    stem = re.sub(r"\W+", "_", bare).strip("_")[:_LONGEST]
    return stem if stem[:1].isalpha() else f"object_{stem}".rstrip("_")


def printable(text: str) -> str:
    """Spells out, as Python does, the few characters that XML cannot hold in any form."""
    return _NOT_IN_XML.sub(lambda match: ascii(match[0])[1:-1], text)


def numbers(values: ArrayLike, digits: int = 7) -> str:
    return " ".join(f"{value + 0.0:.{digits}g}" for value in np.ravel(values).tolist())


def position(values_m: ArrayLike) -> str:
    """Keeps micrometres, in a world whose origin may be a continent away."""
    return numbers(np.round(np.asarray(values_m), 6), 15)


def xml_of(root: Element) -> str:
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{printable(tostring(root, "unicode"))}\n'
