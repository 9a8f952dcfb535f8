"""One scene, read as freezing would read it."""

from functools import cached_property
from typing import Any

from objecttwin.base.errors import InputError
from objecttwin.captures import NO_POSE, open_capture, reader_of
from objecttwin.captures.capture import Frame, Instance, evenly_spaced
from objecttwin.captures.domains import Domain
from objecttwin.captures.scale import with_scale
from objecttwin.captures.scenes import Choice
from objecttwin.formats.settings import Protocol
from objecttwin.formats.tables.terms import RENDERED
from objecttwin.protocol.agreement import Agreement, scene_agreement
from objecttwin.protocol.freeze import take_inventory
from objecttwin.protocol.level import read_scan

# Keys of a domain, with their values as a study file would hold them.
Keys = dict[str, Any]
# For a scene whose own `up` is fitted to depth that may be wrong.
ANY_UP: Keys = {"up": (0.0, -1.0, 0.0)}


class Recording:
    """A scene's frames alone, which need no instances. Making one reads its cameras.

    A scale that the study does not give as a number is guessed.
    """

    def __init__(self, domain: Domain, name: str, settings: Protocol) -> None:
        self.domain, self.name, self.settings = domain, name, settings
        self.all_frames, self.notes = self._read()
        self.frames: list[Frame] = evenly_spaced(self.all_frames, settings.max_frames)

    def _read(self) -> tuple[list[Frame], tuple[str, ...]]:
        reader = reader_of(self.domain, self.name).guessing()
        if not reader.stored_stream.frames:
            raise InputError(NO_POSE)
        self.depth_origin: str = reader.stream.depth_origin
        self.has_own_unit = reader.has_own_unit
        return reader.stream.frames, reader.stream.notes

    @property
    def is_rendered(self) -> bool:
        return self.depth_origin == RENDERED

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
        self.scan = scan if self.capture.scale else None  # its whole surface is large
        self.inventory = take_inventory(scan.instances, self.choices, sheet, self.settings)
        self.instances: list[Instance] = [one for one in self.inventory if not one.left_out]

    def _read(self) -> tuple[list[Frame], tuple[str, ...]]:
        self.depth_origin, self.has_own_unit = self.capture.depth_origin, bool(self.capture.scale)
        return self.capture.frames, self.capture.notes

    @property
    def m_per_unit(self) -> float | None:
        """The capture's scale, if it has one."""
        return (self.capture.scale or {}).get("m_per_unit")

    @property
    def scaled_domain(self) -> Domain:
        """The domain, with any scale that was measured as a number."""
        return with_scale(self.domain, self.name, self.m_per_unit)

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
