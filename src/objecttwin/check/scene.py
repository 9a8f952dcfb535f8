"""One scene, read as freezing would read it."""

from functools import cached_property
from typing import Any

from objecttwin.base.errors import InputError
from objecttwin.captures import NO_POSE, open_capture, reader_of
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


class Recording:
    """A scene's frames alone, which need no instances. Making one reads its cameras."""

    def __init__(self, domain: Domain, name: str, settings: Protocol) -> None:
        self.domain, self.name, self.settings = domain, name, settings
        self.all_frames, self.notes = self._read()
        self.frames: list[Frame] = evenly_spaced(self.all_frames, settings.max_frames)

    def _read(self) -> tuple[list[Frame], tuple[str, ...]]:
        stream = reader_of(self.domain, self.name).stream
        if not stream.frames:
            raise InputError(NO_POSE)
        return stream.frames, stream.notes

    @cached_property
    def color_fault(self) -> str | None:
        first = self.frames[0]
        return first.color_fault(first.read_depth().values.shape, first.read_color().shape)

    def under(self, keys: Keys) -> "Recording":
        """Reads the frames again, with these keys in the study."""
        return Recording(self.domain.model_copy(update=keys), self.name, self.settings)


class Scene(Recording):
    """Making one reads its cameras and meshes, and raises what freezing would."""

    def __init__(
        self, domain: Domain, name: str, choices: list[Choice] | None, settings: Protocol
    ) -> None:
        self.capture, self.choices = open_capture(domain, name), choices
        super().__init__(domain, name, settings)
        scan = read_scan(self.capture, self.frames, self.domain)
        self.up, sheet = scan.up, self.domain.instances
        self.passed_over = scan.notes
        self.inventory = take_inventory(scan.instances, self.choices, sheet, self.settings)
        self.instances: list[Instance] = [one for one in self.inventory if not one.left_out]

    def _read(self) -> tuple[list[Frame], tuple[str, ...]]:
        return self.capture.frames, self.capture.notes

    @cached_property
    def agreement(self) -> Agreement:
        return scene_agreement(self.instances, self.frames, self.domain.tolerance_m, self.settings)

    @property
    def depth_fault(self) -> str | None:
        return self.agreement.fault(self.settings)

    @property
    def fault(self) -> str | None:
        return self.depth_fault or self.color_fault

    def under(self, keys: Keys) -> "Scene":
        """Reads the scene again, with these keys in the study."""
        return Scene(self.domain.model_copy(update=keys), self.name, self.choices, self.settings)
