"""What every rendering back end offers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

from objecttwin.geometry.arrays import Floats, Floats32, Indices, Integers, Mask
from objecttwin.geometry.camera import Camera
from objecttwin.geometry.mesh import Mesh


@dataclass(frozen=True, eq=False)
class Target:
    """What a render is compared with in one view. A GPU keeps a copy, so never change one."""

    camera: Camera
    depth_m: Floats32  # (h, w), recorded; 0 where not measured
    support: Mask  # (h, w), within the measured pixels

    def checked_shape(self) -> tuple[int, int]:
        shape = (self.camera.height, self.camera.width)
        if not self.depth_m.shape == self.support.shape == shape:
            raise ValueError(f"a target's depth and support must have its camera's shape, {shape}")
        return shape


class Counts(NamedTuple):
    """Each is (poses, targets)."""

    render_px: Integers
    overlap_px: Integers
    depth_error_sum_m: Floats


class Window(NamedTuple):
    """The part of an image that a mesh can touch; it is empty everywhere else."""

    rows: slice
    columns: slice
    depth_m: Floats32  # inf where empty


class FacesSeen(NamedTuple):
    """The part of an image that a mesh can touch; it is empty everywhere else."""

    rows: slice
    columns: slice
    depth_m: Floats32  # as the depth renderer gives it; inf where empty
    faces: Indices  # -1 where empty


class Shot(NamedTuple):
    """One placement of a mesh, before one camera."""

    camera: Camera
    world_from_mesh: Floats  # (4, 4), affine


class Renderer(Protocol):
    """One mesh, ready to render any number of times.

    A render is the camera z of the nearest surface at each pixel centre: two-sided,
    perspective-correct, clipped at the near plane, with no cracks between adjacent triangles.
    """

    is_finite: bool  # of every vertex; one that no face uses need not be

    def depth(self, cameras: Sequence[Camera]) -> Floats32:
        """Renders (n, h, w), inf where empty, for same-size cameras whose world is the mesh's."""

    def count(
        self,
        targets: Sequence[Target],
        world_from_mesh: Floats,
        tolerance_m: float,
        support_tolerance_m: float,
    ) -> Counts:
        """Counts pixels for each of (poses, 4, 4) affine placements in each target.

        With Z the render and D the recorded depth, a pixel is rendered where Z hits, D > 0 and
        Z - D, taken in float64, is at most `support_tolerance_m` inside the support or
        `tolerance_m` outside it. The overlap is the rendered part of the support, and the depth
        error is the sum of |Z - D| over it.
        """


@runtime_checkable
class ExactRenderer(Renderer, Protocol):
    """A renderer that gives the CPU's bits, so that a search ends at the same pose with either."""

    def windows(self, shots: Sequence[Shot]) -> list[Window]:
        """Renders each shot. Two renderers' windows differ, if at all, in their empty margins."""


@dataclass(frozen=True)
class Backend:
    """A kind of renderer. Its module's name is the study's `renderer`."""

    open: Callable[[Mesh, int], Renderer]  # for a mesh, on at most this many threads
    check: Callable[[], None] = lambda: None  # raises an `InputError` if it is not installed
    extras: tuple[
        str, ...
    ] = ()  # the optional libraries that it imports; in keys, unless `is_exact`
    needs_gpu: bool = False
    is_exact: bool = False  # it opens an `ExactRenderer`
