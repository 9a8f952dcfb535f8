"""A glTF sampler's wrap modes, from the file to the colours, and through a written GLB."""

import io

import numpy as np
import pytest
from PIL import Image
from support.mesh_files import Gltf

from objecttwin.meshes import load_appearance
from objecttwin.meshes.gltf.writing import write_glb
from objecttwin.render.shading import ShadedRenderer
from objecttwin.twin.nodes import placed_node

REPEAT, CLAMP, MIRROR = 10497, 33071, 33648
# Which of two texels shows at -0.25, 1.25, 1.75 and 2.25.
TEXELS = {REPEAT: [1, 0, 1, 0], CLAMP: [0, 1, 1, 1], MIRROR: [0, 1, 0, 0]}


@pytest.mark.parametrize(("s", "t"), [(CLAMP, MIRROR), (MIRROR, REPEAT), (REPEAT, CLAMP)])
def test_each_axis_wraps_as_its_sampler_says(tmp_path, s, t):
    pixels = [[(255 * u, 255 * v, 0) for u in (0, 1)] for v in (0, 1)]
    Image.fromarray(np.array(pixels, np.uint8)).save(png := io.BytesIO(), "PNG")
    gltf = Gltf()
    uvs = gltf.accessor([(at, at) for at in (-0.25, 1.25, 1.75, 2.25)])
    gltf.add("nodes", mesh=gltf.mesh(attributes={"TEXCOORD_0": uvs}, material=0))
    source = gltf.add("images", bufferView=gltf.view(png.getvalue()))
    gltf.add("textures", source=source, sampler=gltf.add("samplers", wrapS=s, wrapT=t))
    gltf.add("materials", pbrMetallicRoughness={"baseColorTexture": {"index": 0}})
    surface = load_appearance(gltf.save(tmp_path))
    write_glb(tmp_path / "twin.glb", [placed_node("a", surface, np.eye(4))])
    for one in (surface, load_appearance(tmp_path / "twin.glb")):
        colours = ShadedRenderer(one).vertex_colours()[:, :2]
        np.testing.assert_array_equal(colours.T, 255 * np.array([TEXELS[s], TEXELS[t]]))
