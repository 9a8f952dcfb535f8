"""A test double for the two nvdiffrast operations that we call, on CPU tensors.

It refuses what nvdiffrast's documentation and argument checks refuse, and draws with OpenGL,
whose conventions nvdiffrast adopts. Like the real one, it finds a pixel's triangle with corners
snapped to 1/16 pixel, and the corners' weights from their exact positions.
"""

from dataclasses import replace
from functools import cache
from threading import Lock

import numpy as np
import pytest

from objecttwin.render.backends import nvdiffrast as backend

VERTEX_SHADER = """#version 330
in vec4 position;
flat out float triangle;
void main() { gl_Position = position; triangle = gl_VertexID / 3 + 1; }
"""
FRAGMENT_SHADER = """#version 330
flat in float triangle;
out vec4 found;
void main() { found = vec4(0, 0, 2 * gl_FragCoord.z - 1, triangle); }
"""


@cache
def _opengl():
    moderngl = pytest.importorskip("moderngl", exc_type=ImportError)
    try:
        gl = moderngl.create_context(standalone=True, backend="egl")
    except Exception as error:  # glcontext raises nothing narrower
        pytest.skip(f"no OpenGL through EGL: {error}")
    with gl:  # leaving frees it for any thread
        gl.enable_only(moderngl.DEPTH_TEST)
        return gl, gl.program(vertex_shader=VERTEX_SHADER, fragment_shader=FRAGMENT_SHADER)


def _snapped(vertices, size):
    vertices, steps = vertices.copy(), 8 * np.array(size)
    in_view = np.abs(vertices[:, :3]).max(axis=1) <= vertices[:, 3]
    xy, w = vertices[in_view, :2], vertices[in_view, 3:]
    vertices[in_view, :2] = np.rint(xy / w * steps) / steps * w
    return vertices


def _add_weights(image, triangles):
    rows, columns = image[..., 3].nonzero()
    corners = triangles[image[rows, columns, 3].astype(int) - 1]
    centres = (2 * np.stack([columns, rows], axis=1) + 1) / image.shape[1::-1] - 1
    offsets = corners[..., :2] - centres[:, None].astype(np.float32) * corners[..., 3:]
    # The weights that bring both offsets to zero.
    weights = np.cross(offsets[..., 0], offsets[..., 1])
    with np.errstate(divide="ignore", invalid="ignore"):
        uv = np.nan_to_num(weights[:, :2] / weights.sum(axis=1, keepdims=True)).clip(0, 1)
    image[rows, columns, :2] = uv / uv.sum(axis=1, keepdims=True).clip(min=1)


class OpenGlDouble:
    """`calls` holds the (pos, tri, resolution) of each call to `rasterize`.

    `contexts` counts those that were made, and `interpolated_px` the pixels given to `interpolate`.
    """

    def __init__(self, monkeypatch):
        self._torch = torch = pytest.importorskip("torch", exc_type=ImportError)
        torch.set_num_threads(1)  # idle threads spin, and other test workers want the cores
        self._gl, self._program = _opengl()
        self._context, self.calls = object(), []
        self.contexts = self.interpolated_px = 0
        self._in_use = Lock()
        monkeypatch.setattr(backend, "connect", self._connect)
        monkeypatch.setattr(backend, "_check", lambda: None)
        monkeypatch.setattr(backend, "RENDERER", replace(backend.RENDERER, check=lambda: None))

    def _connect(self):
        self.contexts += 1
        return self, self._context, self._torch.device("cpu")

    def rasterize(self, glctx, pos, tri, resolution, ranges=None, grad_db=True):
        assert glctx is self._context
        assert ranges is None, "range mode is not doubled"
        assert grad_db is True or grad_db is False
        positions = self._checked(pos, "float32", (None, None, 4))
        faces = self._checked(tri, "int32", (None, 3))
        assert pos.data_ptr() % 16 == 0, "pos must be aligned to float4"
        assert len(faces) <= 2**24, "subtriangle count overflow"
        height, width = resolution
        assert all(type(side) is int and side > 0 for side in resolution)
        self.calls.append((pos, tri, resolution))

        found = np.empty((len(positions), height, width, 4), np.float32)
        assert not self._in_use.locked(), "two threads are in one context"
        with self._in_use, self._gl as gl:
            corners = gl.buffer(reserve=len(faces) * 48)
            mesh = gl.vertex_array(self._program, [(corners, "4f", "position")])
            size = (width, height)
            planes = gl.renderbuffer(size, dtype="f4"), gl.depth_renderbuffer(size)
            frame = gl.framebuffer(*planes)
            frame.use()
            for image, vertices in zip(found, positions, strict=True):
                corners.write(_snapped(vertices, size)[faces])
                frame.clear()
                mesh.render()
                frame.read_into(image, components=4, dtype="f4")  # row 0 is y = -1
                _add_weights(image, vertices[faces])
            for resource in (frame, *planes, mesh, corners):
                resource.release()
        return self._torch.from_numpy(found), None

    def interpolate(self, attr, rast, tri):
        found = self._checked(rast, "float32", (None, None, None, 4))
        values = self._checked(attr, "float32", (len(found), None, None))
        faces = self._checked(tri, "int32", (None, 3))
        hit = found[..., 3] > 0
        self.interpolated_px += hit.size
        u, v, _, triangle = found[hit].T
        corners = values[hit.nonzero()[0][:, None], faces[triangle.astype(int) - 1]]
        result = np.zeros((*hit.shape, values.shape[2]), np.float32)
        result[hit] = np.einsum("cn,nca->na", np.stack([u, v, 1 - u - v]), corners)
        return self._torch.from_numpy(result), None

    def _checked(self, tensor, dtype, shape):
        """Its array. None in `shape` is any length but 0."""
        assert isinstance(tensor, self._torch.Tensor)
        assert tensor.dtype == getattr(self._torch, dtype)
        assert tensor.is_contiguous()
        for length, wanted in zip(tensor.shape, shape, strict=True):
            assert length > 0 and wanted in (None, length), f"{tensor.shape} is not {shape}"
        return tensor.numpy()
