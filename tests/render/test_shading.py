import io

import numpy as np
import pytest
from PIL import Image
from support.reference_render import reference_depth

from objecttwin.geometry.camera import Camera
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import affine, compose, yaw
from objecttwin.meshes.appearance import NO_MATERIAL, Appearance, Material
from objecttwin.render import open_renderer
from objecttwin.render.shading import AMBIENT, GREY, ShadedRenderer, on_background

SIDE, FOCAL = 41, 40.0
CAMERA = Camera(np.array([[FOCAL, 0, 20], [0, FOCAL, 20], [0, 0, 1]]), np.eye(4), SIDE, SIDE)
ROWS, COLUMNS = np.indices((SIDE, SIDE))
RAYS = np.stack([(COLUMNS - 20) / FOCAL, (ROWS - 20) / FOCAL, np.ones((SIDE, SIDE))], axis=-1)
QUAD_FACES = np.array([[0, 1, 2], [0, 2, 3]])
QUAD_UVS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)[QUAD_FACES]


def wall(half_m=2.0, z_m=1.0):
    corners = [(-1, -1), (1, -1), (1, 1), (-1, 1)]
    return Mesh(np.array([(x * half_m, y * half_m, z_m) for x, y in corners]), QUAD_FACES)


def light(normal):
    cos = np.abs(RAYS @ normal) / np.linalg.norm(RAYS, axis=-1) / np.linalg.norm(normal)
    return AMBIENT + (1 - AMBIENT) * cos


def shown(linear):
    return 255 * np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)


def png(rows):
    file = io.BytesIO()
    Image.fromarray(np.array(rows, np.uint8)).save(file, "PNG")
    return file.getvalue()


def painted(mesh, material, uvs=QUAD_UVS, colours=None):
    return ShadedRenderer(Appearance(mesh, colours, uvs, np.zeros(2, np.int32), (material,)))


@pytest.mark.parametrize("seed", range(8))
def test_coverage_and_depth_are_the_depth_renderers(seed):
    rng = np.random.default_rng(seed)
    # Faces of every size, some behind the camera and some through the near plane.
    corners = rng.uniform(-1, 1, (60, 1, 3)) + rng.normal(size=(60, 3, 3)) * rng.choice(
        [0.03, 0.1, 0.4], (60, 1, 1)
    )
    mesh = Mesh(corners.reshape(-1, 3), np.arange(180).reshape(-1, 3))
    world_from_mesh = affine(np.diag([1.2, 0.7, -1.0]), (0.1, 0, 0.6))
    camera = Camera(np.array([[30, 2, 25.3], [0, 33, 17.1], [0, 0, 1]]), yaw(seed), 37, 52)

    picture = ShadedRenderer(Appearance(mesh)).render(camera, world_from_mesh)

    composed = Camera(camera.intrinsics, compose(yaw(seed), world_from_mesh), 37, 52)
    expected_m = open_renderer(mesh).depth([composed])[0]
    assert np.isfinite(expected_m).any()
    np.testing.assert_array_equal(picture.depth_m, expected_m)
    np.testing.assert_array_equal(picture.rgba[..., 3], 255 * np.isfinite(expected_m))
    np.testing.assert_allclose(picture.depth_m, reference_depth(mesh, composed), rtol=1e-5)


@pytest.mark.parametrize("winding", [1, -1])
def test_a_plain_mesh_is_grey_from_either_side(winding):
    mesh = Mesh(wall().vertices, QUAD_FACES[:, ::winding])
    rgb = ShadedRenderer(Appearance(mesh)).render(CAMERA).rgba[..., :3]
    assert np.abs(rgb - shown(GREY * light([0, 0, 1]))[..., None]).max() <= 0.51


def test_vertex_colours_are_perspective_correct_through_the_near_plane():
    # A floor from behind the camera to 6 m ahead; red grows with z and green with x.
    vertices = np.array([[-4, 0.5, -2], [4, 0.5, -2], [4, 0.5, 6], [-4, 0.5, 6]])
    colours = np.array([[0, 0, 1, 1], [0, 1, 1, 1], [1, 1, 1, 1], [1, 0, 1, 1]], np.float32)
    rgba = ShadedRenderer(Appearance(Mesh(vertices, QUAD_FACES), colours)).render(CAMERA).rgba

    below = ROWS >= 24
    x, _, z = (RAYS[below] * 0.5 / RAYS[below][:, 1:2]).T
    linear = np.stack([(z + 2) / 8, (x + 4) / 8, np.ones_like(x)], axis=1)
    assert np.abs(rgba[below][:, :3] - shown(linear * light([0, 1, 0])[below, None])).max() <= 0.51
    assert not rgba[~below].any()


@pytest.mark.parametrize("shift", [0, 3, -2])
def test_a_texture_is_upright_and_repeats(shift):
    quarters = np.array([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (128, 128, 128)]])
    material = Material(texture=png(quarters.repeat(8, axis=0).repeat(8, axis=1)))
    rgba = painted(wall(0.5), material, QUAD_UVS + shift).render(CAMERA).rgba

    linear = np.where(quarters == 128, 0.21586, quarters / 255)
    expected = shown(linear * light([0, 0, 1])[10, 10])
    assert np.abs(rgba[10:31:20, 10:31:20, :3] - expected).max() <= 0.51


def test_texels_are_blended_in_linear_light():
    material = Material(texture=png([[(0, 0, 0), (255, 255, 255)]]))
    assert painted(wall(), material).render(CAMERA).rgba[20, 20].tolist() == [188, 188, 188, 255]


@pytest.mark.parametrize(
    ("texture", "share"), [(png([[(128,) * 3]]), 0.21586), (None, 1), (b"\x89PNG damaged", 1)]
)
def test_factor_vertex_colour_and_texture_multiply(texture, share):
    colours = np.tile(np.float32([0.5, 1, 0.8, 1]), (4, 1))
    renderer = painted(wall(), Material((1, 0.3, 0.5, 1), texture), colours=colours)
    expected = shown(np.array([0.5, 0.3, 0.4]) * share)
    assert np.abs(renderer.render(CAMERA).rgba[20, 20, :3] - expected).max() <= 0.51


@pytest.mark.parametrize("order", [1, -1])
def test_the_nearest_face_gives_the_colour(order):
    vertices = np.vstack([wall(0.2, 1).vertices, wall(4, 2).vertices])
    faces = np.vstack([QUAD_FACES, QUAD_FACES + 4])[::order]
    materials = np.int32([0, 0, NO_MATERIAL, NO_MATERIAL])[::order]
    surface = Appearance(Mesh(vertices, faces), None, None, materials, (Material((1, 0, 0, 1)),))
    rgba = ShadedRenderer(surface).render(CAMERA).rgba
    assert rgba[20, 20].tolist() == [255, 0, 0, 255]
    assert np.abs(rgba[2, 2, :3] - shown(GREY * light([0, 0, 1])[2, 2])).max() <= 0.51


def test_supersampling_gives_the_share_covered_without_darkening_edges():
    # The right edge lies a quarter of the way into column 30.
    renderer = painted(wall(9.75 / FOCAL), Material((1, 0, 0, 1)))
    rgba, depth_m = renderer.render(CAMERA, supersample=4)
    assert rgba[20, 29:32, 3].tolist() == rgba[9:12, 20, 3].tolist()[::-1] == [255, 64, 0]
    assert abs(rgba[20, 30, 0] - shown(light([0, 0, 1])[20, 30])) <= 1
    assert depth_m[20, 29:32].tolist() == [1, 1, np.inf]
    assert on_background(rgba)[20, 29:32, 1].tolist() == [0, 191, 255]


def test_nothing_in_view_is_an_empty_picture():
    rgba, depth_m = ShadedRenderer(Appearance(wall(z_m=-1))).render(CAMERA, supersample=2)
    assert rgba.shape == (SIDE, SIDE, 4) and not rgba.any()
    assert np.isinf(depth_m).all()


def test_a_texture_is_baked_to_the_vertices_unlit():
    texels = [[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (90, 128, 200)]]
    renderer = painted(wall(), Material(texture=png(texels)), QUAD_UVS / 2 + 0.25)
    assert renderer.vertex_colours()[[0, 1, 3, 2], :3].tolist() == np.vstack(texels).tolist()
