"""Scenes as a method might write them, made from a room whose truth is known."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation
from support.planted import KINDS

from objecttwin.assets.scenes.interface import Part
from objecttwin.demo.furniture import Size
from objecttwin.geometry.mesh import Mesh, join
from objecttwin.geometry.transforms import affine, transform_points, yaw

CASES = "true", "lookalikes", "split", "two"


class Thing(NamedTuple):
    """A mesh in the world, and what each of its faces is: an instance, `background` or `extra`."""

    mesh: Mesh
    truth: np.ndarray


def thing(mesh, what):
    return Thing(mesh, np.full(len(mesh.faces), what, object))


def merged(things):
    return Thing(join([one.mesh for one in things]), np.concatenate([one.truth for one in things]))


def split(whole, count, random):
    """Cuts it across its longest side, then the largest piece likewise, and so on."""
    middles = whole.mesh.vertices[whole.mesh.faces].mean(axis=1)
    groups = [np.arange(len(middles))]
    while len(groups) < count:
        faces = groups.pop(int(np.argmax([len(one) for one in groups])))
        axis = np.ptp(middles[faces], axis=0).argmax()
        ordered = faces[middles[faces, axis].argsort(kind="stable")]
        groups += np.split(ordered, [int(len(faces) * random.uniform(0.3, 0.7))])
    return [Thing(whole.mesh.select(faces), whole.truth[faces]) for faces in groups]


def lookalike(piece, random, moved_m=0.1):
    """Another piece of its kind, with one side shorter and one longer, moved along the floor."""
    stretch = random.permutation([random.uniform(0.7, 0.85), 1, random.uniform(1.2, 1.45)])
    shift = yaw(random.uniform(0, 2 * np.pi))[:3, 0] * moved_m
    shape = piece.kind.build(Size(*stretch * piece.size), random)
    return shape.transformed(affine(translation=shift) @ piece.world_from_piece).mesh()


def invented(room, random):
    """A piece on the floor whose box meets no other's, however near it comes."""
    boxes = np.array([piece.placed().extent() for piece in room.pieces.values()])[..., :2]
    while True:
        kind = KINDS[random.integers(len(KINDS))]
        spot = affine(translation=(*random.uniform(-1, 1, 2) * room.half_size_m, 0))
        shape = kind.build(kind.draw_size(random), random)
        shape = shape.transformed(spot @ yaw(random.uniform(0, 2 * np.pi)))
        low, high = (corner[:2] for corner in shape.extent())
        if ((boxes[:, 0] > high) | (boxes[:, 1] < low)).any(axis=1).all():
            return thing(shape.mesh(), "extra")


class Written:
    """The things as shuffled parts, under a random rotation, scale and shift, or a given one."""

    def __init__(self, things, random, scene_from_world=None):
        if scene_from_world is None:
            linear = Rotation.random(random_state=random).as_matrix() * 10 ** random.uniform(-1, 1)
            scene_from_world = affine(linear, 3 * random.normal(size=3) * np.abs(linear).max())
        self.world_from_scene = np.linalg.inv(scene_from_world)
        order = random.permutation(len(things))
        self.things = {f"part_{at}": things[number] for at, number in enumerate(order)}
        self.parts = [
            Part(name, one.mesh.transformed(scene_from_world)) for name, one in self.things.items()
        ]

    def error_m(self, solution):
        """The mean distance of the instances' vertices from where they belong."""
        error = solution.world_from_scene @ np.linalg.inv(self.world_from_scene)
        whole = merged(self.things.values())
        points = whole.mesh.select(~np.isin(whole.truth, ["background", "extra"])).vertices
        return np.linalg.norm(transform_points(error, points) - points, axis=1).mean()

    def mistakes(self, solution, least=0.9):
        """What has less than this share of its area rightly matched, or of what it is given."""
        truths, found, areas = [], [], []
        for name, one in self.things.items():
            said = np.full(len(one.truth), "nothing", object)
            for match in solution.matches:
                if match.part == name:
                    said[... if match.faces is None else match.faces] = match.instance or match.fate
            truths.append(one.truth)
            found.append(said)
            areas.append(np.linalg.norm(one.mesh.area_normals(), axis=1))
        truths, found, areas = map(np.concatenate, (truths, found, areas))
        return sorted(
            what
            for what in {*truths, *found}
            if areas[(truths == what) & (found == what)].sum()
            < least * areas[(truths == what) | (found == what)].sum()
        )

    def mesh_of(self, solution, instance):
        """What an instance is given, in the scene's frame."""
        meshes = dict(self.parts)
        return join(
            [
                meshes[one.part] if one.faces is None else meshes[one.part].select(one.faces)
                for one in solution.matches
                if one.instance == instance
            ]
        )


def scene_of(room, instances, random, case="true"):
    """With one object dropped, one invented and a floor added; `two` has two objects alone."""
    names = [one.id for one in instances]
    kept = list(random.permutation(names)[: 2 if case == "two" else -1])
    things = [
        thing(
            lookalike(piece, random)
            if case == "lookalikes"
            else (piece.placed().subdivided(0.1) if case == "split" else piece.placed()).mesh(),
            name,
        )
        for name, piece in ((str(name), room.pieces[name]) for name in kept)
    ]
    if case == "split":
        middles = np.array([one.mesh.vertices.mean(axis=0) for one in things])
        distances = np.linalg.norm(middles[:, None] - middles, axis=2) + 99 * np.eye(len(things))
        pair = np.unravel_index(distances.argmin(), distances.shape)
        others = [one for at, one in enumerate(things) if at not in pair]
        things = [merged([things[at] for at in pair]), *others[2:]]
        things += [bit for one in others[:2] for bit in split(one, random.integers(2, 5), random)]
    if case != "two":
        things += [invented(room, random), thing(room.structure["floor"].mesh(), "background")]
    return Written(things, random)
