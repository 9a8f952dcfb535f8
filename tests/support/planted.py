"""Furniture scanned from standing height, and its true mesh with errors planted in it."""

import numpy as np
from scipy.spatial.transform import Rotation
from support.frozen_shapes import frames_of, freeze
from support.tiny_study import block, looking_at

from objecttwin.controls.cases import make_case
from objecttwin.controls.interface import Context, control_named
from objecttwin.demo import furniture
from objecttwin.demo.imaging import Shot, scan
from objecttwin.geometry.camera import Camera
from objecttwin.geometry.mesh import Mesh, join
from objecttwin.geometry.transforms import affine, yaw
from objecttwin.meshes.appearance import Appearance
from objecttwin.protocol.placement import place, rounded
from objecttwin.protocol.scoring import Scorer
from objecttwin.render import open_renderer

KINDS = [one for one in vars(furniture).values() if isinstance(one, furniture.Kind)]
# Those that a wrong yaw changes.
ANGULAR = [
    getattr(furniture, name)
    for name in (
        "CHAIR",
        "SOFA",
        "DESK",
        "SHELF",
        "BED",
        "MONITOR",
        "TABLE",
        "ARMCHAIR",
        "CABINET",
        "WARDROBE",
    )
]
SHAPE = (240, 320)
INTRINSICS = np.array([[270.0, 0, 159.5], [0, 270.0, 119.5], [0, 0, 1]])


def dense_sofa(random):
    """About 500,000 triangles, rippled since no generator's are flat."""
    sofa = furniture.SOFA.build(furniture.SOFA.draw_size(random), random)
    area = np.linalg.norm(sofa.mesh().area_normals(), axis=1).sum()
    dense = sofa.subdivided((area / 240_000) ** 0.5).mesh()
    return Mesh(dense.vertices + 0.004 * np.sin(40 * dense.vertices[:, ::-1]), dense.faces)


class Planted:
    """One seeded piece, turned any way on a floor and seen from three quarters of a circle."""

    def __init__(self, seed, kinds=KINDS):
        self.random = np.random.default_rng(seed)
        self.kind = kinds[seed % len(kinds)]
        self.size = size = self.kind.draw_size(self.random)
        shape = self.kind.build(size, self.random)
        self.mesh, self.truth = shape.mesh(), yaw(self.random.uniform(0, 2 * np.pi))
        floor = block((20, 20, 0.1), (0, 0, -0.05))
        room = join([self.mesh.transformed(self.truth), Mesh(floor.vertices, floor.faces)])
        radius_m = 0.6 + 1.3 * max(2 * size.x, 2 * size.y, size.z)
        poses = [
            looking_at((radius_m * np.cos(at), radius_m * np.sin(at), 1.5), (0, 0, size.z / 2))
            for at in np.linspace(0, 1.5 * np.pi, 10)
        ]
        cameras = [Camera(INTRINSICS, pose, *SHAPE) for pose in poses]
        depths_m = open_renderer(room).depth(cameras)
        shots = [Shot(one, None, z, None) for one, z in zip(cameras, depths_m, strict=True)]
        scanned = scan(shape.transformed(self.truth), shots, 0.04)
        frames = frames_of(depths_m, poses, intrinsics=INTRINSICS, shape=SHAPE)
        self.instance = freeze(scanned, frames).instance
        self.scorer = Scorer(self.instance, "recorded")

    def score(self, mesh, world_from_asset):
        return self.scorer.score_placed(mesh, [world_from_asset])[0]

    @property
    def scan_iou(self):
        return self.score(self.instance.scan, np.eye(4)).mask_iou

    def anchors(self, mesh):
        """Rounded, as a control's job reads them: the last bits can change where a search ends."""
        placed = place(self.instance.anchor, mesh, (0, 0, 1), self.instance.settings)
        return {name: rounded(matrix) for name, matrix in placed.world_from_asset.items()}

    def run(self, name, mesh, placed, context=None, **settings):
        control = control_named(name)
        case, _ = make_case(self.instance, Appearance(mesh), placed, control.is_bound)
        (outcome,) = control.run([case], control.settings(**settings), context or Context())
        return outcome

    def wrong_yaw(self):
        """Both anchors of the true mesh, 30 to 330 degrees from its true yaw."""
        turn = yaw(self.random.uniform(np.pi / 6, 11 * np.pi / 6))[:3, :3] @ self.truth[:3, :3]
        centroid_m = self.instance.anchor.world_from_facing[:3, 3]
        placed = self.anchors(self.mesh)
        centroid = (np.linalg.inv(placed["anchor"]) @ [*centroid_m, 1])[:3]
        linear = turn * np.linalg.norm(placed["anchor"][:3, 0])
        return {
            name: rounded(affine(linear, (matrix @ [*centroid, 1])[:3] - linear @ centroid))
            for name, matrix in placed.items()
        }

    def tilted(self):
        """Its up axis is 20 to 180 degrees off."""
        heading, tilt_deg = self.random.uniform(0, 360), self.random.uniform(20, 180)
        turn = Rotation.from_euler("zx", [heading, tilt_deg], degrees=True)
        return self.mesh.transformed(affine(turn.as_matrix()))

    def stretched(self):
        scales = [self.random.uniform(0.65, 0.85), 1, self.random.uniform(1.2, 1.5)]
        return self.mesh.transformed(affine(np.diag(self.random.permutation(scales))))

    def other_shape(self):
        """Open where the piece is solid, and solid where it is open."""
        is_open = self.kind.label in ("chair", "table", "desk", "stool", "lamp", "monitor")
        kind = furniture.CABINET if is_open else furniture.TABLE
        return kind.build(kind.draw_size(self.random), self.random).mesh()

    def decompose(self, mesh, stretch=True):
        """The scores at `anchor`, `best_pose` and `best_stretch`."""
        placed = self.anchors(mesh)
        for name in ("best_pose", "best_stretch")[: 1 + stretch]:
            placed[name] = self.run(name, mesh, dict(placed)).world_from_asset
        return {name: self.score(mesh, matrix) for name, matrix in placed.items()}
