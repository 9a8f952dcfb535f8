"""Scoring meshes against a frozen instance. The pipeline and the Python API both come here."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from objecttwin.base.errors import InputError
from objecttwin.formats.fields import parse_axis
from objecttwin.formats.settings import Occlusion
from objecttwin.formats.tables.terms import ANCHORS
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.moments import face_areas
from objecttwin.geometry.transforms import mirrors
from objecttwin.measures.interface import Placed, Surfaces, ViewScore
from objecttwin.measures.score import Score, lost_score, placed_score
from objecttwin.protocol.instance import FrozenInstance
from objecttwin.protocol.placement import place, rounded
from objecttwin.render import open_renderer
from objecttwin.render.interface import ExactRenderer, Renderer, Target

if TYPE_CHECKING:
    from objecttwin.protocol.fitting.sighting import Sighting
    from objecttwin.protocol.surface.matching import ScanSurface

# As for a file: outside this range, fourth moments overflow or vanish in double precision.
_SINGLE = np.finfo(np.float32)


class Scorer:
    """A frozen instance, ready to score any number of meshes, with these groups of measures."""

    def __init__(
        self, instance: FrozenInstance, occlusion: Occlusion, groups: Collection[str] = ()
    ) -> None:
        self.id, self.label, self.scan = instance.id, instance.label, instance.scan
        self.instance, self.groups = instance, groups
        views = instance.scoring_views
        self._targets = [Target(view.camera, view.depth.metres(), view.support) for view in views]
        self._empty_views = [
            ViewScore(view.frame, view.role, int(np.count_nonzero(view.support))) for view in views
        ]
        self._support_tolerance_m = instance.support_tolerance_m(occlusion)
        # Made, and their kernels loaded, on first use. Python 3.11's `cached_property` would make
        # every scorer's thread wait for one lock.
        self._sighting: Sighting | None = None
        self._scan_surface: ScanSurface | None = None

    def score(
        self,
        mesh: Any,
        up: str | Sequence[float] = "y",
        endpoint: str = "anchor",
        backend: str = "cpu",
    ) -> Score:
        """Scores anything with `.vertices` (n, 3) and `.faces` (m, 3), as the pipeline would.

        `up` is the mesh's own up axis, and `endpoint` is `anchor` or `bounds_anchor`. A mesh that
        is empty, not finite or of no area scores 0 with the status `invalid`. Faces that are not
        whole numbers raise `ValueError`.
        """
        if endpoint not in ANCHORS:
            raise ValueError(f"endpoint is one of {ANCHORS}, not {endpoint!r}")
        axis = parse_axis(up)
        asset = Mesh(mesh.vertices, whole_faces(mesh.faces))
        if fault := surface_fault(asset):
            return self.unscored("invalid", fault)
        if not np.isfinite(asset.vertices).all():  # in vertices that no face uses
            asset = asset.select(np.ones(len(asset.faces), bool))
        try:
            placed, ambiguous = place(self.instance.anchor, asset, axis, self.instance.settings)
        except InputError as error:
            return self.unscored("invalid", str(error))
        return self.score_placed(asset, [placed[endpoint]], backend, yaw_ambiguous=ambiguous)[0]

    def score_placed(
        self,
        mesh: Mesh,
        world_from_asset: Sequence[Floats],
        backend: str | Renderer = "cpu",
        threads: int = 1,
        yaw_ambiguous: bool | None = None,
    ) -> list[Score]:
        """Gives one score for each (4, 4) placement. `backend` may be open on the mesh already."""
        placements = np.array([rounded(placement) for placement in world_from_asset])
        renderer = _opened(mesh, backend, threads)
        counts = renderer.count(
            self._targets, placements, self.instance.tolerance_m, self._support_tolerance_m
        )
        scores = []
        for placement, *per_view in zip(placements, *(one.tolist() for one in counts), strict=True):
            views = tuple(
                ViewScore(one.frame, one.role, one.support_px, render, overlap, round(error_m, 9))
                for one, render, overlap, error_m in zip(self._empty_views, *per_view, strict=True)
            )
            scores.append(self.measure(mesh, views, placement, yaw_ambiguous, renderer))
        return scores

    def measure(
        self,
        mesh: Mesh,
        views: Sequence[ViewScore],
        placement: Floats,
        yaw_ambiguous: bool | None = None,
        renderer: Renderer | None = None,
    ) -> Score:
        """Takes the measures of a mesh whose pixels are counted, at a placement that is rounded.

        A `renderer` that is open on the mesh may spare opening another.
        """
        surfaces = self._surfaces(mesh, placement, renderer) if "surface" in self.groups else None
        placed = Placed(views, mesh, placement, self.scan, self.instance.tolerance_m, surfaces)
        return placed_score(placed, yaw_ambiguous, self.groups)

    def score_fitted(
        self, mesh: Mesh, at_anchor: Score, backend: str | Renderer = "cpu", threads: int = 1
    ) -> Score:
        """Scores a mesh at `fitted`. One that cannot be fitted has `failed`, and keeps `at_anchor`.

        The pose takes from `at_anchor` only whether the mesh is to be mirrored.
        """
        from objecttwin.protocol.fitting.fit import fit
        from objecttwin.protocol.fitting.sighting import Sighting

        assert at_anchor.world_from_asset is not None
        is_mirrored = bool(mirrors(at_anchor.world_from_asset[None])[0])
        renderer = _opened(mesh, backend, threads)
        # Otherwise it renders on the CPU, so that the pose never depends on the back end.
        exact = renderer if isinstance(renderer, ExactRenderer) else None
        self._sighting = self._sighting or Sighting(self.instance)
        world_from_asset, note, clues = fit(
            self._sighting, mesh, is_mirrored, at_anchor.world_from_asset, exact
        )
        if world_from_asset is None:
            return replace(at_anchor, status="failed", note=note)
        (score,) = self.score_placed(mesh, [world_from_asset], renderer)
        return replace(score, note=note, clues=clues)

    def unscored(self, status: str, note: str) -> Score:
        return lost_score(status, tuple(self._empty_views), note, self.groups)

    def _surfaces(
        self, mesh: Mesh, world_from_asset: Floats, renderer: Renderer | None
    ) -> Surfaces:
        from objecttwin.protocol.surface.matching import PlacedSurfaces, ScanSurface

        self._scan_surface = self._scan_surface or ScanSurface(self.instance)
        return PlacedSurfaces(self.instance, self._scan_surface, mesh, world_from_asset, renderer)


def _opened(mesh: Mesh, backend: str | Renderer, threads: int) -> Renderer:
    return open_renderer(mesh, backend, threads) if isinstance(backend, str) else backend


def whole_faces(faces: ArrayLike) -> NDArray[Any]:
    """Refuses fractional faces, which the cast to 32-bit integers would silently change."""
    corners = np.asarray(faces)
    if corners.dtype == np.int32:
        return corners
    corners = corners.astype(np.float64)
    if (fractional := corners[corners != np.floor(corners)]).size:
        raise ValueError(f"faces must be whole numbers, not such as {fractional[0]}")
    return corners.clip(-1, np.iinfo(np.int32).max)  # or the cast could wrap one to a valid index


def surface_fault(mesh: Mesh) -> str | None:
    """Says why a mesh cannot be placed, if it cannot."""
    if not (mesh.faces.size and mesh.vertices.size):
        return "no triangles"
    if mesh.vertices.shape[1:] != (3,) or mesh.faces.shape[1:] != (3,):
        raise ValueError("vertices must have the shape (n, 3), and faces (m, 3)")
    if mesh.faces.min() < 0 or mesh.faces.max() >= len(mesh.vertices):
        return "a face names a vertex that does not exist"
    area = face_areas(mesh).sum()
    if not np.isfinite(area):
        return "a vertex is not finite"
    too_far = np.abs(mesh.vertices) > _SINGLE.max
    if area > float(_SINGLE.max) ** 2 or (too_far.any() and too_far[mesh.faces].any()):
        return "a vertex is beyond single precision's range"
    return None if area > float(_SINGLE.tiny) else "no area"
