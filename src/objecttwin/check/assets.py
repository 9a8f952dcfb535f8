"""A generator's files: which are missing or invalid, and under which up axis they fit best."""

import os

import numpy as np

from objecttwin.assets.listing import Assignment
from objecttwin.base.errors import InputError
from objecttwin.check.findings import Findings
from objecttwin.formats.fields import AXES
from objecttwin.generators.keys import Generator
from objecttwin.geometry.mesh import Mesh
from objecttwin.meshes import load_mesh
from objecttwin.protocol.instance import FrozenInstance
from objecttwin.protocol.scoring import Scorer

_MOST_TRIED = 24
_MUCH_BETTER = 0.1


class AssetCheck:
    """Gathers what is found of one generator, instance by instance."""

    def __init__(self, generator: Generator, scenes: int) -> None:
        self._generator = generator
        self._tried_a_scene = -(-_MOST_TRIED // max(scenes, 1))
        self._tried: dict[str, int] = {}
        self._mask_ious: list[list[float]] = []  # under the declared axis, then each of `AXES`
        self.found = 0
        self.missing: dict[str, list[str]] = {}  # instances by scene
        self.invalid: list[str] = []
        self.example: str | None = None  # where a missing one was looked for

    def add(
        self, scene: str, instance: str, asset: Assignment | None, frozen: FrozenInstance | None
    ) -> None:
        if not (asset and os.path.lexists(asset.path)):
            self.missing.setdefault(scene, []).append(instance)
            return
        self.found += 1
        try:
            mesh = load_mesh(asset.path)
        except InputError as error:
            self.invalid.append(f"{scene}, {instance}: {error}")
            return
        takes_our_up = asset.up is None and (self._generator.up or not self._generator.frame)
        if frozen and takes_our_up and self._tried.get(scene, 0) < self._tried_a_scene:
            self._tried[scene] = self._tried.get(scene, 0) + 1
            self._try_axes(mesh, frozen)

    def conclude(self, subject: str, findings: Findings) -> None:
        missing = sum(map(len, self.missing.values()))
        count = f"{self.found} of {self.found + missing} instances have an asset"
        if missing and not self.found:
            findings.fault(subject, f"{count}. Check `assets`, which leads to {self.example}.")
        elif missing:
            findings.warn(subject, f"{count}. These have none, and will score 0:")
            for scene, instances in self.missing.items():
                findings.detail(f"{scene}: {', '.join(instances)}")
        elif self.found and not self.invalid:
            findings.passed(subject, count)
        for reason in self.invalid:
            findings.fault(subject, f"invalid asset for {reason}")
        if self._mask_ious:
            self._suggest_up(subject, findings)

    def _suggest_up(self, subject: str, findings: Findings) -> None:
        """Suggests an axis that is much better on the whole, and better for most assets."""
        table = np.array(self._mask_ious)
        means = table.mean(axis=0)
        best = int(means.argmax())
        if means[best] < means[0] + _MUCH_BETTER or (table[:, best] > table[:, 0]).mean() <= 0.5:
            return
        axis = list(AXES)[best - 1]
        findings.warn(
            subject,
            f"its assets fit much better with {axis} up: MaskIoU {means[best]:.2f} "
            f"against {means[0]:.2f}, over {len(table)} of them.",
        )
        findings.paste(subject, {"up": axis})

    def _try_axes(self, mesh: Mesh, frozen: FrozenInstance) -> None:
        # At `bounds_anchor`, where the sides that a scan lacks do not blur the comparison.
        scorer = Scorer(frozen, "recorded")
        scores = [
            scorer.score(mesh, up, "bounds_anchor") for up in (self._generator.up or "y", *AXES)
        ]
        self._mask_ious.append([score.mask_iou for score in scores])
