import multiprocessing
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.rendering import centred_camera, rectangle

from objecttwin import render_depth
from objecttwin.geometry.mesh import Mesh
from objecttwin.render.cpu import CpuRenderer
from objecttwin.render.threads import share


def meet(threads):
    """Returns only if that many threads work at once."""
    everyone = threading.Barrier(threads, timeout=20)
    share(range(threads), lambda _: everyone.wait(), threads)


def test_callers_that_share_the_helpers_each_get_every_task_done_once():
    def call(count):
        done = []
        share(range(count), lambda tasks: [done.append(task) for task in tasks], 3)
        return sorted(done)

    with ThreadPoolExecutor(6) as callers:
        assert list(callers.map(call, range(200))) == [list(range(n)) for n in range(200)]


def test_a_helpers_error_reaches_the_caller():
    caller, both = threading.current_thread(), threading.Barrier(2, timeout=20)

    def work(_):
        both.wait()
        if threading.current_thread() is not caller:
            raise MemoryError("in a helper")

    with pytest.raises(MemoryError, match="in a helper"):
        share(range(2), work, 2)


@pytest.mark.skipif(sys.platform != "linux", reason="forking after numpy is safe only on Linux")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_process_has_helpers_of_its_own():
    meet(3)
    child = multiprocessing.get_context("fork").Process(target=meet, args=(3,))
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("share_through", [0, 0.3, 0.6, 1])
def test_a_bad_value_is_found_in_any_threads_part(threads, share_through):
    sound = rectangle(1, 1, 2, cells=330)
    for value in (np.nan, np.inf, -np.inf):
        vertices = np.vstack([sound.vertices, [0, 0, 1]])  # the last belongs to no face
        vertices[int(share_through * (len(vertices) - 1)), 2] = value
        with pytest.raises(ValueError, match="must be finite"):
            render_depth(vertices, sound.faces, np.eye(3), np.eye(4), (4, 4), threads=threads)
    for index in (-1, len(sound.vertices)):
        faces = sound.faces.copy()
        faces[int(share_through * (len(faces) - 1)), 2] = index
        with pytest.raises(ValueError, match=f"vertex {index},"):
            CpuRenderer(Mesh(sound.vertices, faces), threads)


def test_threads_that_share_a_large_meshs_set_up_change_no_bit():
    mesh, camera = rectangle(0.5, 0.4, 2, cells=330), centred_camera(300, 400, 700.0)
    mesh.vertices[:, 2] += np.random.default_rng(0).normal(0, 0.01, len(mesh.vertices))
    alone_m = CpuRenderer(mesh).depth([camera] * 3)
    assert np.isfinite(alone_m).mean() > 0.5
    for threads in (2, 5):
        np.testing.assert_array_equal(CpuRenderer(mesh, threads).depth([camera] * 3), alone_m)


def test_an_open_renderer_takes_an_unused_vertex_that_is_not_finite():
    wall = rectangle(9, 9, 2, cells=330)
    mesh = Mesh(np.vstack([[np.nan, 0, np.inf], wall.vertices]), wall.faces + 1)
    np.testing.assert_allclose(CpuRenderer(mesh, 2).depth([centred_camera()]), 2, rtol=1e-6)
