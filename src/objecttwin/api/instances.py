"""One frozen instance, to score meshes against at any endpoint."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any
from weakref import ref

import numpy as np
from numpy.typing import ArrayLike

from objecttwin.api.controlling import Found, run_chain, settings_of_chain
from objecttwin.api.renders import Render, renders_of
from objecttwin.api.scores import Columns, Measures, Score
from objecttwin.assets.colours import DINOV2, with_colour, without_colour
from objecttwin.base.errors import InputError
from objecttwin.controls.outcomes import is_placement
from objecttwin.controls.table import CONTROLS
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.tables.terms import ANCHOR, ANCHORS, FITTED, PLACEMENTS
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import invert
from objecttwin.measures import encoders
from objecttwin.measures import score as measured
from objecttwin.measures.dinov2_similarity import MODEL
from objecttwin.measures.interface import ViewScore
from objecttwin.meshes import load_appearance, load_mesh
from objecttwin.meshes.appearance import Appearance
from objecttwin.meshes.deformation import deformed
from objecttwin.protocol.instance import FrozenInstance
from objecttwin.protocol.reading import FrozenScene, source_images
from objecttwin.protocol.scoring import Scorer, surface_fault, whole_faces

_AS_GIVEN = "as_given"
_NO_MESH = Mesh(np.empty((0, 3)), np.empty((0, 3), np.int32))


@dataclass(frozen=True)
class Opened:
    """A frozen scene's records, and what `open_frozen` was asked for."""

    index: SceneIndex
    groups: Sequence[str]  # of geometric measures
    colour_groups: Sequence[str]
    controls: Mapping[str, Mapping[str, Any]]


class Instance:
    """A frozen instance, ready to score any number of meshes."""

    def __init__(self, opened: Opened, instance: FrozenInstance) -> None:
        self.id, self.label, self.scan = instance.id, instance.label, instance.scan
        self.instance, self._opened = instance, opened
        self._quick = Scorer(instance, instance.settings.occlusion)
        self.score_placed, self.unscored = self._quick.score_placed, self._quick.unscored

    def __reduce__(self) -> tuple[type["Instance"], tuple[Opened, FrozenInstance]]:
        return Instance, (self._opened, self.instance)

    @property
    def world_from_source_camera(self) -> Floats:
        """The pose of a mesh that is given in the source camera's frame."""
        return invert(self.instance.color_from_world)

    def score(
        self,
        mesh: Any,
        up: str | Sequence[float] = "y",
        endpoint: str = ANCHOR,
        backend: str = "cpu",
        *,
        world_from_asset: ArrayLike | None = None,
    ) -> Score:
        """Scores a file, or anything with `.vertices` and `.faces`, as the pipeline would.

        `up` is the mesh's own up axis. At `as_given` the mesh is put at `world_from_asset`, or left
        where it is. A mesh that is empty, not finite or of no area scores 0 with the status
        `invalid`. Faces that are not whole numbers raise `ValueError`.
        """
        if endpoint not in PLACEMENTS and endpoint not in CONTROLS:
            raise ValueError(f"endpoint is one of {(*PLACEMENTS, *CONTROLS)}, not {endpoint!r}")
        pose = _checked_pose(world_from_asset, endpoint)
        chain = settings_of_chain(endpoint, self._opened.controls) if endpoint in CONTROLS else {}
        needs_colour = any(CONTROLS[name].uses_colour for name in chain)
        if (needs_colour or self._opened.colour_groups) and not _is_path(mesh):
            reader = endpoint if needs_colour else "a colour measure"
            raise ValueError(f"{reader} reads colours, so give `score` the mesh file's path")
        try:
            asset = _own(mesh)
        except InputError as error:
            if not (_is_path(mesh) and Path(mesh).is_file()):
                raise
            asset, found = _NO_MESH, Found(self.unscored("invalid", str(error)))
        else:
            surface = load_appearance(mesh) if needs_colour else Appearance(asset)
            found = self._find(surface, up, endpoint, backend, pose, chain)
        score = found.score
        if score.world_from_asset is None:
            measures = Measures(self._full.unscored(score.status, "").measures)
        else:
            if self._opened.colour_groups:
                score = self._in_colour(mesh, score, found.deformation)
            measures = self._measures(deformed(Appearance(asset), found.deformation).mesh, score)
        told = score.world_from_asset, score.yaw_ambiguous, score.note
        return Score(
            score.status,
            score.views,
            *told,
            found.verdict,
            found.evidence,
            backend,
            measures,
            found.deformation,
        )

    def renders(self, mesh: Any, score: Score) -> list[Render]:
        """Gives the images behind a score of this mesh, one `Render` for each of `score.views`."""
        asset = _NO_MESH if score.world_from_asset is None else _own(mesh)
        asset = deformed(Appearance(asset), score.deformation).mesh
        renders = renders_of(self.instance, asset, score.world_from_asset, score.backend)
        counts = [
            (one.frame, *map(np.count_nonzero, (one.support, one.mask, one.mask & one.support)))
            for one in renders
        ]
        if counts != [(v.frame, v.support_px, v.render_px, v.overlap_px) for v in score.views]:
            raise ValueError(f"this is not the score of this mesh, as it is now, for {self.id}")
        return renders

    @cached_property
    def _full(self) -> Scorer:
        return Scorer(self.instance, self.instance.settings.occlusion, self._opened.groups)

    def _measures(self, mesh: Mesh, score: measured.Score) -> Measures:
        if not self._opened.groups:
            return Measures(score.measures)
        assert score.world_from_asset is not None
        placed = mesh, score.views, score.world_from_asset.copy()
        take = partial(_measure, ref(self), self._opened, self.id, *placed)
        return Measures(score.measures, take, mesh.vertices.nbytes + mesh.faces.nbytes)

    def _in_colour(
        self, path: str | os.PathLike[str], score: measured.Score, deformation: str | None
    ) -> measured.Score:
        try:
            surface = deformed(load_appearance(path), deformation)
        except InputError as error:
            return without_colour([score], str(error))[0]
        groups = self._opened.colour_groups
        embed = _encoder().embed if DINOV2 in groups else None
        return with_colour(self._opened.index, self.instance, surface, [score], groups, embed)[0]

    def _find(
        self,
        surface: Appearance,
        up: str | Sequence[float],
        endpoint: str,
        backend: str,
        pose: Floats,
        chain: Mapping[str, Any],
    ) -> Found:
        """Places the mesh, and takes the measures of no group."""
        scorer, mesh = self._quick, surface.mesh
        if endpoint in ANCHORS:
            return Found(scorer.score(mesh, up, endpoint, backend))
        if fault := surface_fault(mesh):
            return Found(scorer.unscored("invalid", fault))
        # As a file is read: the searches would take an unused vertex for a part of the mesh.
        surface = surface.without_unused_vertices()
        if endpoint == _AS_GIVEN:
            return Found(scorer.score_placed(surface.mesh, [pose], backend)[0])
        at_anchor = scorer.score(surface.mesh, up, ANCHOR, backend)
        if at_anchor.world_from_asset is None:
            return Found(at_anchor)
        if endpoint == FITTED:
            return Found(scorer.score_fitted(surface.mesh, at_anchor, backend))
        anchored = {name: scorer.score(surface.mesh, up, name, backend) for name in ANCHORS[1:]}
        images = partial(source_images, self._opened.index, self.instance)
        return run_chain(chain, scorer, surface, anchored | {ANCHOR: at_anchor}, images, backend)


def _measure(
    living: "ref[Instance]",
    opened: Opened,
    name: str,
    mesh: Mesh,
    views: Sequence[ViewScore],
    world_from_asset: Floats,
) -> Columns:
    """Takes the surface measures. A score keeps no instance alive, so it may be read again."""
    instance = living()
    scorer = instance._full if instance else FrozenScene(opened.index, False, opened.groups)[name]
    if not np.isfinite(mesh.vertices).all():  # in vertices that no face uses
        mesh = mesh.select(np.ones(len(mesh.faces), bool))
    return scorer.measure(mesh, views, world_from_asset).measures


def _is_path(mesh: Any) -> bool:
    return isinstance(mesh, str | os.PathLike)


def _own(mesh: Any) -> Mesh:
    """Gives arrays of our own, which no later edit of the caller's can reach."""
    if _is_path(mesh):
        return load_mesh(mesh)
    vertices = np.array(np.asarray(mesh.vertices), np.float64, order="C")
    return Mesh(vertices, np.array(whole_faces(mesh.faces), np.int32, order="C"))


@cache
def _encoder() -> encoders.ImageEncoder:
    return encoders.ImageEncoder(encoders.fetch(MODEL).folder, 1)


def _checked_pose(world_from_asset: ArrayLike | None, endpoint: str) -> Floats:
    if world_from_asset is None:
        return np.eye(4)
    if endpoint != _AS_GIVEN:
        raise ValueError(f'{endpoint} finds its own pose; for yours, give endpoint="{_AS_GIVEN}"')
    pose = np.asarray(world_from_asset, np.float64)
    if not is_placement(pose) or np.linalg.matrix_rank(pose[:3, :3]) < 3:
        raise ValueError(
            "world_from_asset must be a finite, invertible 4x4 that ends in 0, 0, 0, 1"
        )
    return pose
