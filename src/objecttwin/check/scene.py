"""One scene, read as freezing would read it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from objecttwin.captures import open_capture
from objecttwin.captures.capture import Frame, Instance, evenly_spaced
from objecttwin.captures.domains import Domain
from objecttwin.captures.scenes import Choice
from objecttwin.formats.settings import Protocol
from objecttwin.protocol.agreement import Agreement, scene_agreement
from objecttwin.protocol.freeze import take_inventory
from objecttwin.protocol.level import read_scan

# Keys of a domain, with their values as a study file would hold them.
Keys = dict[str, Any]
# For a scene whose own `up` is fitted to depth that may be wrong.
ANY_UP: Keys = {"up": (0.0, -1.0, 0.0)}


@dataclass(eq=False)
class Scene:
    """Making one reads its cameras and meshes, and raises what freezing would."""

    domain: Domain
    name: str
    choices: list[Choice] | None
    settings: Protocol

    def __post_init__(self) -> None:
        self.capture = open_capture(self.domain, self.name)
        self.frames: list[Frame] = evenly_spaced(self.capture.frames, self.settings.max_frames)
        scan = read_scan(self.capture, self.frames, self.domain)
        self.up, sheet = scan.up, self.domain.instances
        self.inventory = take_inventory(scan.instances, self.choices, sheet, self.settings)
        self.instances: list[Instance] = [one for one in self.inventory if not one.left_out]

    @cached_property
    def agreement(self) -> Agreement:
        return scene_agreement(self.instances, self.frames, self.domain.tolerance_m, self.settings)

    @cached_property
    def color_fault(self) -> str | None:
        first = self.frames[0]
        return first.color_fault(first.read_depth().values.shape, first.read_color().shape)

    @property
    def depth_fault(self) -> str | None:
        return self.agreement.fault(self.settings)

    @property
    def fault(self) -> str | None:
        return self.depth_fault or self.color_fault

    def under(self, keys: Keys) -> "Scene":
        """Reads the scene again, with these keys in the study."""
        return Scene(self.domain.model_copy(update=keys), self.name, self.choices, self.settings)
