"""A glTF file's JSON, buffers and accessors."""

import binascii
import json
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from objecttwin.base.limits import MAX_DECOMPRESSED_BYTES, MAX_TEXT_BYTES
from objecttwin.geometry.arrays import Floats
from objecttwin.meshes.faults import BadMeshFile, damaged, is_lasting
from objecttwin.meshes.kinds import SPLAT
from objecttwin.meshes.scanning import locate, read_bytes, trailing_zeros

Json = dict[str, Any]

DRACO = "KHR_draco_mesh_compression"
INSTANCING = "EXT_mesh_gpu_instancing"
MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")
VISIBILITY = "KHR_node_visibility"
_UNDERSTOOD = {DRACO, INSTANCING, *MESHOPT, VISIBILITY, "KHR_mesh_quantization"}
# An extension's second word says what it extends, and these leave geometry alone.
_NOT_GEOMETRY = {"animation", "audio", "lights", "materials", "techniques", "texture", "xmp"}

# What JSON of the wrong shape raises on its way through the reader.
MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_GLB_HEADER = struct.Struct("<4sIII4s")
_CHUNK_HEADER = struct.Struct("<I4s")
_OLD_VERSION = "is not glTF 2. Convert it with a glTF tool, or export it again."


@contextmanager
def refusing_malformed() -> Iterator[None]:
    try:
        yield
    except MALFORMED as error:
        raise damaged("a glTF property is missing or of the wrong kind") from error


def natural(value: Any) -> int:
    """Reads a count, an offset or an index. JSON allows 3.0 for 3."""
    if isinstance(value, bool) or value < 0 or value != int(value):
        raise ValueError(value)
    return int(value)


def extension(item: Json, *names: str) -> Json | None:
    extensions = item.get("extensions") or {}
    return next((extensions[name] for name in names if name in extensions), None)


def of_width(values: NDArray[Any], *widths: int) -> NDArray[Any]:
    if values.shape[1] not in widths:
        raise damaged("an accessor has the wrong type for its use")
    return values


def read_json(path: Path) -> tuple[Json, int | None]:
    """Reads the JSON and where a GLB's next chunk starts. The content decides, not the suffix."""
    head = read_bytes(path, _GLB_HEADER.size)
    size = path.stat().st_size
    start, length, next_chunk = 0, size, None
    if head.startswith(b"glTF"):
        _, version, total, length, _ = _GLB_HEADER.unpack(head.ljust(_GLB_HEADER.size, b"\xff"))
        start, next_chunk = _GLB_HEADER.size, _GLB_HEADER.size + length
        if max(total, next_chunk) > size:
            raise damaged("it is shorter than its header declares")
        if version != 2:
            raise BadMeshFile(_OLD_VERSION)
    if length > MAX_TEXT_BYTES:
        raise BadMeshFile(f"has more than the {MAX_TEXT_BYTES:,} bytes of JSON allowed. Use GLB.")
    raw = read_bytes(path, start + length)[start:]
    try:
        # A name in a legacy encoding is no reason to lose the geometry.
        return json.loads(raw.decode(json.detect_encoding(raw), "replace").rstrip("\0")), next_chunk
    except (ValueError, RecursionError):
        raise damaged("it is neither a GLB nor valid glTF JSON") from None


class Document:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.json, self._binary_chunk_at = read_json(path)
        self._buffers: dict[int, memoryview] = {}
        self._zeros_from: dict[int, int] = {}  # by buffer
        self._views: dict[int, memoryview] = {}
        self._files: dict[Path, bytes] = {}
        self._inflated = 0
        if not str(self.json.get("asset", {}).get("version", "2")).startswith("2"):
            raise BadMeshFile(_OLD_VERSION)
        for name in self.json.get("extensionsRequired", []):
            if "gaussian_splatting" in name:
                raise BadMeshFile(SPLAT)
            if name not in _UNDERSTOOD and _NOT_GEOMETRY.isdisjoint(name.split("_")[1:2]):
                raise BadMeshFile(
                    f"requires the glTF extension {name[:80]!r}, which is not supported. "
                    "Export it without."
                )

    def item(self, kind: str, index: Any) -> Json:
        items = self.json.get(kind, [])
        if natural(index) >= len(items):
            raise damaged(f"it refers to one of its {kind} that does not exist")
        return items[natural(index)]

    def inflate(self, size: int) -> None:
        """Counts bytes about to be made that the file does not store as such."""
        self._inflated += size
        if self._inflated > MAX_DECOMPRESSED_BYTES:
            raise BadMeshFile(
                f"expands to more than the {MAX_DECOMPRESSED_BYTES:,} bytes allowed. "
                "Simplify the mesh."
            )

    def view(self, index: Any) -> memoryview:
        """Gives a buffer view's bytes, decompressed."""
        if index not in self._views:
            view = self.item("bufferViews", index)
            packed = extension(view, *MESHOPT)
            self._views[index] = self._unpack(packed) if packed else self._slice(view)
        return self._views[index]

    def zeroed_bytes(self, index: Any) -> int:
        """Counts how much of a buffer view lies in the zeros that end its buffer."""
        view = self.item("bufferViews", index)
        if extension(view, *MESHOPT):  # its decoder checks its own end
            return 0
        length, number = len(self._slice(view)), natural(view["buffer"])
        end = natural(view.get("byteOffset", 0)) + length
        return min(max(end - self._zeros_from[number], 0), length)

    def fetch(self, uri: str) -> bytes:
        """Reads the bytes of a data URI, or of a file in the asset's folder."""
        if uri.startswith("data:"):
            return binascii.a2b_base64(uri.partition(",")[2])
        path = locate(self.path, unquote(uri))
        if path is None:
            raise BadMeshFile(
                "refers to data that is not a file in its own folder. "
                "Put the data beside it, or export a GLB."
            )
        name = path.relative_to(self.path.parent).as_posix()
        try:
            if path not in self._files:
                self._files[path] = read_bytes(path)
        except OSError as error:
            if not is_lasting(error):
                raise
            raise BadMeshFile(
                f"needs {name!r}, which cannot be read ({error.strerror}). Put it beside the asset."
            ) from None
        return self._files[path]

    def declared_count(self, index: Any) -> int:
        return natural(self.item("accessors", index)["count"])

    def stored(self, index: Any) -> NDArray[Any]:
        """Reads an accessor as (count, width) in its own type: a view, unless it is sparse."""
        accessor = self.item("accessors", index)
        shape = natural(accessor["count"]), _WIDTHS[accessor["type"]]
        dtype = np.dtype(_COMPONENTS[accessor["componentType"]])
        sparse = accessor.get("sparse")
        if sparse or "bufferView" not in accessor:
            self.inflate(shape[0] * shape[1] * dtype.itemsize)
        if "bufferView" in accessor:
            values = self._strided(accessor, shape, dtype)
        else:
            values = np.zeros(shape, dtype)
        if sparse:
            count, where = natural(sparse["count"]), sparse["indices"]
            rows = self._strided(where, (count, 1), np.dtype(_COMPONENTS[where["componentType"]]))
            values = values.copy()
            values[rows[:, 0]] = self._strided(sparse["values"], (count, shape[1]), dtype)
        return values

    def as_real(self, index: Any, values: NDArray[Any]) -> Floats:
        """Gives what stored values of this accessor stand for."""
        if self.item("accessors", index).get("normalized") and values.dtype.kind in "iu":
            return np.maximum(values / np.iinfo(values.dtype).max, -1)
        return values.astype(np.float64)

    def real(self, index: Any, width: int) -> Floats:
        """Reads an accessor of this width as what its values stand for."""
        return self.as_real(index, of_width(self.stored(index), width))

    def _strided(self, source: Json, shape: tuple[int, int], dtype: np.dtype[Any]) -> NDArray[Any]:
        data = self.view(source["bufferView"])
        row = shape[1] * dtype.itemsize
        stride = natural(self.item("bufferViews", source["bufferView"]).get("byteStride") or row)
        start = natural(source.get("byteOffset", 0))
        if stride < row or start + (shape[0] - 1) * stride + row > len(data):
            raise damaged("an accessor declares more data than its buffer view holds")
        return np.ndarray(shape, dtype, data, start, (stride, dtype.itemsize))

    def _slice(self, view: Json) -> memoryview:
        index = natural(view["buffer"])
        if index not in self._buffers:
            uri = self.item("buffers", index).get("uri")
            self._buffers[index] = memoryview(self.fetch(uri)) if uri else self._binary_chunk(index)
            self._zeros_from[index] = len(self._buffers[index]) - trailing_zeros(
                self._buffers[index]
            )
        start, length = natural(view.get("byteOffset", 0)), natural(view["byteLength"])
        if start + length > len(self._buffers[index]):
            raise damaged("a buffer is shorter than the views of it")
        return self._buffers[index][start : start + length]

    def _binary_chunk(self, index: int) -> memoryview:
        if index == 0 and self._binary_chunk_at is not None:
            chunk = memoryview(read_bytes(self.path))[self._binary_chunk_at :]
            if len(chunk) >= _CHUNK_HEADER.size:
                length, kind = _CHUNK_HEADER.unpack_from(chunk)
                if kind == b"BIN\0":
                    return chunk[_CHUNK_HEADER.size :][:length]
        raise damaged("a buffer has no data")

    def _unpack(self, packed: Json) -> memoryview:
        import meshopt

        count, stride = natural(packed["count"]), natural(packed["byteStride"])
        self.inflate(count * stride)
        data = self._slice(packed)
        try:
            rows = meshopt.decode_gltf_buffer(
                data, count, stride, packed["mode"], packed.get("filter")
            )
        except (ValueError, RuntimeError):
            raise damaged("its meshopt data does not decode") from None
        return memoryview(rows).cast("B")
