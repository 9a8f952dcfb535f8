"""The grid of orientations, their pictures, and the pose that the best of them implies."""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from PIL import Image

from objecttwin.controls.interface import Case, Failure, Outcome, Pose
from objecttwin.geometry.arrays import Floats, Floats32, Pixels
from objecttwin.geometry.camera import Camera, unproject
from objecttwin.geometry.transforms import (
    affine,
    compose,
    invert,
    transform_points,
    unit,
    upright_from,
    yaw,
)
from objecttwin.measures.encoders import PatchEncoder
from objecttwin.meshes.appearance import Appearance
from objecttwin.protocol.instance import SourceImages
from objecttwin.render.shading import ShadedRenderer, on_background

# Of equal matches the first wins, and at a pole several are equal: so no roll comes first.
ROLLS_DEG, ELEVATIONS_DEG, AZIMUTHS_DEG = range(0, 360, 90), range(-90, 91, 30), range(0, 360, 45)
GRID_DEG = list(product(ROLLS_DEG, ELEVATIONS_DEG, AZIMUTHS_DEG))
PATCHES_ACROSS = 8
# What a patch's match loses for each squared patch that it is out of place.
_SHIFT_COST = 0.01
# In radii of the asset. It is not the instance's own, so that instances can share pictures.
_DISTANCE = 5.0
_RENDER_PX = 336
_MARGIN = 0.1
# Coarser than the rounding in which processors and GPUs differ.
_DECIMALS = 4


def orient(cases: Sequence[Case], encoder: PatchEncoder) -> Iterator[Outcome]:
    """Gives each case's outcome. An asset that several have is rendered and embedded once."""
    keys = [_pictures_key(case) for case in cases]
    outcomes: dict[int, Outcome] = {}
    for at, case in enumerate(cases):
        if at not in outcomes:
            assert case.appearance
            candidates = encoder.embed(pictures(case.appearance, _asset_up(case)))
            for other, key in enumerate(keys):
                if key == keys[at]:
                    outcomes[other] = _best(cases[other], candidates, encoder)
        yield outcomes.pop(at)


def pictures(appearance: Appearance, up: Floats) -> list[Pixels]:
    """Renders the asset at each orientation of the grid, framed as a cut-out is."""
    upright = appearance.mesh.transformed(upright_from(up)).vertices
    centre = (upright.min(axis=0) + upright.max(axis=0)) / 2
    radius = np.sqrt(((upright - centre) ** 2).sum(axis=1).max())
    unit_from_asset = compose(affine(np.eye(3) / radius, -centre / radius), upright_from(up))
    focal_px, middle_px = _RENDER_PX / 2 * np.sqrt(_DISTANCE**2 - 1), (_RENDER_PX - 1) / 2
    intrinsics = np.array([[focal_px, 0, middle_px], [0, focal_px, middle_px], [0, 0, 1]])
    renderer, unrolled = ShadedRenderer(appearance), []
    for elevation, azimuth in product(ELEVATIONS_DEG, AZIMUTHS_DEG):
        pose = compose(affine(None, (0, 0, _DISTANCE)), view_from_upright(0, elevation, azimuth))
        camera = Camera(intrinsics, pose, _RENDER_PX, _RENDER_PX)
        unrolled.append(_framed(renderer.render(camera, unit_from_asset).rgba))
    # The light is at the camera, so a rolled view is the same picture turned.
    return [np.rot90(picture, roll // 90) for roll in ROLLS_DEG for picture in unrolled]


def view_from_upright(roll_deg: float, elevation_deg: float, azimuth_deg: float) -> Floats:
    """Gives the rotation into a camera that looks at the origin, from the front (-y) if all are 0.

    Azimuth takes the camera counter-clockwise seen from above, and roll the picture.
    """
    roll, elevation, azimuth = np.radians([roll_deg, elevation_deg, azimuth_deg])
    cos, sin = np.cos(elevation), np.sin(elevation)
    raised = affine([[1, 0, 0], [0, -sin, -cos], [0, cos, -sin]])
    return compose(yaw(-roll), raised, yaw(-azimuth))


def _best(case: Case, candidates: Floats32, encoder: PatchEncoder) -> Outcome:
    assert case.images
    if not case.images.cutout[..., 3].any():
        return Failure("the source crop is empty")
    similarities = _similarities(candidates, encoder.embed([_framed(case.images.cutout)])[0])
    best = int(similarities.argmax())
    roll, elevation, azimuth = GRID_DEG[best]
    world_from_view, off_axis_deg = _world_from_view(case.images)
    rotation = compose(
        world_from_view, view_from_upright(*GRID_DEG[best]), upright_from(_asset_up(case))
    )
    anchored = case.placed["anchor"]
    centre_m = case.anchor.world_from_facing[:3, 3]
    centre = transform_points(invert(anchored), centre_m[None])[0]
    scale = np.sqrt((anchored[:3, :3] ** 2).sum() / 3)
    turn_cos = ((rotation[:3, :3] * anchored[:3, :3]).sum() / scale - 1) / 2
    return Pose(
        compose(affine(rotation[:3, :3] * scale, centre_m), affine(None, -centre)),
        {
            "elevation_deg": elevation,
            "azimuth_deg": azimuth,
            "roll_deg": roll,
            "similarity": float(similarities[best]),
            "median_similarity": round(float(np.median(similarities)), _DECIMALS),
            "off_axis_deg": round(off_axis_deg, 2),
            "turn_from_anchor_deg": round(float(np.degrees(np.arccos(turn_cos.clip(-1, 1)))), 2),
        },
    )


def _similarities(candidates: Floats32, query: Floats32) -> Floats:
    """Averages, over the patches of both pictures, each one's best cosine in the other.

    A patch may match one nearby, since the true orientation lies between those of the grid.
    """
    rows, columns = np.divmod(np.arange(len(query)), PATCHES_ACROSS)
    shifts = (rows[:, None] - rows) ** 2 + (columns[:, None] - columns) ** 2
    matches = np.einsum("npd,qd->npq", candidates, query) - _SHIFT_COST * shifts
    return ((matches.max(axis=1) + matches.max(axis=2)).mean(axis=1) / 2).round(_DECIMALS)


def _world_from_view(images: SourceImages) -> tuple[Floats, float]:
    """Gives the rotation of a camera whose whole picture would be the cut-out, and its swing.

    It is the source camera, swung the shortest way to the crop's centre, then rolled.
    """
    left, top, right, bottom = images.crop["box_px"]
    u, v = np.array([[left + right - 1], [top + bottom - 1]]) / 2
    at_origin = Camera(images.camera.intrinsics, np.eye(4), 0, 0)
    x, y, z = unit(unproject(at_origin, u, v, np.ones(1))[0])
    k = 1 / (1 + z)
    swing = affine([[1 - k * x * x, -k * x * y, x], [-k * x * y, 1 - k * y * y, y], [-x, -y, z]])
    # Recorded poses are orthonormal to only a few digits, which would change the anchor's scale.
    across, _, forward = invert(images.camera.camera_from_world)[:3, :3].T
    down = np.cross(forward, across)
    world_from_camera = affine(unit([np.cross(down, forward), down, forward]).T)
    roll = yaw(images.crop["quarter_turns"] * np.pi / 2)
    return compose(world_from_camera, swing, roll), float(np.degrees(np.arccos(z)))


def _framed(rgba: Pixels) -> Pixels:
    """Puts the silhouette's box in the middle of a white square, with a margin."""
    picture = Image.fromarray(rgba)
    # A flat asset seen edge-on has no pixel.
    left, top, right, bottom = picture.getbbox() or (0, 0, 1, 1)
    side = round(max(right - left, bottom - top) * (1 + 2 * _MARGIN))
    left, top = (left + right - side) // 2, (top + bottom - side) // 2
    return on_background(np.asarray(picture.crop((left, top, left + side, top + side))))


def _asset_up(case: Case) -> Floats:
    """Gives the asset's own up, rounded so that it is the same for every instance of one asset."""
    up = unit((case.placed["anchor"][:3, :3] * case.anchor.up[:, None]).sum(axis=0))
    return up.round(6) + 0.0


def _pictures_key(case: Case) -> bytes:
    surface = case.appearance
    assert surface
    digest = hashlib.sha256()
    paint = surface.vertex_colours, surface.corner_uvs, surface.face_materials
    for array in (_asset_up(case), surface.mesh.vertices, surface.mesh.faces, *paint):
        digest.update(b"none" if array is None else array.tobytes())
    for material in surface.materials:
        digest.update(
            repr((material.base_colour, material.wrap)).encode() + (material.texture or b"")
        )
    return digest.digest()
