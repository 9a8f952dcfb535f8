"""The renderers that ours is timed against, each on one thread.

Each takes float32 vertices and uint32 faces, its own types, and gives a depth image a view.
"""

import os

import moderngl
import numpy as np
import open3d
from numpy.typing import NDArray
from render_scenes import HEIGHT, INTRINSICS, WIDTH, smaller

from objecttwin.geometry.arrays import Floats, Floats32
from objecttwin.geometry.camera import NEAR_PLANE_M

FAR_PLANE_M = 100.0

VERTEX_SHADER = """#version 330
uniform mat4 clip_from_world;
in vec3 position;
out float depth;
void main() {
    gl_Position = clip_from_world * vec4(position, 1.0);
    depth = gl_Position.w;
}"""
FRAGMENT_SHADER = """#version 330
in float depth;
out float colour;
void main() { colour = depth; }"""


def open3d_depth(
    vertices: Floats32, faces: NDArray[np.uint32], poses: Floats, step: int = 1
) -> list[Floats32]:
    """Builds one RaycastingScene, then casts each view's rays, in images `step` times smaller."""
    tensor = open3d.core.Tensor.from_numpy
    scene = open3d.t.geometry.RaycastingScene(nthreads=1)
    scene.add_triangles(tensor(vertices), tensor(faces))
    intrinsics, height, width = smaller(step)
    intrinsics[:2, 2] += 0.5  # its pixel centres are at half-integers
    views = (
        scene.create_rays_pinhole(tensor(intrinsics), tensor(pose), width, height) for pose in poses
    )
    return [scene.cast_rays(rays, nthreads=1)["t_hit"].numpy() for rays in views]


class Llvmpipe:
    """Mesa's software OpenGL. Its context, shaders and framebuffer are made once, untimed."""

    def __init__(self) -> None:
        # With no worker threads, it rasterizes on the calling one.
        os.environ.update(LIBGL_ALWAYS_SOFTWARE="1", GALLIUM_DRIVER="llvmpipe", LP_NUM_THREADS="0")
        self._gl = gl = moderngl.create_context(standalone=True, backend="egl")
        if "llvmpipe" not in gl.info["GL_RENDERER"]:
            raise SystemExit(f"EGL gave {gl.info['GL_RENDERER']}, not Mesa's llvmpipe")
        gl.enable_only(moderngl.DEPTH_TEST)
        self._program = gl.program(vertex_shader=VERTEX_SHADER, fragment_shader=FRAGMENT_SHADER)
        size = (WIDTH, HEIGHT)
        self._frame = gl.framebuffer(
            gl.renderbuffer(size, components=1, dtype="f4"), gl.depth_renderbuffer(size)
        )
        self._frame.use()

    def depth(self, vertices: Floats32, faces: NDArray[np.uint32], poses: Floats) -> Floats32:
        """Uploads the mesh once, then draws and reads back every view."""
        buffers = self._gl.buffer(vertices), self._gl.buffer(faces)
        mesh = self._gl.vertex_array(self._program, [(buffers[0], "3f", "position")], buffers[1])
        depth_m = np.empty((len(poses), HEIGHT, WIDTH), np.float32)
        for image, pose in zip(depth_m, poses, strict=True):
            self._program["clip_from_world"].value = (_clip_from_camera() @ pose).T.ravel()
            self._frame.clear(red=np.inf)
            mesh.render()
            self._frame.read_into(image, components=1, dtype="f4")
        for resource in (mesh, *buffers):
            resource.release()
        return depth_m


def _clip_from_camera() -> Floats:
    (fx, _, cx), (_, fy, cy) = INTRINSICS[:2]
    near, far = NEAR_PLANE_M, FAR_PLANE_M
    return np.array(
        [
            [2 * fx / WIDTH, 0, (2 * cx + 1) / WIDTH - 1, 0],
            [0, 2 * fy / HEIGHT, (2 * cy + 1) / HEIGHT - 1, 0],
            [0, 0, (far + near) / (far - near), -2 * far * near / (far - near)],
            [0, 0, 1, 0],
        ]
    )
