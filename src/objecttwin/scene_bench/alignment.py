"""One similarity or rigid transform that lays a predicted clip over the true one."""

from functools import cached_property

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.moments import centroid, face_areas
from objecttwin.geometry.sampling import sample_surface
from objecttwin.scene_bench import starts
from objecttwin.scene_bench.boxes import Bodies
from objecttwin.scene_bench.icp import Icp, Side
from objecttwin.scene_bench.nearest import Triangles
from objecttwin.scene_bench.scene import Scene
from objecttwin.scene_bench.settings import Settings

# So that a small object can still tell two ways of a symmetric layout apart.
_LEAST_POINTS_AN_OBJECT = 4
# A cost that rounding to single precision can explain.
_EXACT = 2e-5
# Five times what the choice of 256 points does to a cost.
_HOPELESS = 0.08
_SINGLES, _FINALISTS = 16, 3


class _Sampled:
    """A scene as the search sees it, at each of `n_moments` times."""

    def __init__(self, scene: Scene, n_moments: int, settings: Settings) -> None:
        self.scene = scene
        self._moments = [scene.moment(number) for number in range(n_moments)]
        self._areas = [[face_areas(mesh) for mesh in objects] for objects in scene.moments]
        self._points = [
            self._sample(moment, settings.surface_samples / n_moments, settings.seed + number)
            for number, moment in enumerate(self._moments)
        ]
        # Exact, not from the samples, so that a start can be exact however a copy is meshed.
        whole, areas = scene.wholes[0], np.concatenate(self._areas[0])
        self.centre = centroid(whole, areas)[0]
        corners = (whole.vertices - self.centre).take(whole.faces, axis=0)
        middles = corners[:, 0] + corners[:, 1] + corners[:, 2]
        squares = np.einsum("mck,mck->m", corners, corners)
        squares += np.einsum("mk,mk->m", middles, middles)
        self.radius = np.sqrt((squares * areas).sum() / (12 * areas.sum()))
        self._surfaces = [Triangles(one.vertices.take(one.faces, axis=0)) for one in scene.wholes]

    def _sample(self, moment: int, count: float, seed: int) -> Floats:
        areas = np.array([one.sum() for one in self._areas[moment]])
        sizes = np.sqrt(areas)  # by area, a floor would take nearly every point
        counts = np.maximum(np.rint(count * sizes / sizes.sum()), _LEAST_POINTS_AN_OBJECT)
        objects = zip(self.scene.moments[moment], counts, areas, strict=True)
        samples = (sample_surface(mesh, int(n), seed) for mesh, n, area in objects if area > 0)
        return np.concatenate([sample.points for sample in samples])

    @cached_property
    def object_centres(self) -> Floats:
        """At the first moment, largest object first."""
        objects = zip(self.scene.moments[0], self._areas[0], strict=True)
        ranked = sorted(objects, key=lambda one: -one[1].sum())
        return np.array([centroid(mesh, areas)[0] for mesh, areas in ranked if areas.any()])

    def side(self, every: int = 1) -> Side:
        points = [one[len(one) % every // 2 :: every] for one in self._points]
        return Side(points, [self._surfaces[moment] for moment in self._moments])

    def rough_side(self, every: int) -> Side:
        """Gives a side on which some of the samples stand in for the surface."""
        clouds = [Triangles(one[::3, None].repeat(3, axis=1)) for one in self._points]
        return Side(self.side(every).points, clouds)

    def colours(self) -> tuple[Floats, Floats]:
        """Gives the colour of each face, and of each sample point, at the first moment."""
        from objecttwin.render.shading import ShadedRenderer

        surface = self.scene.painted(0)
        by_face = ShadedRenderer(surface).vertex_colours()[surface.mesh.faces, :3].mean(axis=1)
        return by_face, by_face[self._surfaces[0].nearest(self._points[0])[1]]


def align(
    truth: Scene, prediction: Scene, bodies: tuple[Bodies, Bodies], settings: Settings
) -> Floats:
    """Finds `truth_from_prediction`. `bodies` are the truth's, then the prediction's.

    Every start follows from the scenes' shapes, so the prediction's axes change nothing. They
    only settle a tie between exact fits.
    """
    if settings.alignment == "none":
        return np.eye(4)
    may_scale = settings.alignment == "similarity"
    n_moments = max(len(truth.moments), len(prediction.moments))
    true, predicted = (_Sampled(one, n_moments, settings) for one in (truth, prediction))
    sparse = settings.surface_samples // 64
    full, some, few = (
        Icp(true.side(every), predicted.side(every), may_scale)
        for every in (1, sparse // 2, sparse)
    )

    vertices = prediction.wholes[0].vertices
    scale = true.radius / predicted.radius if may_scale else 1.0
    turns = starts.turns_by_boxes(*(one.wholes[0].oriented for one in bodies))
    tried = np.concatenate(
        [
            starts.by_vertex_order(truth.wholes[0].vertices, vertices, may_scale),
            starts.by_objects(true.object_centres, predicted.object_centres, may_scale),
            starts.similarities(turns, np.full(len(turns), scale), predicted.centre, true.centre),
        ]
    )
    singles = starts.by_single_objects(bodies[0].objects[0], bodies[1].objects[0], may_scale)
    if len(singles):
        likeliest = np.argsort(few.costs(singles), kind="stable")[:_SINGLES]
        tried = np.concatenate([tried, singles[likeliest]])
    costs = few.costs(with_own := np.concatenate([np.eye(4)[None], tried]))
    exact, best_start = with_own[costs < _EXACT], tried[[costs[1:].argmin()]]
    if len(exact) and len(exact := exact[full.costs(exact) < _EXACT]):
        return _best_coloured(exact, full, true, predicted)

    rough = Icp(true.rough_side(sparse), predicted.rough_side(sparse), may_scale)
    tried, costs = rough.run(tried, 4, is_rough=True)
    tried = starts.distinct(tried[np.argsort(costs, kind="stable")], 0.1)[:_FINALISTS]
    # Rough steps would spoil a start that is exact for all but a missing or extra object.
    tried, costs = some.run(np.concatenate([best_start, tried]), 5)
    if len(tried := tried[costs < costs.min() + _HOPELESS]) > 1:
        tried = tried[[full.costs(tried).argmin()]]
    return full.run(tried, 20)[0][0]


def _best_coloured(exact: Floats, icp: Icp, true: _Sampled, predicted: _Sampled) -> Floats:
    """Picks among exact fits by colour, which alone tells a symmetric layout's ways apart."""
    exact = starts.distinct(exact, 1e-3)
    if len(exact) == 1:
        return exact[0]
    by_face, by_point = true.colours()[0], predicted.colours()[1]
    met = by_face[icp.match(exact).faces[:, : len(by_point)]]
    return exact[np.rint(np.abs(met - by_point).mean(axis=(1, 2))).argmin()]
