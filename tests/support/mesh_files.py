"""Mesh files written byte by byte from their specifications, and ways to compare surfaces."""

import base64
import json
import struct

import numpy as np
import pytest

from objecttwin import InputError, load_mesh

TRIANGLE = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0]], np.float32)
# A tetrahedron with outward faces and no symmetry, of volume 1.
POINTS = np.array([[0, 0, 0], [1, 0, 0], [0, 2, 0], [0, 0, 3]], np.float32)
FACES = np.array([[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]], np.uint16)

_COMPONENTS = {"i1": 5120, "u1": 5121, "i2": 5122, "u2": 5123, "u4": 5125, "f4": 5126}
_TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}


class Gltf:
    """Node 0 is the scene's only root unless `json["scenes"]` is changed."""

    def __init__(self):
        self.json = {"asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}]}
        self.binary = b""

    def add(self, kind, **item):
        self.json.setdefault(kind, []).append(item)
        return len(self.json[kind]) - 1

    def store(self, data):
        where = {"buffer": 0, "byteOffset": len(self.binary), "byteLength": len(data)}
        self.binary += data + b"\0" * (-len(data) % 4)
        return where

    def view(self, data, **more):
        return self.add("bufferViews", **self.store(data), **more)

    def declare(self, rows, **more):
        rows = rows.reshape(len(rows), -1)
        kind = {"componentType": _COMPONENTS[rows.dtype.str[1:]], "type": _TYPES[rows.shape[1]]}
        return self.add("accessors", count=len(rows), **kind, **more)

    def accessor(self, rows, **more):
        rows = rows if isinstance(rows, np.ndarray) else np.array(rows, np.float32)
        return self.declare(rows, bufferView=self.view(rows.tobytes()), **more)

    def mesh(self, points=POINTS, faces=FACES, attributes=(), **more):
        position = points if isinstance(points, int) else self.accessor(points)
        if faces is not None:
            more["indices"] = faces if isinstance(faces, int) else self.accessor(faces.ravel())
        primitive = {"attributes": {"POSITION": position, **dict(attributes)}, **more}
        return self.add("meshes", primitives=[primitive])

    def glb(self):
        text = json.dumps({"buffers": [{"byteLength": len(self.binary)}], **self.json}).encode()
        text += b" " * (-len(text) % 4)
        chunks = struct.pack("<I4s", len(text), b"JSON") + text
        chunks += struct.pack("<I4s", len(self.binary), b"BIN\0") + self.binary
        return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks

    def text(self, uri=None):
        uri = (
            uri or "data:application/octet-stream;base64," + base64.b64encode(self.binary).decode()
        )
        return json.dumps({**self.json, "buffers": [{"byteLength": len(self.binary), "uri": uri}]})

    def save(self, folder):
        return write(folder / "asset.glb", self.glb())


def tetrahedron(**node):
    gltf = Gltf()
    gltf.add("nodes", mesh=gltf.mesh(), **node)
    return gltf


def draco_tetrahedron(**options):
    import DracoPy

    data = DracoPy.encode(POINTS, FACES.astype(np.uint32), quantization_bits=16, **options)
    key = DracoPy.decode(data).attributes[0]["unique_id"]
    gltf = Gltf()
    packed = {"bufferView": gltf.view(data), "attributes": {"POSITION": key}}
    extensions = {"KHR_draco_mesh_compression": packed}
    mesh = gltf.mesh(gltf.declare(POINTS), gltf.declare(FACES.ravel()), extensions=extensions)
    gltf.add("nodes", mesh=mesh)
    gltf.json["extensionsRequired"] = list(extensions)
    return gltf


def meshopt_tetrahedron(name="EXT_meshopt_compression"):
    import meshopt

    gltf = Gltf()
    for rows, mode in ((POINTS, "ATTRIBUTES"), (FACES.ravel(), "TRIANGLES")):
        packed = gltf.store(meshopt.encode_gltf_buffer(rows, mode))
        packed |= {"count": len(rows), "byteStride": rows[0].nbytes, "mode": mode}
        view = gltf.add("bufferViews", buffer=1, byteLength=rows.nbytes, extensions={name: packed})
        gltf.declare(rows, bufferView=view)
    gltf.add("nodes", mesh=gltf.mesh(0, 1))
    gltf.json["extensionsRequired"] = [name]
    return gltf


def ply(polygons, encoding="binary_little_endian", points=POINTS):
    """Vertex i has label 10 + i, and polygon i has flag 7 and object_id 300 + i."""
    header = (
        f"ply\ncomment replica-instance-mesh-format v0\nformat {encoding} 1.0\n"
        f"element vertex {len(points)}\nproperty float x\nproperty float y\nproperty float z\n"
        f"property ushort label\nelement face {len(polygons)}\nproperty uchar flag\n"
        "property list uint8 uint32 vertex_indices\nproperty uint16 object_id\nend_header\n"
    )
    rows = [("3fH", (*point, 10 + i)) for i, point in enumerate(points)]
    rows += [(f"BB{len(p)}IH", (7, len(p), *p, 300 + i)) for i, p in enumerate(polygons)]
    if encoding == "ascii":
        return (header + "".join(" ".join(map(str, row)) + " \n" for _, row in rows)).encode()
    order = "<" if "little" in encoding else ">"
    return header.encode() + b"".join(struct.pack(order + codes, *row) for codes, row in rows)


def binary_stl(title=b""):
    facets = b"".join(bytes(12) + corners.tobytes() + bytes(2) for corners in POINTS[FACES])
    return title.ljust(80) + struct.pack("<I", len(FACES)) + facets


def text_stl():
    facet = " facet normal 0 0 0\n  outer loop\n{}  endloop\n endfacet\n"
    loops = ["".join(f"   vertex {x:e} {y} {z}\n" for x, y, z in face) for face in POINTS[FACES]]
    return "solid vertex 1\n" + "".join(map(facet.format, loops)) + "endsolid vertex 1\n"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def corners(mesh):
    return mesh.vertices[mesh.faces]


def area(mesh):
    return np.linalg.norm(mesh.area_normals(), axis=1).sum()


def volume(mesh):
    """Positive when the faces wind outward."""
    return np.linalg.det(corners(mesh)).sum() / 6


def refusal(path):
    """The reason that `load_mesh` gives, which must not depend on where the file is."""
    with pytest.raises(InputError) as raised:
        load_mesh(path)
    named, _, reason = str(raised.value).partition(": ")
    assert named == str(path)
    assert str(path.parent.parent) not in reason
    return reason
