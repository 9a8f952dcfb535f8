"""Writers of the files that captures are made of. They share no code with the readers."""

import io
import json
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

_PLY_TYPES = {"f4": "float", "u1": "uchar", "u2": "uint16", "i4": "int"}


def put(path, content):
    """Write bytes, text, or anything else as JSON."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, bytes | str):
        content = json.dumps(content, default=lambda array: array.tolist())
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def encoded(pixels, kind):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind, quality=95, compress_level=1)
    return buffer.getvalue()


def put_image(path, pixels):
    return put(path, encoded(pixels, Image.registered_extensions()[path.suffix]))


def put_array(path, array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return put(path, buffer.getvalue())


def put_exr(path, header=(), **channels):
    exr = pytest.importorskip("OpenEXR", reason="needs the extra `exr`")
    path.parent.mkdir(parents=True, exist_ok=True)
    exr.File({"compression": exr.ZIP_COMPRESSION, **dict(header)}, channels).write(str(path))
    return path


def lines(rows, form="%.9g", separator=" "):
    return "".join(separator.join(form % number for number in row) + "\n" for row in rows)


def pgm(values, most=65535):
    header = f"P5\n# depth\n{values.shape[1]} {values.shape[0]}\n{most}\n"
    return header.encode() + values.astype(">u2").tobytes()


def ply(vertices, faces, vertex=(), face=(), top="", index="uchar int"):
    """A binary PLY. `vertex` and `face` hold further (name, NumPy type, values) properties."""
    vertex = [*zip("xyz", ["f4"] * 3, vertices.T, strict=True), *vertex]
    corners = [("count", "u1", faces.shape[1]), ("corners", f"({faces.shape[1]},)i4", faces)]

    def declared(properties):
        return "".join(f"property {_PLY_TYPES[kind]} {name}\n" for name, kind, _ in properties)

    def packed(count, properties):
        records = np.zeros(count, [(name, kind) for name, kind, _ in properties])
        for name, _, values in properties:
            records[name] = values
        return records.tobytes()

    header = (
        f"ply\n{top}format binary_little_endian 1.0\nelement vertex {len(vertices)}\n"
        f"{declared(vertex)}element face {len(faces)}\nproperty list {index} vertex_indices\n"
        f"{declared(face)}end_header\n"
    )
    return header.encode() + packed(len(vertices), vertex) + packed(len(faces), [*corners, *face])


def ascii_ply(vertices, faces):
    return (
        f"ply\nformat ascii 1.0\nelement vertex {len(vertices)}\n"
        + "".join(f"property float {axis}\n" for axis in "xyz")
        + f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
        + lines(vertices)
        + lines([[3, *face] for face in faces], "%d")
    )


def obj(objects):
    """From (name, vertices, polygons)."""
    text, first = "", 1
    for name, vertices, polygons in objects:
        text += f"o {name}\n" + "".join(f"v {lines([point])}" for point in vertices)
        text += "".join(f"f {lines([polygon + first], '%d')}" for polygon in polygons)
        first += len(vertices)
    return text


def glb(nodes):
    """From (name, vertices, triangles, the node's 4x4)."""
    binary, views, accessors, meshes = b"", [], [], []
    for _, vertices, triangles, _ in nodes:
        points = vertices.astype("<f4")
        bounds = {"min": points.min(axis=0).tolist(), "max": points.max(axis=0).tolist()}
        at = len(accessors)
        meshes.append({"primitives": [{"attributes": {"POSITION": at}, "indices": at + 1}]})
        for array, kind in (
            (points, {"componentType": 5126, "type": "VEC3", **bounds}),
            (triangles.astype("<u4").ravel(), {"componentType": 5125, "type": "SCALAR"}),
        ):
            accessors.append({"bufferView": len(views), "count": len(array), **kind})
            views.append({"buffer": 0, "byteOffset": len(binary), "byteLength": array.nbytes})
            binary += array.tobytes()
    document = {
        "asset": {"version": "2.0"},
        "scene": 0,
        "scenes": [{"nodes": list(range(len(nodes)))}],
        "nodes": [
            {"name": name, "mesh": at, "matrix": matrix.T.ravel().tolist()}
            for at, (name, _, _, matrix) in enumerate(nodes)
        ],
        "meshes": meshes,
        "accessors": accessors,
        "bufferViews": views,
        "buffers": [{"byteLength": len(binary)}],
    }
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text
    chunks += struct.pack("<I4s", len(binary), b"BIN\0") + binary
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


def padded(intrinsics):
    matrix = np.eye(4)
    matrix[:3, :3] = intrinsics
    return matrix


def sens(frames, color_camera, depth_camera, codecs=(2, 1), depth_bytes=None):
    """From (pose, colour, 16-bit depth). `depth_bytes` replaces every depth payload."""
    name = b"StructureSensor (calibrated)"
    offset = np.eye(4)
    offset[0, 3] = 0.04  # an extrinsic that a reader must not apply
    matrices = [padded(color_camera), offset, padded(depth_camera), np.eye(4)]
    sizes = *frames[0][1].shape[1::-1], *frames[0][2].shape[::-1]
    parts = [struct.pack("<IQ", 4, len(name)), name, np.array(matrices, "<f4").tobytes()]
    parts.append(struct.pack("<2i4IfQ", *codecs, *sizes, 1000, len(frames)))
    for pose, color, depth in frames:
        photo = encoded(color, ["PNG", "JPEG"][codecs[0] - 1]) if codecs[0] else color.tobytes()
        raw = depth.astype("<u2").tobytes()
        payload = depth_bytes or (zlib.compress(raw, 1) if codecs[1] else raw)
        head = pose.astype("<f4").tobytes() + struct.pack("<4Q", 0, 0, len(photo), len(payload))
        parts += [head, photo, payload]
    return b"".join([*parts, struct.pack("<Q", 2), bytes(2 * 128)])  # and two IMU records
