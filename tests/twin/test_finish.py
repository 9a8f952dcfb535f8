"""Normals and full materials, from an asset's file to the twin's GLB."""

import io
import struct

import numpy as np
import pytest
from PIL import Image
from support.mesh_files import TRIANGLE, Gltf, write
from support.tiny_study import TinyStudy
from support.twins import document, export, validator_complaints

from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import affine, unit
from objecttwin.meshes import load_appearance
from objecttwin.meshes.appearance import NO_MATERIAL, Appearance, Material, join_surfaces
from objecttwin.meshes.gltf.writing import write_glb
from objecttwin.twin.nodes import placed_node

SHEARED_MIRROR = affine([[-2, 0.7, 0], [0.2, 1, 0.4], [0, 0.3, 3]], (1, 2, 3))
OBJ = "mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 0 1\nvn 0 0 2\nvn 0 3 4\n"


def png(colour):
    Image.new("L" if isinstance(colour, int) else "RGB", (2, 2), colour).save(
        file := io.BytesIO(), "PNG"
    )
    return file.getvalue()


class Written:
    """A GLB's first mesh, read with none of our code."""

    def __init__(self, path):
        content, self.path, self.json = path.read_bytes(), path, document(path)
        self._binary = content[28 + struct.unpack_from("<I", content, 12)[0] :]
        self.primitives = self.json["meshes"][0]["primitives"]
        self.material = self.json["materials"][self.primitives[-1]["material"]]

    def _view(self, item):
        view = self.json["bufferViews"][item["bufferView"]]
        return self._binary[view["byteOffset"] :][: view["byteLength"]]

    def corners(self, name):
        primitive, accessors = self.primitives[-1], self.json["accessors"]
        values = accessors[primitive["attributes"][name]]
        indices = np.frombuffer(self._view(accessors[primitive["indices"]]), "<u4")
        return np.frombuffer(self._view(values), "<f4").reshape(values["count"], -1)[indices]

    def image(self, reference):
        return self._view(self.json["images"][self.json["textures"][reference["index"]]["source"]])

    def texel(self, reference):
        return Image.open(io.BytesIO(self.image(reference))).getpixel((0, 0))


def twin_of(path, gltf_from_asset=None):
    surface, twin = load_appearance(path, finished=True), path.with_name("twin.glb")
    placement = np.eye(4) if gltf_from_asset is None else gltf_from_asset
    write_glb(twin, [placed_node("a", surface, placement)])
    return Written(twin)


def flat_triangle(**more):
    """Its u runs along x and its v along y, as its tangent and bitangent do."""
    gltf = Gltf()
    attributes = {
        "NORMAL": gltf.accessor([(0, 0, 1)] * 3),
        "TANGENT": gltf.accessor([(1, 0, 0, 1)] * 3),
        "TEXCOORD_0": gltf.accessor([(0, 0), (1, 0), (0, 1)]),
        "TEXCOORD_1": gltf.accessor([(0.5, 0.5), (1, 0.5), (0.5, 1)]),
    }
    gltf.mesh([(0, 0, 0), (1, 0, 0), (0, 1, 0)], None, attributes, **more)
    return gltf


@pytest.mark.parametrize("how", ["node", "mirrored node", "instances", "skin"])
@pytest.mark.parametrize("placement", [np.eye(4), SHEARED_MIRROR])
def test_normals_and_tangents_stay_those_of_the_moved_triangle(tmp_path, how, placement):
    gltf, turn = flat_triangle(), {"rotation": [0.1, 0.7, 0.1, 0.7], "scale": [1, 2, 3]}
    if how == "skin":
        gltf.json["meshes"][0]["primitives"][0]["attributes"] |= {
            "JOINTS_0": gltf.accessor(np.zeros((3, 4), np.uint8)),
            "WEIGHTS_0": gltf.accessor([(1, 0, 0, 0)] * 3),
        }
        gltf.add("nodes", mesh=0, skin=gltf.add("skins", joints=[1]))
        gltf.add("nodes", **turn)
    elif how == "instances":
        copies = {"attributes": {"SCALE": gltf.accessor([(1, 1, 1), (-1, 2, 1)])}}
        gltf.add("nodes", mesh=0, extensions={"EXT_mesh_gpu_instancing": copies}, **turn)
    else:
        gltf.add("nodes", mesh=0, **turn | ({} if how == "node" else {"scale": [-1, 2, 3]}))
    twin = twin_of(gltf.save(tmp_path), placement)
    names = "POSITION", "TEXCOORD_0", "NORMAL", "TANGENT"
    by_face = (twin.corners(name).reshape(1 + (how == "instances"), 3, -1) for name in names)
    for points, uvs, normals, tangents in zip(*by_face, strict=True):
        edges = points[1:] - points[0]
        along_u, along_v = np.linalg.solve(uvs[1:] - uvs[0], edges)
        np.testing.assert_allclose(normals, [unit(np.cross(*edges))] * 3, atol=1e-5)
        np.testing.assert_allclose(tangents[:, :3], [unit(along_u)] * 3, atol=1e-5)
        assert (np.cross(normals, tangents[:, :3]) @ along_v * tangents[:, 3] > 0).all()


def test_a_warp_turns_normals_as_it_bends_the_surface():
    up = np.tile(np.float32([0, 0, 1]), (1, 3, 1))
    flat = Appearance(Mesh([(0, 0, 0), (1, 0, 0), (2, 1, 0)], [(0, 1, 2)]), normals=up)
    bent = flat.warped(lambda points: points + points[:, [0]] ** 2 * (0, 0, 1))
    np.testing.assert_allclose(
        bent.normals[0], unit([(0, 0, 1), (-2, 0, 1), (-4, 0, 1)]), atol=1e-4
    )


def test_joined_surfaces_keep_their_own_materials_and_can_be_parted_again():
    mesh, normals = Mesh(TRIANGLE, [(0, 1, 2)]), np.float32(np.eye(3))[None]
    red, blue = Material((1, 0, 0, 1)), Material((0, 0, 1, 1))
    first = Appearance(mesh, face_materials=np.int32([0]), materials=(red,))
    second = Appearance(mesh, None, None, np.int32([1]), (red, blue), normals)
    whole = join_surfaces([first, Appearance(mesh), second, first])
    assert whole.face_materials.tolist() == [0, NO_MATERIAL, 2, 0]
    part = whole.select(np.int32([2]))
    assert part.materials[part.face_materials[0]] == blue and len(part.mesh.vertices) == 3
    np.testing.assert_array_equal(part.normals, normals)
    assert not whole.normals[[0, 1, 3]].any()


def test_a_gltf_material_reaches_an_exported_twin_whole(tmp_path):
    study = TinyStudy(tmp_path, scenes=("a",))
    gltf, images = flat_triangle(material=0), [png((n, 0, 9)) for n in range(6)]
    gltf.add("nodes", mesh=0, rotation=[0.1, 0.7, 0.1, 0.7])
    sampler = {"magFilter": 9728, "minFilter": 9986, "wrapS": 33071, "wrapT": 33648}
    gltf.add("samplers", **sampler)
    for image in images:
        gltf.add("textures", source=gltf.add("images", bufferView=gltf.view(image)), sampler=0)
    moved = {"KHR_texture_transform": {"offset": [0.5, -1], "rotation": 0.3, "scale": [2, 3]}}
    material = {
        "emissiveTexture": {"index": 0},
        "normalTexture": {"index": 1, "scale": 0.5},
        "occlusionTexture": {"index": 2, "strength": 0.25, "texCoord": 1},
        "emissiveFactor": [1, 0.5, 0],
        "pbrMetallicRoughness": {
            "baseColorTexture": {"index": 3, "extensions": moved},
            "metallicRoughnessTexture": {"index": 4},
            "roughnessFactor": 0.4,
        },
        "name": "brass",
        "alphaMode": "MASK",
        "alphaCutoff": 0.3,
        "extensions": {
            "KHR_materials_clearcoat": {"clearcoatFactor": 1, "clearcoatTexture": {"index": 5}},
            "KHR_materials_emissive_strength": {"emissiveStrength": 4},
        },
    }
    gltf.add("materials", **material)
    write(study.asset("a", "chair_1"), gltf.glb())
    study.run("cell", "room", "made")
    export(study.results)
    twin = Written(study.results / "twin/made-anchor/room/a.glb")
    assert twin.material == material
    assert [twin.image({"index": n}) for n in range(6)] == images
    assert twin.json["samplers"] == [sampler]
    np.testing.assert_array_equal(twin.corners("TEXCOORD_0"), [(0, 0), (1, 0), (0, 1)])
    np.testing.assert_array_equal(twin.corners("TEXCOORD_1"), [(0.5, 0.5), (1, 0.5), (0.5, 1)])
    assert validator_complaints([twin.path]) == []


def test_a_volume_keeps_its_look_at_another_size(tmp_path):
    gltf, volume = flat_triangle(material=0), {"thicknessFactor": 1, "attenuationDistance": 5}
    gltf.add("materials", extensions={"KHR_materials_volume": volume})
    gltf.add("nodes", mesh=0, scale=[3, 3, 3])
    twin = twin_of(gltf.save(tmp_path), affine(2 * np.eye(3)))
    expected = {"thicknessFactor": 6, "attenuationDistance": 10}
    assert twin.material["extensions"]["KHR_materials_volume"] == pytest.approx(expected)


def test_what_breaks_the_rules_of_gltf_is_mended_or_left_out(tmp_path):
    gltf = flat_triangle(material=0)
    gltf.add("nodes", mesh=0)
    gltf.json["meshes"][0]["primitives"][0]["attributes"]["NORMAL"] = gltf.accessor([(0, 0, 1)])
    gltf.add("textures", source=gltf.add("images", bufferView=gltf.view(png((1, 2, 3))[:-20])))
    gltf.add(
        "materials",
        pbrMetallicRoughness={"metallicFactor": 7, "roughnessFactor": float("nan")},
        normalTexture={"index": 0},
        emissiveTexture={"index": 9},
        occlusionTexture="none",
        emissiveFactor=[1, 1],
        alphaMode="glass",
        extensions={"VENDOR_shader": {"index": 3}},
    )
    path = gltf.save(tmp_path)
    twin = twin_of(path)
    assert twin.material == {"pbrMetallicRoughness": {"metallicFactor": 1}}
    assert twin.primitives[0]["attributes"].keys().isdisjoint({"NORMAL", "TANGENT"})
    node = placed_node("a", load_appearance(path, finished=True), np.eye(4))
    assert write_glb(twin.path, [node]) == ["a"]
    assert validator_complaints([twin.path]) == []


@pytest.mark.parametrize("face", ["1/1/1 2/2/2 3/3/1", "1//-2 2//-1 3//-2"])
def test_obj_normals_are_kept_where_a_face_has_them(tmp_path, face):
    twin = twin_of(write(tmp_path / "a.obj", f"{OBJ}f 1/1 2/2 3/1\nf {face}\n"))
    assert ["NORMAL" in one["attributes"] for one in twin.primitives] == [False, True]
    np.testing.assert_allclose(twin.corners("NORMAL"), [(0, 0, 1), (0, 0.6, 0.8), (0, 0, 1)])


def test_ply_normals_are_kept(tmp_path):
    properties = "".join(f"property float {name}\n" for name in ("x", "y", "z", "nx", "ny", "nz"))
    text = (
        f"ply\nformat ascii 1.0\nelement vertex 3\n{properties}element face 1\n"
        "property list uchar int vertex_indices\nend_header\n"
        "0 0 0 0 0 1\n1 0 0 0 3 4\n0 1 0 0 0 2\n3 1 2 0\n"
    )
    normals = twin_of(write(tmp_path / "a.ply", text)).corners("NORMAL")
    np.testing.assert_allclose(normals, [(0, 0.6, 0.8), (0, 0, 1), (0, 0, 1)])


@pytest.mark.parametrize("bump", [(128, 128, 255), 77])
def test_an_mtl_material_becomes_a_gltf_one(tmp_path, bump):
    colours = {"kd": (9, 8, 7), "r": 50, "m": 200, "d": 99, "n": bump, "e": (1, 2, 3)}
    for name, colour in colours.items():
        write(tmp_path / f"{name}.png", png(colour))
    write(
        tmp_path / "a.mtl",
        "newmtl m\nKd 1 0.5 0\nKs 0.25\nNi 1.4\nmap_Kd -s 2 4 1 -o 0 -0.5 -clamp on kd.png\n"
        "map_Pr r.png\nmap_Pm m.png\nmap_d d.png\nmap_Bump -bm 0.5 n.png\nmap_Ke e.png\n",
    )
    twin = twin_of(write(tmp_path / "a.obj", OBJ + "usemtl m\nf 1/1/1 2/2/1 3/3/1\n"))
    material, paint = twin.material, twin.material["pbrMetallicRoughness"]
    assert twin.texel(paint["baseColorTexture"]) == (9, 8, 7, 99)
    assert twin.texel(paint["metallicRoughnessTexture"])[1:] == (50, 200)
    assert twin.image(material["emissiveTexture"]) == png((1, 2, 3))
    assert (material["alphaMode"], material["emissiveFactor"]) == ("BLEND", [1, 1, 1])
    assert material["extensions"]["KHR_materials_ior"] == {"ior": 1.4}
    # OBJ's (0, 0) samples its (0, -0.5), which are glTF's (0, 1) and (0, 1.5).
    moved = paint["baseColorTexture"]["extensions"]["KHR_texture_transform"]
    assert np.add(moved["offset"], np.multiply(moved["scale"], (0, 1))).tolist() == [0, 1.5]
    if isinstance(bump, int):  # heights, which glTF has no place for
        assert "normalTexture" not in material
    else:
        assert material["normalTexture"]["scale"] == 0.5
        assert twin.image(material["normalTexture"]) == png(bump)
        assert [one["severity"] for one in validator_complaints([twin.path])] == [1]  # no tangents


def test_an_asset_with_no_normals_or_material_is_matte_grey_and_two_sided(tmp_path):
    twin = twin_of(write(tmp_path / "a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"))
    paint = {"baseColorFactor": [0.5, 0.5, 0.5, 1], "metallicFactor": 0}
    assert twin.material == {"pbrMetallicRoughness": paint, "doubleSided": True}
    assert list(twin.primitives[0]["attributes"]) == ["POSITION"]
