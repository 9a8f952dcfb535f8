import numpy as np
import pytest
from support.mesh_files import TRIANGLE, Gltf, corners, refusal, tetrahedron, write

from objecttwin.meshes import companion_files, load_appearance, load_mesh
from objecttwin.meshes.appearance import NO_MATERIAL, Material

OBJ = "v 9 9 9 0 0 0\nv 0 0 0 1 0 0\nv 1 0 0 0 0.5 0\nv 0 1 0 0 0 1\nvt 0 0\nvt 1 0\nvt 0 0.25 0\n"
# sRGB's 0.5 is 0.214 in linear light.
LINEAR = [[1, 0, 0, 1], [0, 0.214, 0, 1], [0, 0, 1, 1]]
TOP_LEFT_UVS = [[0, 1], [1, 1], [0, 0.75]]


def test_gltf_paint_follows_its_corners_through_a_mirror(tmp_path):
    gltf = Gltf()
    attributes = {
        "COLOR_0": gltf.accessor(np.eye(3, dtype=np.uint8) * 255, normalized=True),
        "TEXCOORD_1": gltf.accessor(TRIANGLE[:, :2].copy()),
    }
    painted = gltf.mesh(TRIANGLE, None, attributes, material=1)
    gltf.add("nodes", mesh=painted, scale=[1, 1, -1], children=[1])
    gltf.add("nodes", mesh=gltf.mesh(TRIANGLE, None))
    gltf.add("textures", source=gltf.add("images", uri="gone.png"))
    webp = {"EXT_texture_webp": {"source": gltf.add("images", bufferView=gltf.view(b"image"))}}
    gltf.add("textures", extensions=webp)
    moved = {"KHR_texture_transform": {"offset": [0.5, 0], "scale": [2, 3]}}
    textured = {"index": 1, "texCoord": 1, "extensions": moved}
    gltf.add("materials", pbrMetallicRoughness={"baseColorTexture": {"index": 0}})
    base = {"baseColorFactor": [0.1, 0.2, 0.3, 1], "baseColorTexture": textured}
    gltf.add("materials", pbrMetallicRoughness=base)

    look = load_appearance(gltf.save(tmp_path))
    assert look.materials == (Material(), Material((0.1, 0.2, 0.3, 1), b"image"))
    assert look.face_materials.tolist() == [1, NO_MATERIAL]
    np.testing.assert_array_equal(look.vertex_colours[:, :3], [*np.eye(3), *np.ones((3, 3))])
    np.testing.assert_array_equal(
        look.corner_uvs[0], corners(look.mesh)[0, :, :2] * [2, 3] + [0.5, 0]
    )


def test_obj_paint_and_companions(tmp_path):
    faces = "f 2//1 3//1 4//1\nusemtl wood #1\nf 2/1/1 3/2/1 4/-1/1\nusemtl unknown\nf 2 3 4\n"
    path = write(tmp_path / "a.obj", "mtllib my lib/a b.mtl gone.mtl\r\n" + OBJ + faces)
    library = write(
        tmp_path / "my lib/a b.mtl",
        "newmtl wood #1\r\n\tKd 0.1 0.2 0.3\r\nd 0.5\r\n"
        "map_Kd -s 1 1 1 -clamp on ..\\maps\\2 é.png\r\nmap_Bump -bm 1 n.png\r\n",
    )
    texture = write(tmp_path / "maps/2 é.png", b"image")
    look = load_appearance(path)
    assert look.materials == (Material((0.1, 0.2, 0.3, 0.5), b"image"), Material())
    assert look.face_materials.tolist() == [NO_MATERIAL, 0, 1]
    np.testing.assert_allclose(look.vertex_colours, LINEAR, atol=1e-3)
    np.testing.assert_array_equal(look.corner_uvs[1], TOP_LEFT_UVS)
    assert companion_files(path) == [
        library,
        tmp_path / "gone.mtl",
        texture,
        library.with_name("n.png"),
    ]


def test_ply_paint_as_bop_writes_it(tmp_path):
    path = write(
        tmp_path / "a.ply",
        "ply\nformat ascii 1.0\ncomment TextureFile my skin.png\nelement vertex 3\n"
        "property float x\nproperty float y\nproperty float z\n"
        "property uchar red\nproperty uchar green\nproperty uchar blue\nelement face 1\n"
        "property list uchar int vertex_indices\nproperty list uchar float texcoord\nend_header\n"
        "0 0 0 255 0 0\n1 0 0 0 128 0\n0 1 0 0 0 255\n3 0 1 2 6 0 0 1 0 0 0.25\n",
    )
    assert companion_files(path) == [tmp_path / "my skin.png"]
    assert load_appearance(path).materials == (Material(),)
    write(tmp_path / "my skin.png", b"image")
    look = load_appearance(path)
    assert look.materials[look.face_materials[0]].texture == b"image"
    np.testing.assert_allclose(look.vertex_colours, LINEAR, atol=3e-3)
    np.testing.assert_array_equal(look.corner_uvs, [TOP_LEFT_UVS])


def test_gltf_companions_are_listed_whether_or_not_they_exist(tmp_path):
    gltf = tetrahedron()
    gltf.json["images"] = [{"uri": "maps/a.png"}, {"uri": "data:,"}, {"uri": "./maps/a.png"}]
    path = write(tmp_path / "a.gltf", gltf.text("my%20data.bin"))
    assert companion_files(path) == [tmp_path / "my data.bin", tmp_path / "maps/a.png"]
    assert companion_files(gltf.save(tmp_path)) == [tmp_path / "maps/a.png"]
    assert "'my data.bin'" in refusal(path)
    write(tmp_path / "my data.bin", gltf.binary)
    assert len(load_mesh(path).faces) == 4


@pytest.mark.parametrize(
    "reference",
    [
        "../other.bin",
        "..\\other.bin",
        "%2e%2e/other.bin",
        "a/../../other.bin",
        "{}",
        "file://{}",
        "link",
    ],
)
def test_nothing_outside_the_assets_folder_is_read(tmp_path, reference):
    gltf, folder = tetrahedron(), tmp_path / "asset"
    other = write(tmp_path / "other.bin", gltf.binary)
    reference = reference.format(other)
    path = write(folder / "a.gltf", gltf.text(reference))
    (folder / "link").symlink_to(other)
    assert "its own folder" in refusal(path)
    assert companion_files(path) == []

    write(folder / "a.mtl", f"newmtl m\nmap_Kd {reference}\n")
    path = write(folder / "a.obj", f"mtllib a.mtl\nusemtl m\n{OBJ}f 2 3 4\n")
    assert load_appearance(path).materials == (Material(),)
    assert other not in [file.resolve() for file in companion_files(path)]


def test_an_asset_in_a_cache_of_links_loads(tmp_path):
    gltf, folder = tetrahedron(), tmp_path / "snapshot"
    folder.mkdir()
    (folder / "a.gltf").symlink_to(write(tmp_path / "blobs/1", gltf.text("a.bin")))
    (folder / "a.bin").symlink_to(write(tmp_path / "blobs/2", gltf.binary))
    assert len(load_mesh(folder / "a.gltf").faces) == 4
