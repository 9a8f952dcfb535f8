import numpy as np
import pytest
from support.mesh_files import FACES, POINTS, binary_stl, corners, ply, refusal, text_stl, write

from objecttwin import InputError, load_mesh
from objecttwin.meshes.ply import read_ply

ENCODINGS = ["ascii", "binary_little_endian", "binary_big_endian"]
# With a repeated vertex and an unused one, which labels by vertex number rely on keeping.
SCAN = np.array([*POINTS, POINTS[1], [5, 5, 5], [7, 8, 9]], np.float32)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(
    ("polygons", "faces", "ids"),
    [
        ([[0, 1, 2], [6, 4, 3]], [[0, 1, 2], [6, 4, 3]], [300, 301]),
        (
            [[0, 1, 2, 3], [4, 4, 6, 0]],
            [[0, 1, 2], [0, 2, 3], [4, 4, 6], [4, 6, 0]],
            [300, 300, 301, 301],
        ),
        # As long in all as three triangles would be.
        ([[0, 1, 2], [1, 2], [6, 4, 3, 2]], [[0, 1, 2], [6, 4, 3], [6, 3, 2]], [300, 302, 302]),
        (
            [[0, 1, 2, 3, 4], [], [6, 4, 3]],
            [[0, 1, 2], [0, 2, 3], [0, 3, 4], [6, 4, 3]],
            [300, 300, 300, 302],
        ),
    ],
)
def test_a_scan_keeps_its_vertices_and_labels(tmp_path, encoding, polygons, faces, ids):
    scan = read_ply(write(tmp_path / "scan.ply", ply(polygons, encoding, SCAN)))
    np.testing.assert_array_equal(scan.mesh.vertices, SCAN)
    assert scan.mesh.faces.tolist() == faces
    assert scan.vertex_properties["label"].tolist() == list(range(10, 17))
    assert scan.face_properties["object_id"].tolist() == ids
    assert scan.face_properties["object_id"].dtype == np.uint16
    assert scan.face_properties["flag"].tolist() == [7] * len(faces)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("newline", [b"\r\n", b"\r"])
def test_headers_as_other_systems_write_them(tmp_path, encoding, newline):
    header, end, body = ply(FACES.tolist(), encoding).partition(b"end_header\n")
    header = header.replace(b"v0", b"caf\xe9").replace(b"vertex_indices", b"vertex_index")
    header += b"element edge 0\nproperty list uchar int ends\n"
    path = write(tmp_path / "a.PLY", (header + end).replace(b"\n", newline) + body + newline)
    np.testing.assert_array_equal(corners(load_mesh(path)), POINTS[FACES])


def test_a_non_finite_vertex_matters_only_if_a_face_uses_it(tmp_path):
    points = [[np.nan, np.inf, 0], *POINTS]
    path = write(tmp_path / "a.ply", ply((FACES + 1).tolist(), points=points))
    np.testing.assert_array_equal(load_mesh(path).vertices, POINTS)
    np.testing.assert_array_equal(read_ply(path).mesh.vertices, [POINTS[0], *POINTS])
    assert "non-finite" in refusal(write(path, ply(FACES.tolist(), points=points)))
    with pytest.raises(InputError, match="non-finite"):
        read_ply(path)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (b"face 4", b"face 3", "more data"),
        (b"face 4", b"face 5", "cut short"),
        (b"vertex 4", b"vertex 40000000", "cut short"),
        (b"vertex 4", b"vertex 4000000000", "vertices allowed"),
        (b"face 4", b"face 4000000000", "triangles allowed"),
        (b"face 4", b"face -4", "header"),
        (b"face 4", b"face 0", "point cloud"),
        (b"ushort label\nelement face 4", b"float f_dc_0\nelement face 0", "Gaussian splats"),
        (b"float z", b"float w", "x, y and z"),
        (b"end_header", b"", "no end"),
    ],
)
def test_a_lying_header_is_refused(tmp_path, encoding, old, new, reason):
    content = ply(FACES.tolist(), encoding).replace(old, new)
    assert reason in refusal(write(tmp_path / "a.ply", content))


@pytest.mark.parametrize("index", [4, 2**32 - 1])
def test_an_index_out_of_range_is_refused(tmp_path, index):
    assert "out of range" in refusal(write(tmp_path / "a.ply", ply([[0, 1, index]])))


@pytest.mark.parametrize(
    "content",
    [
        binary_stl(),
        binary_stl(b"solid with facet colours") + b"\n",
        text_stl(),
        text_stl().upper().replace("\n", "\r\n").replace(" ", "\t").encode("utf-8-sig"),
        text_stl().replace(".", ","),
        text_stl().replace("endfacet\n", "endfacet\nendsolid\nsolid next\n", 1),
    ],
    ids=range(6),
)
def test_stl(tmp_path, content):
    np.testing.assert_array_equal(
        corners(load_mesh(write(tmp_path / "a.stl", content))), POINTS[FACES]
    )


@pytest.mark.parametrize(
    "content",
    [
        binary_stl()[:-50],
        binary_stl(b"solid")[:-1],
        binary_stl() + bytes(50),
        binary_stl()[:80] + b"\xff" * 4,
        text_stl().rpartition("endsolid")[0],
        text_stl().replace("endloop", "vertex 1 1 1\nendloop", 3),
    ],
    ids=range(6),
)
def test_a_cut_or_lying_stl_is_refused(tmp_path, content):
    assert "cut short" in refusal(write(tmp_path / "a.stl", content))
