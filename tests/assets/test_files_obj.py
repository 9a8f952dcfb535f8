import numpy as np
import pytest
from support.mesh_files import FACES, POINTS, area, corners, refusal, write

from objecttwin.meshes import load_mesh, load_named_meshes

VERTICES = "v 0 0 0\nv 1.0 0 0\nv 0 2.0 0\nv 0 0 3e0\n"
PLAIN = VERTICES + "f 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
SPELLINGS = {
    "plain": PLAIN,
    "no last newline": PLAIN.strip(),
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "bom": PLAIN.encode("utf-8-sig"),
    "utf-16": PLAIN.encode("utf-16"),
    "tabs": PLAIN.replace(" ", "\t"),
    "padding": PLAIN.replace(" ", "  ").replace("\n", " \n\n \t"),
    "upper case": PLAIN.upper(),
    "decimal commas": PLAIN.replace(".", ","),
    "continuations": PLAIN.replace(" 3 ", " \\\r\n3 ").replace("2.0", "\\\n 2.0"),
    "comments": "# 模型\n".encode("gbk")
    + b"# C:\\models\\\n"
    + PLAIN.replace("\n", " # 1 2\n").encode(),
    "weights and colours": PLAIN.replace("v 0 0 0", "v 0 0 0 1").replace("3e0", "3 0.1 0.2 0.3"),
    "slashes": VERTICES
    + "vt 0 0\nvn 0 0 1\nf 1/1 3/1 2/1\nf 1//1 2//1 4//1\nf 1/1/1 4/1/1 3\nf 2// 3/1/ 4/\n",
    "negative": "v 0 0 0\nv 1 0 0\nv 0 2 0\nf -3 -1 -2\n"
    "v 0 0 3\nf -4 2 -1\nf 1 -1 -2\nf -3 -2 -1\nv 9 9 9\n",
    "unused vertices": PLAIN + "v nan inf 0\nv -1.#IND00 1.#QNAN0 0\nvn -nan(ind) 0 0\nv 1e9 0 0\n",
    "edges and points": PLAIN + "l 1 2\np 1\nf 1 2\n",
    "groups": "mtllib gone.mtl\no a\n"
    + PLAIN.replace("f 1 4", "g b c\nusemtl Material #2\ns off\nf 1 4"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_mesh(tmp_path, spelling):
    mesh = load_mesh(write(tmp_path / "thing [1] é.Obj", SPELLINGS[spelling]))
    np.testing.assert_array_equal(mesh.vertices, POINTS)
    np.testing.assert_array_equal(mesh.faces, FACES)


@pytest.mark.parametrize(
    ("outline", "expected"),
    [
        ([(0, 0), (2, 0), (3, 1), (1, 3), (-1, 1)], 7),
        ([(0, 0), (2, 1), (4, 0), (2, 3)], 4),
        ([(0, 0), (1, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)], 7),
    ],
)
@pytest.mark.parametrize("direction", [1, -1])
def test_a_polygon_keeps_its_area_and_side_from_any_first_corner(
    tmp_path, outline, expected, direction
):
    vertices = "".join(f"v {x} 5 {z}\n" for x, z in outline[::direction])
    for first in range(len(outline)):
        face = " ".join(map(str, np.roll(np.arange(len(outline)), first) + 1))
        mesh = load_mesh(write(tmp_path / "a.obj", f"{vertices}f 1 1 1\nf {face}\n"))
        assert area(mesh) == pytest.approx(expected)
        np.testing.assert_allclose(mesh.area_normals().sum(axis=0), [0, -direction * expected, 0])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (PLAIN + "f 1 2 5\n", "out of range"),
        (PLAIN + "f 0 1 2\n", "out of range"),
        (PLAIN + "f -5 1 2\n", "out of range"),
        (PLAIN + f"f 1 2 {2**32 + 3}\n", "out of range"),
        (PLAIN + f"f 1 2 {2**64 + 3}\n", "out of range"),
        (PLAIN + "f 1 2 3.5\n", "number"),
        (PLAIN + "f 1 2", "last face"),
        (PLAIN.replace("2.0", "2.0x"), "number"),
        (PLAIN.replace("v 1.0 0 0", "v 1 0"), "three coordinates"),
        (PLAIN.replace("v 1.0", "v1.0"), "'v1.0'"),
        (PLAIN.replace("3e0", "1.#INF00"), "non-finite"),
        (PLAIN + "\0" * 100, "cut short"),
        (PLAIN + "surf 0 1 0 1 1 2 3 4\n", "free-form"),
        (VERTICES, "point cloud"),
        (VERTICES + "f 1 2\n", "no triangles"),
    ],
)
def test_a_broken_obj_is_refused(tmp_path, text, reason):
    assert reason in refusal(write(tmp_path / "a.obj", text))


@pytest.mark.parametrize("keyword", ["o", "g"])
def test_named_meshes(tmp_path, keyword):
    text = VERTICES + "f 1 3 2\n@ empty\n@ Tür #1\nf 1 2 4\nf 1 4 3\n@ b\nf 2 3 4\n"
    text = text.replace("@", keyword)
    named = load_named_meshes(write(tmp_path / "a.obj", text.encode("cp1252")))
    assert [name for name, _ in named] == ["", "Tür #1", "b"]
    np.testing.assert_array_equal(corners(named[1][1]), POINTS[FACES[1:3]])
