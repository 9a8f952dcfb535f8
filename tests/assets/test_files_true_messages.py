"""Interrupted copies are refused, and sound files of other kinds are not called damaged."""

import io
import struct
import zipfile
import zlib

import numpy as np
import pytest
import trimesh
from PIL import Image
from support.mesh_files import (
    FACES,
    POINTS,
    Gltf,
    binary_stl,
    draco_tetrahedron,
    ply,
    refusal,
    tetrahedron,
    text_stl,
    write,
)

from objecttwin import InputError
from objecttwin.meshes import load_appearance, load_mesh
from objecttwin.meshes.ply import read_ply

BALL = trimesh.creation.icosphere(2)
VERTICES, TRIANGLES = BALL.vertices.astype(np.float32), BALL.faces.astype(np.uint32)
OBJ = b"# a\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nf 1/1 2/1 3/1\n"


def zipped(name):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, "x")
    return file.getvalue()


def image(kind="PNG"):
    noise = np.random.RandomState(0).randint(0, 256, (32, 32, 3), np.uint8)
    Image.fromarray(noise).save(file := io.BytesIO(), kind)
    return file.getvalue()


@pytest.mark.parametrize("name", ["a.glb", "a.obj", "a.ply", "a.stl", "a.other"])
@pytest.mark.parametrize(
    ("content", "told", "own"),
    [
        (b"Kaydara FBX Binary  \0\x1a\0" + bytes(99), "is an FBX file", ""),
        (zipped("model.usdc"), "is a USDZ file", ""),
        (zipped("model.glb"), "is a zip archive. Unpack it", ""),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull", ""),
        (OBJ, "is an OBJ file", ".obj"),
        (tetrahedron().glb(), "is a GLB file", ".glb"),
        (ply(FACES), "is a PLY file", ".ply"),
        (binary_stl(), "is an STL file", ".stl"),
        (text_stl(), "is an STL file", ".stl"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_file_is_called_what_it_is(tmp_path, name, content, told, own):
    path = write(tmp_path / name, content)
    if path.suffix == own:
        assert len(load_mesh(path).faces) in (1, 4)
        return
    assert told in refusal(path) and own in refusal(path)
    if name == "a.ply":  # as a labelled scan is read
        with pytest.raises(InputError, match=told):
            read_ply(path)


def test_a_ply_comment_needs_no_keyword(tmp_path):
    content = ply(FACES, "ascii").replace(b"comment replica", b"Made by")
    assert len(load_mesh(write(tmp_path / "a.ply", content)).faces) == 4


def test_ply_rows_longer_than_declared(tmp_path):
    content = ply(FACES, "ascii").replace(b"property uint16 object_id\n", b"")
    assert refusal(write(tmp_path / "a.ply", content)).startswith("has more numbers in its 'face'")


def ball(last):
    """A GLB whose buffer ends with that part."""
    gltf = Gltf()
    faces = gltf.accessor(TRIANGLES.ravel()) if last == "positions" else TRIANGLES
    mesh = gltf.mesh(VERTICES, faces)
    gltf.add("nodes", mesh=mesh)
    if last == "image":
        gltf.add("images", bufferView=gltf.view(image()), mimeType="image/png")
    return gltf


WHOLE = {
    **{f"{last}.glb": ball(last).glb() for last in ("indices", "positions", "image")},
    "a.ply": ply(TRIANGLES, points=VERTICES),
    "a.stl": BALL.export(file_type="stl"),
    "a.obj": BALL.export(file_type="obj").encode(),
}


@pytest.mark.parametrize("name", WHOLE)
@pytest.mark.parametrize("lost", [512, 1999, 4096])
def test_a_tail_of_zeros_is_refused(tmp_path, name, lost):
    assert len(load_mesh(write(tmp_path / name, WHOLE[name])).faces) == 320
    assert "damaged" in refusal(write(tmp_path / name, WHOLE[name][:-lost] + bytes(lost)))


def test_zeros_that_end_a_separate_or_a_draco_buffer(tmp_path):
    for gltf in (ball("indices"), draco_tetrahedron()):
        write(tmp_path / "a.bin", gltf.binary[:-40] + bytes(40))
        assert "ends in zeros" in refusal(write(tmp_path / "a.gltf", gltf.text("a.bin")))


def test_a_sound_buffer_may_end_in_zeros(tmp_path):
    gltf = Gltf()
    # Each face has its own copy of the tip, which is the origin.
    points = np.vstack([POINTS[1:], np.zeros((3, 3), np.float32)])
    faces = gltf.accessor(np.array([3, 1, 0, 4, 0, 2, 5, 2, 1], np.uint16))
    position, zeros = gltf.accessor(points), gltf.accessor(points * 0)
    attributes, targets = {"NORMAL": zeros}, [{"POSITION": zeros}]
    gltf.add("nodes", mesh=gltf.mesh(position, faces, attributes, targets=targets))
    np.testing.assert_array_equal(load_mesh(gltf.save(tmp_path)).vertices, points)


def with_fewer_rows(png):
    """Sound chunks, but the header promises twice the rows."""
    header = b"IHDR" + struct.pack(">II", 32, 64) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


@pytest.mark.parametrize("name", ["a.gltf", "a.obj", "a.ply"])
def test_a_texture_that_ends_early_is_named(tmp_path, name):
    gltf = tetrahedron()
    gltf.add("textures", source=gltf.add("images", uri="skin.png"))
    gltf.add("materials", pbrMetallicRoughness={"baseColorTexture": {"index": 0}})
    write(tmp_path / "a.gltf", gltf.text())
    write(tmp_path / "a.obj", b"mtllib a.mtl\nusemtl m\n" + OBJ)
    write(tmp_path / "a.mtl", "newmtl m\nmap_Kd skin.png\n")
    write(
        tmp_path / "a.ply", ply(FACES).replace(b"comment", b"comment TextureFile skin.png\ncomment")
    )
    png, jpeg = image(), image("JPEG")
    for whole in (png, jpeg):
        write(tmp_path / "skin.png", whole)
        assert load_appearance(tmp_path / name).materials[0].texture == whole
    for short in (png[:2000], png[:2000].ljust(len(png), b"\0"), with_fewer_rows(png), jpeg[:-99]):
        write(tmp_path / "skin.png", short)
        with pytest.raises(InputError, match=r"ends early: 'skin\.png'"):
            load_appearance(tmp_path / name)
        assert len(load_mesh(tmp_path / name).faces)  # its score needs no colour


def test_unused_vertices_have_zero_normals_which_are_no_damage(tmp_path):
    cut = trimesh.creation.icosphere(2)
    cut.update_faces(cut.faces.max(axis=1) < 130)
    cut.export(tmp_path / "cut.glb", include_normals=True)
    assert (tmp_path / "cut.glb").read_bytes().endswith(bytes(200))
    assert len(load_mesh(tmp_path / "cut.glb").faces) == len(cut.faces)
