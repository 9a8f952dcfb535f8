"""A study's generators: where each one's meshes come from."""

import re
from typing import Annotated, Literal, Self

from pydantic import field_validator, model_validator

from objecttwin.names import Names
from objecttwin.study.fields import AnyCase, Axis, Section

PLACEHOLDERS = ("domain", "scene", "instance", "label")
_SHEET_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")


class Generator(Section):
    """Give either `assets` or `baseline`."""

    assets: str | None = None
    """A path with `{domain}`, `{scene}`, `{instance}`, `{label}` and globs; or a `.csv` sheet."""
    baseline: Annotated[Literal["box", "hull", "extrusion"], AnyCase] | None = None
    """A trivial shape made from the scan, for a generator to beat."""
    up: Axis | None = None
    """The assets' up direction. By default glTF's `y`, or the world's if `frame` is given."""
    frame: Annotated[Literal["source_camera", "world"], AnyCase] | None = None
    """Where the generator poses its meshes, in metres. Adds the endpoint `as_given`."""
    mirrored: bool = False
    """The generator writes mirror images. They are flipped back, left to right."""
    remove_debris: bool = False
    """Remove floaters and invented floor slabs before placing. They are flagged either way."""

    @property
    def has_sheet(self) -> bool:
        return self.assets is not None and self.assets.lower().endswith(_SHEET_SUFFIXES)

    @property
    def endpoints(self) -> tuple[str, ...]:
        return ("anchor", "bounds_anchor", *(["as_given"] if self.frame else []))

    @field_validator("assets")
    @classmethod
    def _known_placeholders(cls, assets: str) -> str:
        known = Names(PLACEHOLDERS)

        def spelled(match: re.Match[str]) -> str:
            if not (name := known.find(match[1].strip())):
                raise ValueError(f"{match[0]} is no placeholder. {known.hint(match[1])}")
            return f"{{{name}}}"

        if not assets.strip() or "\0" in assets:
            raise ValueError("give a path")
        return re.sub(r"\{([^{}]*)\}", spelled, assets.strip().replace("\\", "/"))

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.assets is None) == (self.baseline is None):
            raise ValueError("give either `assets` or `baseline`")
        if self.baseline and (self.up or self.frame or self.mirrored or self.remove_debris):
            raise ValueError("a baseline is built in place, and takes no other key")
        if self.frame and self.mirrored:
            raise ValueError("a mesh that is posed in a `frame` cannot also be `mirrored`")
        return self
