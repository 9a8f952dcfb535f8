"""The tiny study's room, stored in a unit of its own."""

import numpy as np
import trimesh
from support.tiny_study import frames_domain


def in_own_unit(study, name, m_per_unit, **keys):
    """Adds a domain that holds scene `a` with all its lengths divided by `m_per_unit`."""
    source, folder = study.folder / "captures" / "a", study.folder / name / "a"
    for part in ("poses", "objects"):
        (folder / part).mkdir(parents=True)
    for part in ("color", "depth", "intrinsics.txt"):
        (folder / part).symlink_to(source / part)
    for path in (source / "poses").iterdir():
        pose = np.loadtxt(path)
        pose[:3, 3] /= m_per_unit
        np.savetxt(folder / "poses" / path.name, pose)
    for path in (source / "objects").iterdir():
        mesh = trimesh.load(path, process=False).apply_scale(1 / m_per_unit)
        mesh.export(folder / "objects" / path.name, digits=12)
    domain = frames_domain(folder.parent, depth_units_per_m=1000 * m_per_unit, **keys)
    study.content["domains"][name] = domain
    return domain
