"""A study's generators, and the completion that makes their images from the cut-outs."""

import re
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from objecttwin.base.names import Names
from objecttwin.formats.fields import AnyCase, Axis, OneOf, Vector
from objecttwin.generators.scene_keys import SHEET_SUFFIXES, SceneKeys
from objecttwin.generators.services import Calling, keys_for, makers_of

PLACEHOLDERS = ("domain", "scene", "instance", "label")
_POSING_KEYS = {"baseline", "up", "frame", "mirrored", "remove_debris"}
_Frame = Literal["source_camera", "world", "opencv_camera", "opengl_camera", "pytorch3d_camera"]
if TYPE_CHECKING:
    _MeshKeys = Calling
    _ImageKeys = Calling
else:
    _MeshKeys, _ImageKeys = keys_for("meshes"), keys_for("images")


class Generator(SceneKeys, _MeshKeys):
    """Give one of `assets`, `scene`, `baseline` and `service`."""

    assets: str | None = None
    """A path with `{domain}`, `{scene}`, `{instance}`, `{label}` and globs; or a `.csv` sheet."""
    baseline: Annotated[Literal["box", "hull", "extrusion"], AnyCase] | None = None
    """A trivial shape made from the scan, for a generator to beat."""
    service: Annotated[str, OneOf(makers_of("meshes"))] | None = None
    """What makes the meshes from the crops: a web service, or a local program."""
    from_inputs: bool | None = None
    """Whether the `assets` were made from `inputs/`. True links each to its crop; unset warns."""
    up: Axis | None = None
    """The assets' up direction. By default glTF's `y`, or the world's if `frame` is given.
    For a `scene` with no stated pose, a hint for aligning it."""
    frame: Annotated[_Frame, AnyCase] | None = None
    """Where the generator poses its meshes: `world`, or for `assets` the `source_camera` that took
    each source photograph. Adds the endpoint `as_given`. A `scene` may also be in a
    named frame's `opencv_camera`, `opengl_camera` or `pytorch3d_camera`."""
    unit: Annotated[Literal["metre", "capture"], AnyCase] | None = None
    """With `frame: world` or `source_camera`: whether the meshes are in metres, or in the
    `capture`'s own unit, which its `scale` converts. It is needed where the two may differ."""
    mirrored: bool = False
    """The generator writes mirror images. They are flipped back, left to right."""
    remove_debris: bool = False
    """Remove floaters and invented floor slabs before placing. They are flagged either way."""

    @property
    def has_sheet(self) -> bool:
        return self.assets is not None and self.assets.lower().endswith(SHEET_SUFFIXES)

    @property
    def is_posed(self) -> bool:
        return bool(self.frame or self.scene)

    @property
    def endpoints(self) -> tuple[str, ...]:
        return ("anchor", "bounds_anchor", *(["as_given"] if self.is_posed else []))

    @property
    def service_up(self) -> Vector | None:
        return self.declared.up if self.declared and not self.up else None

    @property
    def posing(self) -> dict[str, Any]:
        """All that decides a given mesh's scores."""
        return self.model_dump(include=_POSING_KEYS)

    @property
    def planned(self) -> dict[str, Any]:
        """What a scoring job is told."""
        if self.scene:  # its other keys are spent in matching
            return {"scene": "matched parts", "remove_debris": self.remove_debris}
        keys = {"assets", "from_inputs", "service", "command", "prompt", "unit", *_POSING_KEYS}
        return self.model_dump(include=keys, exclude_none=True)

    @field_validator("assets", "scene", "world_from_scene")
    @classmethod
    def _known_placeholders(cls, assets: str | list[float], info: ValidationInfo) -> Any:
        if not isinstance(assets, str):
            return assets
        known = Names(PLACEHOLDERS if info.field_name == "assets" else PLACEHOLDERS[:2])

        def spelled(match: re.Match[str]) -> str:
            if not (name := known.find(match[1].strip())):
                raise ValueError(f"{match[0]} is no placeholder. {known.hint(match[1])}")
            return f"{{{name}}}"

        if not assets.strip() or "\0" in assets:
            raise ValueError("give a path")
        return re.sub(r"\{([^{}]*)\}", spelled, assets.strip().replace("\\", "/"))

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if [self.assets, self.baseline, self.service, self.scene].count(None) != 3:
            raise ValueError("give either `assets` or `baseline`, or a `service` or a `scene`")
        self.check_service_keys()
        self.check_scene_keys(self.frame)
        if self.from_inputs and not self.assets:
            raise ValueError("`from_inputs` goes with `assets`")
        if self.frame and self.is_web:
            raise ValueError(f"`{self.service}` predicts no pose, so it takes no `frame`")
        if self.unit and self.frame not in ("world", "source_camera"):
            raise ValueError("`unit` goes with `frame: world` or `frame: source_camera`")
        if self.unit and self.metric is not None:
            raise ValueError("give either `unit` or `metric`")
        if self.baseline and (self.up or self.frame or self.mirrored or self.remove_debris):
            raise ValueError("a baseline is built in place, and takes no other key")
        if self.is_posed and self.mirrored:
            raise ValueError(
                "a mesh that is posed in a `frame` or a `scene` cannot also be `mirrored`"
            )
        return self


class Completion(_ImageKeys):
    """Fills in what is hidden or cut off, once an instance, for all the services of the study."""

    service: Annotated[str, OneOf(["none", *makers_of("images")])] = "none"
    """`none` is the cut-out itself; `openai` is any compatible image-edit endpoint."""
    min_side_px: int = Field(default=0, ge=0, le=4096)
    """Smaller images are enlarged to this, for every generator. `hunyuan_cloud` needs 128."""

    @property
    def changes_crops(self) -> bool:
        return self.service != "none" or self.min_side_px > 0

    @model_validator(mode="before")
    @classmethod
    def _by_name_alone(cls, value: Any) -> Any:
        return {"service": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.check_service_keys()
        return self
