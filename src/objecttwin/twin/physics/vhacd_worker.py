"""Runs V-HACD on the mesh in one file, and writes its pieces' corners to another.

It is a script of its own, since the library can be neither interrupted nor kept from crashing.
"""

import sys

import numpy as np
import vhacdx

if __name__ == "__main__":
    with np.load(sys.argv[1]) as mesh:
        faces = np.insert(mesh["faces"], 0, 3, axis=1)  # each is led by its count of corners
        pieces = vhacdx.compute_vhacd(
            mesh["vertices"],
            faces.astype(np.uint32).ravel(),
            maxConvexHulls=32,
            resolution=100_000,
            asyncACD=False,
        )
    np.savez(sys.argv[2], *(corners for corners, _ in pieces))
