"""What Any6D is asked, and how its answer becomes a placement of the asset."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial import ConvexHull, QhullError

from objecttwin.controls.any6d_process import NoPose, Worker, cannot_run
from objecttwin.controls.any6d_worker import ANSWER, QUESTION
from objecttwin.controls.interface import Case, Failure, Outcome, Pose
from objecttwin.geometry.arrays import Floats, Floats32, Mask, Pixels
from objecttwin.geometry.camera import Camera
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import affine, compose, invert, upright_from
from objecttwin.meshes.appearance import Appearance, with_alpha
from objecttwin.protocol.instance import FrozenView, SourceImages
from objecttwin.protocol.parallax import color_at_depth_pixels
from objecttwin.render.shading import ShadedRenderer

# Its outlier filter takes 1% of the mask's pixels as its number of neighbours. A point is its own
# first neighbour, and with no second, every point is dropped.
LEAST_MASK_PX = 200
# As a share of the mesh's size; single precision would pass.
_FIT_TOLERANCE = 1e-5


@dataclass(frozen=True, eq=False)
class _Question:
    surface: Appearance
    metric_from_asset: Floats  # a similarity that gives the asset a likely size
    camera: Camera
    rgb: Pixels
    depth_m: Floats32
    mask: Mask


def estimate(cases: Sequence[Case], worker: Worker, iterations: int) -> Iterator[Outcome]:
    with closing(worker):
        for case in cases:
            assert case.appearance and case.images
            view = case.source_view
            if (mask_px := int(view.support.sum())) < LEAST_MASK_PX:
                yield Failure(f"Any6D needs {LEAST_MASK_PX} pixels of support, not {mask_px}")
                continue
            question = _Question(
                case.appearance,
                affine(case.placed["anchor"][:3, :3]),
                view.camera,
                _registered(case.images, view),
                view.depth.metres(),
                view.support,
            )
            try:
                outcome = _answer(question, worker, iterations)
            except NoPose as error:
                worker.close()
                _prove_working(worker, iterations)
                outcome = Failure(f"Any6D: {error}")
            yield outcome


def _prove_working(worker: Worker, iterations: int) -> None:
    """Has Any6D pose an easy object, before a failure is stored as the instance's own."""
    corners = np.array(list(product((0.0, 1.0), repeat=3)))
    block = Mesh((corners - 0.5) * (0.12, 0.09, 0.06), ConvexHull(corners).simplices)
    surface = Appearance(block, with_alpha(corners))
    pose = compose(affine(None, (0, 0, 0.6)), upright_from((1, 1.3, 1.6)))
    camera = Camera(np.array([[600.0, 0, 319.5], [0, 600, 239.5], [0, 0, 1]]), pose, 480, 640)
    rgba, depth_m = ShadedRenderer(surface).render(camera)
    depth_m = np.nan_to_num(depth_m, posinf=0)
    question = _Question(surface, np.eye(4), camera, rgba[..., :3], depth_m, depth_m > 0)
    try:
        outcome = _answer(question, worker, iterations)
    except NoPose as error:
        outcome = Failure(str(error))
    if isinstance(outcome, Failure):
        raise cannot_run(f"it fails even on a plain block ({outcome.reason})")


def _answer(question: _Question, worker: Worker, iterations: int) -> Outcome:
    mesh = question.surface.mesh
    metric = mesh.transformed(question.metric_from_asset)
    passed_from_asset = compose(_box_from(metric.vertices), question.metric_from_asset)
    passed = mesh.transformed(passed_from_asset)
    with tempfile.TemporaryDirectory(prefix="objecttwin-any6d-") as name:
        np.savez(
            Path(name, QUESTION),
            intrinsics=question.camera.intrinsics,
            rgb=question.rgb,
            depth_m=question.depth_m,
            mask=question.mask,
            vertices=passed.vertices,
            faces=passed.faces,
            colours=ShadedRenderer(question.surface).vertex_colours(),
            iterations=iterations,
        )
        reply = worker.ask(Path(name))
        evidence = {"mask_px": int(question.mask.sum()), "valid_px": reply["valid_px"]}
        if not reply["posed"]:
            return Failure("Any6D's depth filters left too few pixels", evidence)
        answer = dict(np.load(Path(name, ANSWER)))
    camera_from_returned = answer["camera_from_returned"].astype(float)
    if not all(np.isfinite(each).all() for each in (*answer.values(), reply["score"])):
        raise NoPose("its answer is not finite")
    returned_from_passed = _stretch(passed.vertices, answer["vertices"])
    world_from_asset = compose(
        invert(question.camera.camera_from_world),
        affine(camera_from_returned[:3, :3], camera_from_returned[:3, 3]),
        returned_from_passed,
        passed_from_asset,
    )
    scales = returned_from_passed.diagonal()[:3].round(6).tolist()
    return Pose(world_from_asset, evidence | {"score": round(reply["score"], 4), "scales": scales})


def _box_from(points: Floats) -> Floats:
    """Gives the rigid move into the points' oriented box, as Open3D finds it, widest axis first.

    Any6D measures that box's sides, but stretches along x, y and z.
    """
    try:
        points = points[ConvexHull(points).vertices]
    except QhullError:
        points = np.unique(points, axis=0)  # a flat mesh has no hull
    centre = points.mean(axis=0)
    _, axes = np.linalg.eigh(np.einsum("ni,nj->ij", points - centre, points - centre))
    x, y = (axis * np.sign(axis[np.abs(axis).argmax()]) for axis in axes.T[[2, 1]].round(12))
    return compose(affine([x, y, np.cross(x, y)]), affine(None, -centre))


def _stretch(passed: Floats, returned: Floats) -> Floats:
    """Recovers the scales and shift that Any6D baked into its copy, by a line fit on each axis."""
    if returned.shape != passed.shape:
        raise NoPose("it returned other vertices than it was given")
    ours, theirs = passed - passed.mean(axis=0), returned - returned.mean(axis=0)
    spread = (ours * ours).sum(axis=0)
    flat = spread <= 1e-18 * spread.max()
    scales = np.where(flat, 1, (ours * theirs).sum(axis=0) / np.where(flat, 1, spread))
    if np.abs(ours * scales - theirs).max() > _FIT_TOLERANCE * np.abs(theirs).max():
        raise NoPose("the mesh that it returned is no stretch of the one that it was given")
    if scales.min() <= 0:
        raise NoPose("it collapsed or mirrored the mesh")
    return affine(np.diag(scales), returned.mean(axis=0) - scales * passed.mean(axis=0))


def _registered(images: SourceImages, view: FrozenView) -> Pixels:
    """Resamples the photograph to the pixels of the depth camera."""
    camera = view.camera
    if (pose := images.color_from_depth) is not None:
        lens = images.camera.intrinsics
        return color_at_depth_pixels(images.photograph, lens, pose, view.depth, camera.intrinsics)
    colour_from_depth = compose(
        affine(images.camera.intrinsics), invert(affine(camera.intrinsics))
    )[:3, :3]
    # Averaged first, since a photograph may have eight times the pixels across.
    factor = max(int(colour_from_depth[0, 0] + 1e-9), 1)
    # Pillow's pixel centres are at halves.
    half = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    terms = compose(half, colour_from_depth, 2 * np.eye(3) - half)[:2] / factor
    photograph = Image.fromarray(images.photograph).reduce(factor)
    size, kind = (camera.width, camera.height), Image.Transform.AFFINE
    resampled = photograph.transform(size, kind, terms.ravel().tolist(), Image.Resampling.BILINEAR)
    return np.asarray(resampled)
