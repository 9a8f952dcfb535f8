"""The labels of ScanNet and ScanNet++: each vertex's segment, and the segments of each object."""

import re
from pathlib import Path

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.captures.capture import Instance
from objecttwin.captures.files.numbers import json_fields
from objecttwin.captures.labels import UNLABELLED, cut, face_ids
from objecttwin.geometry.arrays import Integers
from objecttwin.geometry.mesh import Mesh

# The free-text labels, such as "shower walls", that ScanNet's own table maps to wall, floor or
# ceiling. The three plain words are left to the protocol's `structure`.
_STRUCTURE = re.compile(r".+ (wall|floor|ceiling)s?")


def segmented_instances(
    mesh: Mesh, segments_path: Path, groups_path: Path, fix: str, *, smallest_wins: bool = False
) -> list[Instance]:
    """Cuts out the groups. Of two that claim a segment the later wins, or else the smaller.

    `fix` is for labels that are of another mesh.
    """
    with json_fields(segments_path, "ScanNet's segmentation") as content:
        vertex_segments = np.array(content["segIndices"], np.int64).reshape(-1)
    if len(vertex_segments) != len(mesh.vertices):
        raise InputError(
            f"{segments_path}: segments {len(vertex_segments):,} vertices, but the mesh has "
            f"{len(mesh.vertices):,}. {fix}"
        )
    segments, vertex_rows, sizes = np.unique(
        vertex_segments, return_inverse=True, return_counts=True
    )
    claims: dict[bytes, tuple[int, Integers]] = {}
    labels: dict[int, str] = {}
    with json_fields(groups_path, "ScanNet's aggregation") as content:
        for group in content["segGroups"]:
            members = np.unique(np.array(group["segments"], np.int64))
            if members.tobytes() not in claims:  # some scenes list every object twice
                rows = np.searchsorted(segments, members).clip(max=len(segments) - 1)
                claims[members.tobytes()] = int(group["objectId"]), rows[segments[rows] == members]
                labels.setdefault(int(group["objectId"]), str(group["label"]).strip())
        in_turn = [*claims.values()]
        if smallest_wins:
            in_turn = sorted(in_turn, key=lambda claim: int(sizes[claim[1]].sum()))[::-1]
        owners = np.full(len(segments), UNLABELLED)
        for number, rows in in_turn:
            owners[rows] = number
    pieces = cut(groups_path, mesh, face_ids(mesh, owners[vertex_rows]), labels)
    return [
        Instance(
            str(number),
            labels[number],
            piece,
            left_out="structure" if _STRUCTURE.fullmatch(labels[number]) else None,
        )
        for number, piece in pieces.items()
    ]
