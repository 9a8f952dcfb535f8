"""An asset's surface beside its scan's, as docs/measures.md defines them."""

from collections.abc import Callable
from functools import cache, cached_property

import numpy as np

from objecttwin.geometry.arrays import Floats, Mask
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.points import moved
from objecttwin.geometry.sampling import sample_surface
from objecttwin.geometry.transforms import affine, compose, invert
from objecttwin.measures.interface import Matches, Nearest
from objecttwin.protocol.instance import FrozenInstance, FrozenView
from objecttwin.protocol.surface.clouds import cloud_of, in_order, thinned
from objecttwin.protocol.surface.tree import Tree
from objecttwin.render.cpu import CpuRenderer
from objecttwin.render.interface import FacesSeen, Renderer

CELLS_A_TOLERANCE = 5
WHOLE_SAMPLES = 20_000
# A view with more is thinned before it is pooled, which saves memory and changes no result.
_MANY_POINTS = 200_000


class _Surface:
    """A placed mesh, as points on the instance's grid. `counts` picks a view's pixels."""

    def __init__(
        self,
        instance: FrozenInstance,
        mesh: Mesh,
        world_from_mesh: Floats,
        counts: Callable[[FrozenView, FacesSeen], Mask],
        seed: int,
        renderer: Renderer | None = None,
    ) -> None:
        self._instance, self._mesh, self._world_from_mesh = instance, mesh, world_from_mesh
        self._counts, self._seed = counts, seed
        self._renderer = renderer if isinstance(renderer, CpuRenderer) else None
        self.cell_m = instance.tolerance_m / CELLS_A_TOLERANCE
        self._grid_from_world = compose(
            affine(np.eye(3) / self.cell_m), invert(instance.anchor.world_from_facing)
        )
        self._clouds: dict[frozenset[int], Floats] = {}
        self._trees: dict[frozenset[int], Tree | None] = {}

    def seen(self, frames: frozenset[int]) -> Tree | None:
        if frames not in self._trees:
            cloud = self._cloud(frames)
            self._trees[frames] = Tree(cloud) if len(cloud) else None
        return self._trees[frames]

    @cached_property
    def whole(self) -> Tree:
        placed = moved(self._mesh, compose(self._grid_from_world, self._world_from_mesh))
        points, normals, _ = sample_surface(placed, WHOLE_SAMPLES, self._seed)
        return Tree(in_order(np.hstack([points, normals])))

    def _cloud(self, frames: frozenset[int]) -> Floats:
        """Thins the source view and the novel views apart first, since each is asked for too."""
        source = frozenset([self._instance.source_view.frame])
        if frames > source:
            return thinned([self._cloud(source), self._cloud(frames - source)], are_thinned=True)
        if frames not in self._clouds:
            views = [view for view in self._instance.scoring_views if view.frame in frames]
            self._clouds[frames] = thinned([self._points(view) for view in views])
        return self._clouds[frames]

    def _points(self, view: FrozenView) -> Floats:
        self._renderer = self._renderer or CpuRenderer(self._mesh)
        seen = self._renderer.faces_seen(view.camera, self._world_from_mesh)
        counted = (seen.faces >= 0) & self._counts(view, seen)
        placed = self._grid_from_world, self._world_from_mesh
        cloud = cloud_of(self._mesh, view.camera, seen, counted, *placed)
        return thinned([cloud]) if len(cloud) > _MANY_POINTS else cloud


class ScanSurface(_Surface):
    def __init__(self, instance: FrozenInstance) -> None:
        def supported(view: FrozenView, seen: FacesSeen) -> Mask:
            return view.support[seen.rows, seen.columns]

        super().__init__(instance, instance.scan, np.eye(4), supported, seed=0)


class PlacedSurfaces:
    """The `Surfaces` of one asset at one placement."""

    def __init__(
        self,
        instance: FrozenInstance,
        scan: ScanSurface,
        asset: Mesh,
        world_from_asset: Floats,
        renderer: Renderer | None = None,
    ) -> None:
        def unhidden(view: FrozenView, seen: FacesSeen) -> Mask:
            window = seen.rows, seen.columns
            recorded_m = view.depth.metres(window)
            behind_m = np.subtract(seen.depth_m, recorded_m, dtype=np.float64)
            return (recorded_m > 0) & ((behind_m <= instance.tolerance_m) | view.support[window])

        # Another seed, so that the scan's own row shows what sampling alone costs.
        ours = _Surface(instance, asset, world_from_asset, unhidden, seed=1, renderer=renderer)

        def matches(asset: Tree, scanned: Tree) -> Matches:
            sides = asset.nearest_in(scanned), scanned.nearest_in(asset)
            return Matches(*(Nearest(cells * scan.cell_m, cosine) for cells, cosine in sides))

        @cache
        def seen(frames: frozenset[int]) -> Matches | None:
            asset, scanned = ours.seen(frames), scan.seen(frames)
            return matches(asset, scanned) if asset and scanned else None

        self.seen, self.whole = seen, cache(lambda: matches(ours.whole, scan.whole))
