import json
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.mesh_files import (
    FACES,
    POINTS,
    TRIANGLE,
    Gltf,
    area,
    binary_stl,
    draco_tetrahedron,
    meshopt_tetrahedron,
    ply,
    refusal,
    tetrahedron,
    text_stl,
    write,
)

from objecttwin import InputError
from objecttwin.meshes import (
    MESH_SUFFIXES,
    companion_files,
    load_appearance,
    load_mesh,
    load_named_meshes,
)


@pytest.mark.parametrize("suffix", MESH_SUFFIXES)
def test_what_is_no_mesh_at_all(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    assert "cannot be read" in refusal(path)
    assert companion_files(path) == []
    assert "empty" in refusal(write(path, ""))
    assert "LFS" in refusal(write(path, "version https://git-lfs.github.com/spec/v1\n"))
    assert "again" in refusal(write(path, "<html>403 Forbidden</html>"))
    assert ".glb" in refusal(write(tmp_path / "a.fbx", "Kaydara"))
    path.unlink()
    path.mkdir()
    assert "Not a file" in refusal(path)


@pytest.mark.parametrize(
    ("primitive", "reason"),
    [
        ({"mode": 0}, "point cloud"),
        ({"mode": 0, "extensions": {"KHR_gaussian_splatting": {}}}, "Gaussian splats"),
        ({"mode": 1}, "no triangles"),
        ({"faces": FACES + 1}, "out of range"),
        ({"faces": FACES.ravel()[:-1]}, "multiple of three"),
        ({"points": POINTS * np.float32("nan")}, "non-finite"),
        ({"points": POINTS * 0}, "no area"),
        ({"points": np.outer(np.arange(4), [1, 2, 3]).astype(np.float32)}, "no area"),
    ],
)
def test_a_gltf_with_no_usable_surface(tmp_path, primitive, reason):
    gltf = Gltf()
    gltf.add("nodes", mesh=gltf.mesh(**primitive), rotation=[0.1, 0.2, 0.3, 0.9])
    assert reason in refusal(gltf.save(tmp_path))


@pytest.mark.parametrize("spare", [1, 500])
def test_unused_gltf_vertices_are_dropped(tmp_path, spare):
    points = np.vstack([np.full((spare, 3), np.nan, np.float32), POINTS])
    gltf = Gltf()
    gltf.add("nodes", mesh=gltf.mesh(points, FACES + spare))
    np.testing.assert_array_equal(load_mesh(gltf.save(tmp_path)).vertices, POINTS)


def oversized_files():
    """Small files that claim, or multiply out to, far more than memory holds."""
    yield "cycle", tetrahedron(children=[0])

    gltf = tetrahedron()
    gltf.json["scenes"] = [{"nodes": [gltf.add("nodes", children=[i, i]) for i in range(60)][-1:]}]
    yield "two parents", gltf

    gltf = tetrahedron()
    gltf.json["accessors"][0]["count"] = 40_000_000
    yield "cut short", gltf

    gltf = tetrahedron()
    attributes = {"SCALE": gltf.add("accessors", count=10**9, componentType=5126, type="VEC3")}
    gltf.json["nodes"][0]["extensions"] = {"EXT_mesh_gpu_instancing": {"attributes": attributes}}
    yield "triangles allowed", gltf

    gltf = tetrahedron()
    gltf.json["meshes"][0]["primitives"] *= 1000
    gltf.json["nodes"][0]["children"] = [gltf.add("nodes", mesh=0) for _ in range(1000)]
    yield "primitives allowed", gltf

    gltf = meshopt_tetrahedron()
    gltf.json["bufferViews"][0]["extensions"]["EXT_meshopt_compression"]["count"] = 10**9
    yield "expands to more", gltf

    gltf = draco_tetrahedron(preserve_order=True)
    forty_million = bytes([0x80, 0xB4, 0x89, 0x13])
    gltf.binary = gltf.binary[:11] + forty_million + gltf.binary[12:]
    yield "claims more triangles", gltf


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces an address space limit")
def test_oversized_files_are_refused_under_a_memory_cap_and_without_heavy_imports(tmp_path):
    expected = {
        reason: gltf.save(tmp_path / str(i)) for i, (reason, gltf) in enumerate(oversized_files())
    }
    script = """
import resource, sys
from objecttwin import InputError, load_mesh
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
load_mesh(sys.argv[1])
assert not {"trimesh", "scipy", "numba", "pydantic", "PIL", "DracoPy"} & set(sys.modules)
for path in sys.argv[2:]:
    try:
        load_mesh(path)
    except InputError as error:
        print(error)
"""
    command = [sys.executable, "-c", script, tetrahedron().save(tmp_path), *expected.values()]
    done = subprocess.run(
        command, capture_output=True, text=True, env={"OPENBLAS_NUM_THREADS": "1"}
    )
    assert done.stderr == ""
    for (reason, path), line in zip(expected.items(), done.stdout.splitlines(), strict=True):
        assert line.startswith(f"{path}: ") and reason in line


def gltf_with_everything():
    gltf = Gltf()
    attributes = {
        "JOINTS_0": gltf.accessor(np.zeros((4, 4), np.uint8)),
        "WEIGHTS_0": gltf.accessor(np.eye(4, dtype=np.float32)),
        "TEXCOORD_0": gltf.accessor(POINTS[:, :2].copy()),
        "COLOR_0": gltf.accessor(POINTS),
    }
    sparse = {
        "count": 1,
        "indices": {"bufferView": 0, "componentType": 5121},
        "values": {"bufferView": 1},
    }
    targets = [{"POSITION": gltf.declare(POINTS, sparse=sparse)}]
    mesh = gltf.mesh(attributes=attributes, targets=targets, material=0, mode=5)
    instancing = {
        "EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": gltf.accessor(TRIANGLE)}}
    }
    gltf.add("nodes", mesh=mesh, skin=0, weights=[0.5], children=[1], rotation=[0, 1, 0, 0])
    gltf.add("nodes", mesh=mesh, name="a", matrix=np.eye(4).ravel().tolist(), extensions=instancing)
    gltf.add("skins", joints=[1], inverseBindMatrices=gltf.accessor([np.eye(4).ravel()]))
    gltf.add("textures", source=gltf.add("images", uri="a.png"))
    gltf.add("materials", pbrMetallicRoughness={"baseColorTexture": {"index": 0}})
    return gltf


OBJ = b"o a\nv 0 0 0 1 1 1\nv 2 1 0\nv 4 0 0\nv 2 3 0\nvt 0 1\nusemtl m\n"
OBJ += b"mtllib a.mtl\nf 1/1 2/1/1 3//1 -1\n"
SOUND_FILES = {
    "all.glb": gltf_with_everything().glb(),
    "draco.glb": draco_tetrahedron().glb(),
    "meshopt.glb": meshopt_tetrahedron().glb(),
    "embedded.gltf": tetrahedron().text().encode(),
    "concave.obj": OBJ,
    "mixed.ply": ply([[0, 1, 2, 3], [0, 1, 3]]),
    "text.ply": ply([[0, 1, 2, 3], [0, 1, 3]], "ascii"),
    "binary.stl": binary_stl(),
    "text.stl": text_stl().encode(),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("mutants")


def assert_mesh_or_refusal(path):
    assert all(file.is_relative_to(path.parent) for file in companion_files(path))
    with suppress(InputError):
        mesh = load_mesh(path)
        assert np.isfinite(mesh.vertices).all() and area(mesh) > 0
        assert set(mesh.faces.ravel()) == set(range(len(mesh.vertices)))
        assert sum(len(part.faces) for _, part in load_named_meshes(path)) == len(mesh.faces)
        np.testing.assert_array_equal(load_appearance(path).mesh.faces, mesh.faces)


@pytest.mark.parametrize("name", [name for name in SOUND_FILES if not name.endswith(".obj")])
def test_a_truncated_file_is_refused(folder, name):
    content = SOUND_FILES[name]
    assert area(load_mesh(write(folder / name, content))) > 0
    # The last bytes of a text file hold nothing that could be missed.
    for length in range(1, len(content) - 12, 7):
        assert refusal(write(folder / name, content[:length]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SOUND_FILES)
@given(random=st.randoms(use_true_random=True))
def test_mutated_bytes_give_a_mesh_or_a_refusal(folder, name, random):
    content = bytearray(SOUND_FILES[name])
    for _ in range(random.randint(1, 3)):
        at = random.randrange(len(content))
        new = random.choice([random.randbytes(1), *(bytes([c]) for c in b"\0\xff\n -/#\\09e")])
        content[at : at + random.choice([0, 1, 1, 1, 1, 1, 9])] = new
    assert_mesh_or_refusal(write(folder / name, bytes(content)))


def slots(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("build", [gltf_with_everything, draco_tetrahedron, meshopt_tetrahedron])
@given(random=st.randoms(use_true_random=True))
def test_mutated_json_gives_a_mesh_or_a_refusal(folder, build, random):
    described = json.loads(build().text())
    holder, key = random.choice(list(slots(described)))
    odd = [None, True, -1, 0, 1, 2, 3, 1.5, 2**31, 10**400, 1e308, np.nan, "", "VEC2", [], [0], {}]
    holder[key] = random.choice(odd)
    if random.random() < 0.2:
        del holder[key]
    assert_mesh_or_refusal(write(folder / "a.gltf", json.dumps(described)))
