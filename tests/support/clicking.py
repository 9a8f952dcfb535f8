"""The room of `layouts_room` with no labels, and a segmenter for its flat colours."""

import numpy as np
from support import layouts_room as room
from support.layouts import frames
from support.layouts_files import ply, put

from objecttwin.captures.instances.segmenting.prompts import Proposal

SCENE = "room [1] é"


def unlabelled(folder):
    """A `frames` domain with one mesh of the whole room."""
    domain, whole = frames(folder), room.surface()
    put(folder / "captures" / SCENE / "room.ply", ply(whole.vertices, whole.triangles))
    del domain["objects"]
    return domain | {"mesh": "room.ply"}


def true_ids(frame, shape=room.SHAPE):
    return room.cast(room.world_from_camera(frame), room.color_intrinsics(shape), shape)[1]


def middle_of(label, frame):
    """The (x, y) of a pixel well inside a thing."""
    from scipy.ndimage import distance_transform_edt

    inward = distance_transform_edt(true_ids(frame) == room.LABELS.index(label))
    y, x = np.unravel_index(inward.argmax(), inward.shape)
    return int(x), int(y)


def _centres(vertices, triangles):
    return {*map(tuple, vertices[triangles].mean(axis=1).round(3))}


def overlap(mesh, *labels):
    """The share of a mesh's triangles that are these things', and of theirs that it has."""
    piece = room.surface(*labels)
    found, true = _centres(mesh.vertices, mesh.faces), _centres(piece.vertices, piece.triangles)
    return len(found & true) / len(found), len(found & true) / len(true)


class ByColour:
    """Selects the colours under the clicks, or the one that best fills a box."""

    def __init__(self):
        self.encoded = 0

    def __call__(self, photograph):
        self.encoded += 1
        ids = np.abs(photograph[:, :, None].astype(int) - room.PALETTE).sum(axis=3).argmin(axis=2)

        def propose(prompt):
            on, off = ({ids[round(y), round(x)] for x, y in one} for one in prompt[:2])
            if prompt.box:
                (left, top), (right, bottom) = np.clip(prompt.box, 0, None).astype(int)
                inside = ids[top : bottom + 1, left : right + 1]
                on.add(
                    max(
                        np.unique(inside), key=lambda n: (inside == n).sum() ** 2 / (ids == n).sum()
                    )
                )
            return [Proposal(0.9, np.isin(ids, [*(on - off)]))]

        return propose
