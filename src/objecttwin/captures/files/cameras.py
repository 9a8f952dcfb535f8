"""JSON and NumPy files of cameras, whoever wrote them: their fields, and their list of frames."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.base.limits import MAX_FRAMES
from objecttwin.base.names import some_of
from objecttwin.base.text import read_text
from objecttwin.captures.files.npy import map_array
from objecttwin.captures.files.npz import Npz
from objecttwin.captures.files.numbers import blamed
from objecttwin.geometry.arrays import Floats

_IMAGE = r".*[0-9].*\.(png|jpe?g|bmp|webp|tiff?|exr|np[yz])"
_FRAME_KEY = re.compile(rf"(?i){_IMAGE}|(frame|image|img|pose|rgb|colou?r|depth)?[_ -]?[0-9.]+")
# The forms below are of names in lower case, with only their letters and digits.
_LISTS = r"frames|parameters|nodes|poses|cameras|views"
_FRAME_NAMES = (
    r"(file|image|img|rgb|color|depth)(path|name|file)s?|(file|image|name)s?",
    r"frame(id|idx|index|indice|number)?s?",
    r"ids?|index|indices",
)
_TIMES = r"time(stamp)?s?"


class Fields:
    """An object's values by name, in any letter case and punctuation, over an outer object's."""

    def __init__(self, own: Mapping[str, Any], outer: "Fields | None" = None) -> None:
        self._places: dict[str, tuple[Mapping[str, Any], str]] = {**outer._places} if outer else {}
        self._places |= {plain(name): (own, name) for name in own}
        self.own = own

    def __getitem__(self, name: str) -> Any:
        owner, spelled = self._places[plain(name)]
        return owner[spelled]

    def names(self, form: str = ".*") -> list[str]:
        """Lists the names whose plain spelling has this form, as the file spells them."""
        return [name for key, (_, name) in self._places.items() if re.fullmatch(form, key)]

    def first(self, form: str) -> Any:
        """Gives the first value with such a name, or None."""
        return next((self[name] for name in self.names(form)), None)

    def inner(self, name: str) -> "Fields":
        """Gives the object of that name, which inherits the other fields."""
        outer = Fields({}, self)
        del outer._places[plain(name)]
        return Fields(self[name], outer)

    def objects(self) -> list[str]:
        """Lists the names of the objects that it holds itself."""
        own = {} if isinstance(self.own, Npz) else self.own
        return [name for name, value in own.items() if isinstance(value, Mapping)]

    def __str__(self) -> str:
        return some_of(name[:40] for name in self.names()) or "nothing"


class Labels(NamedTuple):
    """What a file says of the frames that its entries are for. By default, entry n is frame n."""

    names: list[str] | None = None  # each has its frame's number in it
    times_s: Floats | None = None


@lru_cache(1024)
def plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def is_structured(path: Path) -> bool:
    """Tells JSON and NumPy files from text files of numbers."""
    return path.suffix.lower() in (".json", ".npy", ".npz")


def is_object(value: Any) -> bool:
    """Tells an object of fields from a matrix that is stored as {rows, cols, data}."""
    return isinstance(value, dict) and "rows" not in value


def numbers_of(value: Any) -> Floats:
    """Gives an array, nested lists, or OpenCV's and ROS's {rows, cols, data}; null is nan."""
    if isinstance(value, Mapping):
        return np.array(value["data"], np.float64).reshape(value["rows"], value["cols"])
    if isinstance(value, np.ndarray) and (value.dtype.kind == "c" or value.size > 16 * MAX_FRAMES):
        raise ValueError(f"{value.dtype} of shape {value.shape}")
    return np.array(value, np.float64)


@contextmanager
def entries_of(path: Path, expected: str, key: str) -> Iterator[tuple[Sequence[Any], Labels]]:
    """Gives a file's entry for each frame, or else its whole content as the only one.

    An entry is `Fields` or bare numbers. The file is blamed for what the block finds wrong.
    """
    with blamed(path, expected, f"Correct it, or check `{key}`."):
        content = _content(path)
        entries, names = _entries(Fields(content) if isinstance(content, Mapping) else content)
        if len(entries) > MAX_FRAMES:
            raise InputError(f"{path}: more than the {MAX_FRAMES:,} frames allowed.")
        first = entries[0]
        if isinstance(first, Fields) and first.names("transformmatrix") and first.names("filepath"):
            raise InputError(f"{path}: is a NeRF's transforms file. Set `format: nerfstudio`.")
        yield entries, _labels(entries, names)


def _content(path: Path) -> Any:
    if path.suffix.lower() == ".npy":
        return map_array(path, "Correct its suffix.")
    if path.suffix.lower() == ".npz":
        # Images that lie beside the cameras are not to be read, whatever their names.
        archive = Npz(path, lambda header: sum(side > 16 for side in header.shape) < 2)
        return archive.arrays(archive) if all(map(_FRAME_KEY.fullmatch, archive)) else archive
    text = read_text(path, "Correct its suffix, or save it as JSON.")
    if not text.strip():
        raise ValueError("it is empty")
    # One value a line, as JSON Lines has them, makes a list.
    decoder, values, at = json.JSONDecoder(), [], 0
    while start := re.compile(r"\S").search(text, at):
        value, at = decoder.raw_decode(text, start.start())
        values.append(value)
    return values[0] if len(values) == 1 else values


def _is_listing(value: Any) -> bool:
    if isinstance(value, dict):
        return bool(value) and all(map(_FRAME_KEY.fullmatch, value))
    return isinstance(value, list) and any(isinstance(one, dict) for one in value)


def _entries(content: Any) -> tuple[Sequence[Any], list[str] | None]:
    listing, outer = content, None
    if isinstance(content, Fields):
        listing = content.own
        if isinstance(listing, Npz):
            return [content], None
        if lists := [name for name, value in listing.items() if _is_listing(value)]:
            usual = [name for name in lists if re.fullmatch(_LISTS, plain(name))]
            if len(lists := usual or lists) > 1:
                raise ValueError(f"it has several lists of frames: {some_of(lists)}")
            outer = Fields({name: one for name, one in listing.items() if name != lists[0]})
            listing = listing[lists[0]]
    if not _is_listing(listing):
        return [content], None
    names = [*listing] if isinstance(listing, dict) else None
    values = listing.values() if names else listing
    return [Fields(one, outer) if isinstance(one, dict) else one for one in values], names


def _labels(entries: Sequence[Any], names: list[str] | None) -> Labels:
    def column(form: str, kinds: str) -> list[Any] | None:
        """Gives a value from each entry, or the list that stands beside a lone entry's stack."""
        values: Any = [one.first(form) if isinstance(one, Fields) else None for one in entries]
        if any(isinstance(one, list | np.ndarray) for one in values):
            values = values[0] if len(values) == 1 and np.ndim(values[0]) == 1 else [None]
        elif len(values) == 1 or len({*map(str, values)}) == 1:  # that of the whole recording
            return None
        found = np.array(values)
        if (
            "f" not in kinds
            and found.dtype.kind == "f"
            and all(map(float.is_integer, found.tolist()))
        ):
            return [*map(int, found)]
        return found.tolist() if found.dtype.kind in kinds else None

    for form in () if names else _FRAME_NAMES:
        if (found := column(form, "iuU")) and all(re.search("[0-9]", str(one)) for one in found):
            names = [*map(str, found)]
            break
    with suppress(ValueError):  # a date, which no image's name holds
        if (times := column(_TIMES, "iufU")) is not None:
            return Labels(names, np.array(times, np.float64))
    return Labels(names)


def matching(labels: Labels, count: int) -> Labels:
    """Refuses names or times that are not one for each of a stack's matrices."""
    for what, listed in ("names", labels.names), ("times", labels.times_s):
        if listed is not None and len(listed) != count:
            raise ValueError(f"it has {count} matrices, but {len(listed)} frames' {what}")
    return labels
