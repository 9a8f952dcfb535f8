"""The kinds of value that a study file holds."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Final, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    ValidationInfo,
    create_model,
    model_validator,
)

from objecttwin.base import process

Vector = tuple[float, float, float]
AXES: dict[str, Vector] = {
    "x": (1.0, 0.0, 0.0),
    "y": (0.0, 1.0, 0.0),
    "z": (0.0, 0.0, 1.0),
    "-x": (-1.0, 0.0, 0.0),
    "-y": (0.0, -1.0, 0.0),
    "-z": (0.0, 0.0, -1.0),
}
AUTO: Final = "auto"
_SPELLINGS = AXES | {f"+{name}": AXES[name] for name in "xyz"}


class Section(BaseModel):
    """Part of a study. A field's docstring is its entry in the reference."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        # Finding them takes 0.05 s, and a job is given only what has been checked.
        use_attribute_docstrings=not process.is_job,
        defer_build=True,  # a job uses few of the models
    )

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, section: Any) -> Any:
        """Takes keys in any letter case. A key with nothing after it gets its default."""
        if not isinstance(section, dict):
            return section
        return {
            key: value
            for key, value in tidy_keys(section).items()
            if value is not None or key not in cls.model_fields
        }


S = TypeVar("S", bound=Section)


def joined(sections: Sequence[type[S]], **fields: Any) -> type[S]:
    """Builds a section with the keys of all of these, in their order, and named as the last."""
    bases = [one for one in sections if not any(one in other.__mro__[1:] for other in sections)]
    section = create_model(
        sections[-1].__name__,
        __doc__=sections[-1].__doc__,
        __base__=tuple(dict.fromkeys(reversed(bases))),
        # It has no source, for which pydantic would search every module at each frame of the stack.
        __cls_kwargs__={"use_attribute_docstrings": False},
        **fields,
    )
    section.model_config["use_attribute_docstrings"] = not process.is_job  # for its subclasses
    return section


class OneOf:
    """Holds a key to some names, in any letter case: `Annotated[str, OneOf(TABLE)]`."""

    def __init__(self, names: Iterable[str]) -> None:
        self.literal: Any = Literal[tuple(names)]

    def __get_pydantic_core_schema__(self, _: Any, handler: GetCoreSchemaHandler) -> Any:
        return handler.generate_schema(Annotated[self.literal, AnyCase])


def tidy_keys(section: dict[Any, Any]) -> dict[str, Any]:
    tidy = {re.sub(r"[\s-]+", "_", str(key).strip().lower()): section[key] for key in section}
    if len(tidy) < len(section):
        raise ValueError("a key is given twice, in different spellings")
    return tidy


def parse_axis(value: Any) -> Vector:
    """Gives the unit vector of `z`, `-Y`, `0 0 1` or `[0, 0, 1]`."""
    parts = value
    if isinstance(value, str):
        text = value.strip().lower()
        parts = _SPELLINGS.get(text) or text.strip("[]()").replace(",", " ").split()
    try:
        x, y, z = map(float, parts)
    except (TypeError, ValueError):
        x = y = z = 0.0
    length = math.hypot(x, y, z)
    if not 0 < length < math.inf:
        raise ValueError(f"{value!r} is no axis; use x, y, z, -x, -y, -z or three numbers")
    if abs(length - 1) < 1e-12:  # so that parsing a parsed axis changes no bit
        return x, y, z
    return x / length, y / length, z / length


def axis_text(direction: Iterable[float], snap_deg: float) -> str:
    """Writes a unit vector for a study file, by name if it is within `snap_deg` of an axis."""
    numbers = [float(value) for value in direction]
    for name, axis in AXES.items():
        if sum(a * b for a, b in zip(numbers, axis, strict=True)) >= math.cos(
            math.radians(snap_deg)
        ):
            return name
    return str([round(value, 4) + 0.0 for value in numbers])


def _parse_up(value: Any) -> Vector | str:
    return AUTO if lower_case(value) == AUTO else parse_axis(value)


def lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _from_study_folder(path: Path, info: ValidationInfo) -> Path:
    # A plan's paths are absolute already, and come with no context.
    folder = (info.context or {}).get("folder")
    return folder / Path(str(path).replace("\\", "/")).expanduser() if folder else path


Axis = Annotated[
    Vector, BeforeValidator(parse_axis, json_schema_input_type=str | tuple[float, float, float])
]
WorldUp = Annotated[
    Vector | Literal["auto"],
    BeforeValidator(_parse_up, json_schema_input_type=str | tuple[float, float, float]),
]
StudyPath = Annotated[Path, AfterValidator(_from_study_folder)]
AnyCase = BeforeValidator(lower_case)
Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
