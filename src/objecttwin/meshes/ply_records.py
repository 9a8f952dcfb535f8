"""A PLY file's header and columns, before they mean anything.

plyfile reads text and mixed polygons a value at a time, and allocates whatever a header claims.
"""

import re
import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from objecttwin.meshes.faults import MANY_ZEROS, ZERO_TAIL, BadMeshFile, damaged
from objecttwin.meshes.scanning import decode_name, parse_numbers, read_bytes

_MAX_HEADER_BYTES = 1_000_000

_KEYWORDS = ("format", "element", "property")
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_STRUCT_CODES = {
    **dict(zip(["char", "short", "int", "float", "double"], "bhifd", strict=True)),
    **dict(zip(["uchar", "ushort", "uint"], "BHI", strict=True)),
    **dict(zip(["int8", "int16", "int32", "int64", "float32", "float64"], "bhiqfd", strict=True)),
    **dict(zip(["uint8", "uint16", "uint32", "uint64"], "BHIQ", strict=True)),
}


class Property(NamedTuple):
    name: str
    code: str
    length_code: str | None = None  # set for a list


class Element(NamedTuple):
    name: str
    rows: int
    properties: list[Property]


class Lists(NamedTuple):
    """Each row's length, and all the rows' values joined."""

    sizes: NDArray[np.integer]
    values: NDArray[Any]


@dataclass
class Columns:
    scalars: dict[str, NDArray[Any]] = field(default_factory=dict)
    lists: dict[str, Lists] = field(default_factory=dict)


@dataclass
class Header:
    body_at: int
    format: str = ""
    elements: list[Element] = field(default_factory=list)
    textures: list[str] = field(default_factory=list)


def read_header(path: Path) -> Header:
    raw = read_bytes(path, _MAX_HEADER_BYTES)
    start = re.match(rb"(?i)(\xef\xbb\xbf)?\s*ply[ \t]*(\r\n|\n|\r)", raw)
    if not start:
        raise BadMeshFile("is not a PLY file: it does not start with 'ply'. Export it again.")
    # Binary data may start with a line feed, so a lone carriage return must not take one along.
    newline = rb"\r" if start[2] == b"\r" else rb"\r?\n"
    end = re.search(rb"[\r\n]end_header[ \t]*(%s|\Z)" % newline, raw)
    if not end:
        raise damaged("its header has no end")
    header = Header(body_at=end.end())
    for line in raw[start.end() : end.start()].splitlines():
        _add_line(header, line)
    if not header.format:
        raise damaged("its header gives no format")
    return header


def _add_line(header: Header, line: bytes) -> None:
    elements, codes = header.elements, _STRUCT_CODES
    match [word.decode("latin-1") for word in line.split()]:
        case ["comment", key, _, *_] if key.lower() == "texturefile":
            header.textures.append(decode_name(line.split(None, 2)[2]))
        case [] | ["comment" | "obj_info", *_]:
            pass
        case ["format", name, _] if name in _BYTE_ORDERS:
            header.format = name
        case ["element", name, rows] if re.fullmatch("[0-9]{1,18}", rows):
            if any(name == element.name for element in elements):
                raise damaged(f"its header declares {name!r} twice")
            elements.append(Element(name, int(rows), []))
        case ["property", "list", length, kind, name] if elements and {length, kind} <= set(codes):
            elements[-1].properties.append(Property(name, codes[kind], codes[length]))
        case ["property", kind, name] if elements and kind in codes:
            elements[-1].properties.append(Property(name, codes[kind]))
        case [word, *_] if word not in _KEYWORDS:
            pass  # a comment without the word, as old Blender wrote
        case _:
            raise damaged(f"its header has the line {line[:60].decode('latin-1')!r}")


def read_columns(raw: bytes, header: Header) -> dict[str, Columns]:
    """Reads each element's columns in their declared types, but keeps decimal text float64."""
    try:
        return _read_elements(raw, header)
    except BadMeshFile:
        if raw.endswith(bytes(MANY_ZEROS)):
            raise damaged(ZERO_TAIL) from None
        if header.format == "ascii" and (name := _with_longer_rows(raw, header)):
            raise BadMeshFile(
                f"has more numbers in its {name!r} rows than its header declares, so their "
                "meaning is unsure. Export it as a GLB or OBJ."
            ) from None
        raise


def _with_longer_rows(raw: bytes, header: Header) -> str | None:
    """Names the element whose first line is too long, in a text that has all of its lines."""
    lines, at = raw[header.body_at :].strip().splitlines(), 0
    if len(lines) != sum(element.rows for element in header.elements):
        return None
    for element in header.elements:
        numbers, used = parse_numbers(lines[at]) if element.rows else np.empty(0), 0.0
        for prop in element.properties:
            used += 1 + (numbers[int(used)] if prop.length_code and 0 <= used < len(numbers) else 0)
        if used < len(numbers):
            return element.name
        at += element.rows
    return None


def _read_elements(raw: bytes, header: Header) -> dict[str, Columns]:
    body = _Body(raw, header)
    tables = {element.name: body.read(element) for element in header.elements}
    # A count that is too low would otherwise give part of the mesh.
    rest = body.data[body.at :]
    if len(rest) and (body.is_text or bytes(rest[:64]).strip(b"\r\n") or len(rest) > 2):
        raise damaged("it has more data than its header declares")
    return tables


class _Body:
    """The data after the header. Text is read as a binary body whose every value is a double."""

    def __init__(self, raw: bytes, header: Header) -> None:
        self.is_text = header.format == "ascii"
        self.order = _BYTE_ORDERS[header.format]
        self.at = 0
        self.data = (
            parse_numbers(raw[header.body_at :]).view(np.uint8)
            if self.is_text
            else np.frombuffer(raw, np.uint8, offset=header.body_at)
        )

    def read(self, element: Element) -> Columns:
        least = sum(self._size(p.length_code or p.code) for p in element.properties)
        if element.rows * least > len(self.data) - self.at:
            raise _too_short(element)
        return self._read_uniform(element) or self._read_mixed(element)

    def _stored(self, code: str) -> str:
        return self.order + ("d" if self.is_text else code)

    def _size(self, code: str) -> int:
        return struct.calcsize(self._stored(code))

    def _walk(self, element: Element, rows: int) -> tuple[list[int], int]:
        """Gives the lengths of the lists in the first rows, and where those rows end."""
        steps, gap = [], 0
        for _, code, length_code in element.properties:
            if length_code:
                length = struct.Struct(self._stored(length_code))
                steps.append((gap, length.unpack_from, length.size, self._size(code)))
            gap = 0 if length_code else gap + self._size(code)
        data, at, lengths = self.data.data, self.at, []
        try:
            for _ in range(rows):
                for before, unpack, length_size, value_size in steps:
                    (count,) = unpack(data, at + before)
                    if count < 0 or count != int(count):
                        raise _too_short(element)
                    lengths.append(int(count))
                    at += before + length_size + int(count) * value_size
                at += gap
        except (struct.error, ValueError, OverflowError):
            raise _too_short(element) from None
        if at > len(data):
            raise _too_short(element)
        return lengths, at

    def _read_uniform(self, element: Element) -> Columns | None:
        """Reads the columns, if every row's lists are as long as the first row's."""
        first, first_end = self._walk(element, min(element.rows, 1))
        width = first_end - self.at
        end = self.at + width * element.rows
        if end > len(self.data):
            return None
        rows = self.data[self.at : end].reshape(element.rows, width)
        columns, lengths, at = Columns(), iter(first), 0
        for name, code, length_code in element.properties:
            count = 1
            if length_code:
                count, size = next(lengths, 0), self._size(length_code)
                if (rows[:, at : at + size] != rows[:1, at : at + size]).any():
                    return None
                at += size
            cells = rows[:, at : at + count * self._size(code)]
            at += cells.shape[1]
            if length_code:
                sizes = np.full(element.rows, count, np.int32)
                columns.lists[name] = Lists(sizes, self._decode(cells, code))
            else:
                columns.scalars[name] = self._decode(cells, code)
        self.at = end
        return columns

    def _read_mixed(self, element: Element) -> Columns:
        walked, end = self._walk(element, element.rows)
        lengths = iter(np.array(walked).reshape(element.rows, -1).T)
        ones = np.ones(element.rows, np.int64)
        counts = [next(lengths) if p.length_code else ones for p in element.properties]
        heads = [self._size(p.length_code) if p.length_code else 0 for p in element.properties]
        spans = [c * self._size(p.code) for c, p in zip(counts, element.properties, strict=True)]
        widths = np.sum(spans, axis=0) + sum(heads)
        at = self.at + np.cumsum(widths) - widths
        columns = Columns()
        for prop, count, head, span in zip(element.properties, counts, heads, spans, strict=True):
            size = self._size(prop.code)
            starts = np.repeat(at + head - (np.cumsum(span) - span), count)
            starts += np.arange(len(starts)) * size
            values = self._decode(sliding_window_view(self.data, size)[starts], prop.code)
            if prop.length_code:
                columns.lists[prop.name] = Lists(count, values)
            else:
                columns.scalars[prop.name] = values
            at = at + head + span
        self.at = end
        return columns

    def _decode(self, cells: NDArray[np.uint8], code: str) -> NDArray[Any]:
        # A row as one item, since copying it by bytes takes 3 to 15 times as long.
        rows = cells.view(f"V{cells.shape[1]}") if cells.size else cells
        stored = rows.flatten().view(self._stored(code))
        if self.is_text and code in "fd":
            return stored
        values = stored.astype(code, copy=False)
        if self.is_text and (values != stored).any():
            raise damaged("a number does not fit the type that its header declares")
        return values


def _too_short(element: Element) -> BadMeshFile:
    return damaged(f"it lacks some of the {element.rows:,} {element.name!r} rows that it declares")
