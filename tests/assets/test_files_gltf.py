import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.mesh_files import (
    FACES,
    POINTS,
    TRIANGLE,
    Gltf,
    corners,
    draco_tetrahedron,
    meshopt_tetrahedron,
    refusal,
    tetrahedron,
    volume,
    write,
)

from objecttwin.meshes import load_mesh, load_named_meshes


def test_transforms_compose_from_the_root(tmp_path):
    turn = Rotation.from_rotvec([0.3, -1.1, 0.7])
    parent = np.array([[0, -2, 0, 5], [2, 0, 0, 6], [0, 0, 2, 7], [0, 0, 0, 1.0]])
    gltf = Gltf()
    gltf.add("nodes", matrix=parent.T.ravel().tolist(), children=[1])
    placed = {"translation": [1, 2, 3], "rotation": turn.as_quat().tolist(), "scale": [2, 3, 4]}
    gltf.add("nodes", mesh=gltf.mesh(), **placed)
    expected = (turn.apply(POINTS * [2, 3, 4]) + np.array([1, 2, 3])) @ parent[:3, :3].T + [5, 6, 7]
    np.testing.assert_allclose(corners(load_mesh(gltf.save(tmp_path))), expected[FACES])


def test_a_mirrored_node_still_winds_outward(tmp_path):
    mesh = load_mesh(tetrahedron(scale=[-2, 1, 1]).save(tmp_path))
    assert mesh.vertices[:, 0].min() == -2
    assert volume(mesh) == pytest.approx(2)


def test_gpu_instances_are_placed_inside_their_node(tmp_path):
    gltf = tetrahedron(scale=[10, 10, 10])
    half_turn = np.array([[0, 0, 0, 32767], [0, 0, 32767, 0]], np.int16)
    attributes = {
        "TRANSLATION": gltf.accessor([[0, 0, 0], [5, 0, 0]]),
        "ROTATION": gltf.accessor(half_turn, normalized=True),
        "SCALE": gltf.accessor([[1, 1, 1], [1, 1, -2]]),
    }
    gltf.json["nodes"][0]["extensions"] = {"EXT_mesh_gpu_instancing": {"attributes": attributes}}
    mesh = load_mesh(gltf.save(tmp_path))
    second = POINTS * [-1, -1, -2] + [5, 0, 0]
    np.testing.assert_allclose(mesh.vertices, 10 * np.vstack([POINTS, second]))
    assert volume(mesh) == pytest.approx(3000)


@pytest.mark.parametrize("has_base", [True, False])
def test_sparse_values_replace_the_base(tmp_path, has_base):
    gltf = Gltf()
    sparse = {
        "count": 2,
        "indices": {"bufferView": gltf.view(bytes([1, 2])), "componentType": 5121},
        "values": {"bufferView": gltf.view((4 * TRIANGLE[1:]).tobytes())},
    }
    position = (gltf.accessor if has_base else gltf.declare)(TRIANGLE, sparse=sparse)
    gltf.add("nodes", mesh=gltf.mesh(position, None))
    np.testing.assert_array_equal(corners(load_mesh(gltf.save(tmp_path))), [4 * TRIANGLE])


@pytest.mark.parametrize(
    ("mode", "faces"), [(5, [[0, 1, 2], [1, 3, 2]]), (6, [[0, 1, 2], [0, 2, 3]])]
)
def test_strips_and_fans(tmp_path, mode, faces):
    gltf = Gltf()
    gltf.add("nodes", mesh=gltf.mesh(faces=None, mode=mode))
    assert load_mesh(gltf.save(tmp_path)).faces.tolist() == faces


@pytest.mark.parametrize(
    ("dtype", "full"), [("i1", 127), ("u1", 255), ("i2", 32767), ("u2", 65535)]
)
@pytest.mark.parametrize("normalized", [True, False])
def test_quantized_positions_with_a_padded_stride(tmp_path, dtype, full, normalized):
    rows = np.array([[np.iinfo(dtype).min, 0, 0, 9], [full, 0, 0, 9], [0, full, 0, 9]], dtype)
    gltf = Gltf()
    view = gltf.view(rows.tobytes(), byteStride=rows[0].nbytes)
    position = gltf.declare(rows[:, :3], bufferView=view, normalized=normalized)
    gltf.add("nodes", mesh=gltf.mesh(position, None))
    unit = [[-1 if dtype[0] == "i" else 0, 0, 0], [1, 0, 0], [0, 1, 0]]
    expected = unit if normalized else rows[:, :3]
    np.testing.assert_array_equal(load_mesh(gltf.save(tmp_path)).vertices, expected)


def test_only_the_visible_nodes_of_the_default_scene_count(tmp_path):
    gltf = tetrahedron()
    gltf.add("nodes", mesh=0, translation=[9, 0, 0])
    gltf.add("nodes", children=[3], extensions={"KHR_node_visibility": {"visible": False}})
    gltf.add("nodes", mesh=0)
    gltf.json["scene"] = gltf.add("scenes", nodes=[1, 2])
    np.testing.assert_array_equal(load_mesh(gltf.save(tmp_path)).vertices - [9, 0, 0], POINTS)
    del gltf.json["scenes"], gltf.json["scene"]
    assert len(load_mesh(gltf.save(tmp_path)).faces) == 8


@pytest.mark.parametrize(
    ("node", "lift"), [({}, 2), ({"weights": [0.25]}, 1), ({"weights": [0]}, 0)]
)
def test_a_nodes_morph_weights_override_its_meshs(tmp_path, node, lift):
    gltf = Gltf()
    mesh = gltf.mesh(targets=[{"POSITION": gltf.accessor([[0, 0, 4]] * 4)}])
    gltf.json["meshes"][mesh]["weights"] = [0.5]
    gltf.add("nodes", mesh=mesh, **node)
    np.testing.assert_array_equal(load_mesh(gltf.save(tmp_path)).vertices - [0, 0, lift], POINTS)


def test_joints_place_a_skinned_mesh_and_its_own_node_does_not(tmp_path):
    gltf = Gltf()
    attributes = {
        "JOINTS_0": gltf.accessor(np.array([[0, 1, 99, 99]] * 3, np.uint8)),
        "WEIGHTS_0": gltf.accessor([[1, 0, 0, 0], [0, 1, 0, 0], [0.5, 0.5, 0, 0]]),
    }
    gltf.add("nodes", mesh=gltf.mesh(TRIANGLE, None, attributes), skin=0, scale=[100, 100, 100])
    gltf.add("nodes", translation=[0, 0, 1], children=[2])
    gltf.add("nodes", scale=[3, 3, 3])
    joint_from_mesh = np.eye(4)
    joint_from_mesh[0, 3] = 1
    binds = gltf.accessor([np.eye(4).ravel(), joint_from_mesh.T.ravel()])
    gltf.add("skins", joints=[1, 2], inverseBindMatrices=binds)
    expected = [[0, 0, 1], [6, 0, 1], [1.5, 2, 1]]
    np.testing.assert_array_equal(load_mesh(gltf.save(tmp_path)).vertices, expected)


@pytest.mark.parametrize(
    "build",
    [
        draco_tetrahedron,
        lambda: draco_tetrahedron(preserve_order=True),
        lambda: draco_tetrahedron(create_metadata=True, compression_level=10),
        meshopt_tetrahedron,
        lambda: meshopt_tetrahedron("KHR_meshopt_compression"),
    ],
)
def test_compressed_geometry(tmp_path, build):
    mesh = load_mesh(build().save(tmp_path))
    np.testing.assert_allclose(mesh.vertices.max(axis=0), [1, 2, 3], atol=1e-4)
    assert volume(mesh) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_gltf_in_any_encoding(tmp_path, encoding):
    text = tetrahedron(name="NAME").text().replace("NAME", "café")
    assert volume(load_mesh(write(tmp_path / "A.GLTF", text.encode(encoding)))) == pytest.approx(1)


def test_a_required_extension_is_refused_by_name_only_if_it_may_change_geometry(tmp_path):
    gltf = tetrahedron()
    gltf.json["extensionsRequired"] = ["KHR_texture_basisu", "KHR_materials_unlit"]
    assert len(load_mesh(gltf.save(tmp_path)).faces) == 4
    gltf.json["extensionsRequired"].append("ACME_mesh_wavelets")
    assert "ACME_mesh_wavelets" in refusal(gltf.save(tmp_path))


def test_named_meshes_take_the_nearest_name_above_them(tmp_path):
    gltf = Gltf()
    gltf.add("nodes", name="chair", translation=[5, 0, 0], children=[1, 2, 3])
    gltf.add("nodes", mesh=gltf.mesh())
    gltf.add("nodes", mesh=0, name="café table", translation=[0, 7, 0])
    gltf.add("nodes", mesh=0, translation=[1, 0, 0])
    (first, chair), (second, table) = load_named_meshes(gltf.save(tmp_path))
    assert (first, second) == ("chair", "café table")
    np.testing.assert_array_equal(chair.vertices - [5, 0, 0], [*POINTS, *np.add(POINTS, [1, 0, 0])])
    np.testing.assert_array_equal(corners(table) - [5, 7, 0], POINTS[FACES])
