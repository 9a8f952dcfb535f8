"""Making each deformed mesh again from what was stored, with no search, and scoring it."""

from collections.abc import Sequence

import numpy as np

from objecttwin.assets.scored import ScoredAsset
from objecttwin.audit.chain import Chain, Link
from objecttwin.audit.present import Present
from objecttwin.audit.tolerances import difference
from objecttwin.base.names import counted
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.job_names import job_name
from objecttwin.formats.tables.terms import ANCHOR
from objecttwin.meshes.deformation import deformed
from objecttwin.protocol.reading import FrozenScene


def check_deformations(chain: Chain, present: Present, links: Sequence[Link]) -> None:
    """Checks one scene's jobs. It holds on any machine, even where a search would end elsewhere."""
    scene, count = FrozenScene(SceneIndex(chain.layout.frozen(*links[0].place)), False), 0
    for link in (one for one in links if one.step == "control"):
        rows, scoring = chain.record(link.job)["rows"], job_name("score", *link.job.ids[1:])
        scored, locate = chain.record(scoring), present.locator(chain.links[scoring])
        placed = {
            (row["instance"], row["endpoint"]): row
            for row in (*scored["rows"]["instances"], *rows["instances"])
        }
        for stored in rows.get("deformations", ()):
            name, count = stored["instance"], count + 1
            scorer, row = scene[name], placed[name, stored["endpoint"]]
            asset = ScoredAsset.of(scored, name, locate)
            surface = asset.surface(scorer.instance, placed[name, ANCHOR], with_colour=False)
            mesh, pose = deformed(surface, stored["deformation"]).mesh, row["world_from_asset"]
            found = scorer.score_placed(mesh, [np.reshape(pose, (4, 4))])[0].mask_iou
            off, tolerance = difference("instances", "mask_iou", row, found)
            if off > tolerance:
                why = f"{name}'s mask_iou is {row['mask_iou']}, but its deformation gives {found}"
                chain.findings.fault("differs", chain.layout.provenance(link.job), why)
    if count and not chain.findings.faults:
        chain.findings.passed.append(
            f"{counted(count, 'stored deformation')} of {'/'.join(links[0].place)}, applied to the "
            "assets, gave the stored MaskIoU"
        )
