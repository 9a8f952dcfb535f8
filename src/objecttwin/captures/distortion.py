"""The lens models that we know: where a lens shows what a pinhole camera would show elsewhere."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, model_validator

from objecttwin.base.errors import InputError
from objecttwin.formats.fields import OneOf, Section
from objecttwin.geometry.arrays import Floats

# The coefficients that each model takes, in the order in which its makers list them.
MODELS = {
    "opencv": ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6"),
    "fisheye": ("k1", "k2", "k3", "k4"),
    "polynomial": ("k1", "k2", "k3", "k4", "p1", "p2"),
}


@dataclass(frozen=True)
class Distortion:
    """One of `MODELS`, with all of its coefficients. It holds for an image at any size."""

    model: str
    coefficients: tuple[float, ...]

    @property
    def named(self) -> dict[str, float]:
        return dict(zip(MODELS[self.model], self.coefficients, strict=True))

    def __str__(self) -> str:
        return ", ".join(
            [self.model, *(f"{k} {value:g}" for k, value in self.named.items() if value)]
        )

    def bent(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Gives where the rays (x, y, 1) land, in focal lengths from the principal point."""
        k, r2 = self.named, x * x + y * y
        if self.model == "fisheye":
            radius = np.sqrt(r2).clip(1e-12)
            angle = np.arctan(radius)
            factor = angle * _series(angle * angle, k["k1"], k["k2"], k["k3"], k["k4"]) / radius
            return x * factor, y * factor
        if self.model == "opencv":
            factor = _series(r2, k["k1"], k["k2"], k["k3"]) / _series(r2, k["k4"], k["k5"], k["k6"])
        else:
            factor = _series(r2, k["k1"], k["k2"], k["k3"], k["k4"])
        return (
            x * factor + 2 * k["p1"] * x * y + k["p2"] * (r2 + 2 * x * x),
            y * factor + 2 * k["p2"] * x * y + k["p1"] * (r2 + 2 * y * y),
        )


def _series(square: Floats, *coefficients: float) -> Floats:
    """Gives 1 + a s + b s^2 + ..."""
    total = np.zeros_like(square)
    for coefficient in reversed(coefficients):
        total = (total + coefficient) * square
    return total + 1


def _stray_fault(model: str, named: Mapping[str, float]) -> str | None:
    stray = next((name for name in named if named[name] and name not in MODELS[model]), None)
    return stray and f"the lens model {model} has no {stray}, only {', '.join(MODELS[model])}"


def distortion_of(model: str, named: Mapping[str, float], place: object) -> Distortion | None:
    """Builds one of `MODELS`, or None for a pinhole. A coefficient that is not named is 0."""
    if fault := _stray_fault(model, named):
        raise InputError(f"{place}: {fault}. Check the model's name.")
    coefficients = tuple(float(named.get(name, 0)) for name in MODELS[model])
    if not (np.abs(coefficients) < 1e12).all():
        raise InputError(f"{place}: its lens distortion is absurd or not finite. Restore the file.")
    return Distortion(model, coefficients) if any(coefficients) or model == "fisheye" else None


class DistortionKeys(Section):
    """A lens's distortion, by name. Or type OpenCV's list, `[k1, k2, p1, p2, k3]`, or `none`."""

    model: Annotated[str, OneOf(MODELS)] = "opencv"
    """`opencv` (also called Brown-Conrady or plumb bob), OpenCV's `fisheye`, or nerfstudio's
    `polynomial`, in which k4 is a fourth radial term."""
    k1: float = 0
    """Radial, of the radius squared. Below 0 is barrel distortion."""
    k2: float = 0
    """Radial, of its fourth power."""
    k3: float = 0
    """Radial, of its sixth power."""
    k4: float = 0
    """In `opencv`, the divisor's first term; otherwise of the radius's eighth power."""
    k5: float = 0
    """The divisor's second term."""
    k6: float = 0
    """The divisor's third term."""
    p1: float = 0
    """Tangential."""
    p2: float = 0
    """Tangential."""

    @model_validator(mode="after")
    def _of_its_model(self) -> Self:
        if fault := _stray_fault(self.model, self.model_dump(exclude={"model"})):
            raise ValueError(fault)
        return self

    @cached_property
    def lens(self) -> Distortion | None:
        return distortion_of(self.model, self.model_dump(exclude={"model"}), "`distortion`")


def _as_keys(typed: Any) -> Any:
    """Takes OpenCV's list however it is printed: as a row or a column, with commas or without."""
    if not isinstance(typed, str | float | int | list | tuple):
        return typed
    words, names = re.findall(r"[^\s,;'\[\]()]+", str(typed).lower()), MODELS["opencv"]
    try:
        terms = [] if words == ["none"] else [*map(float, words)]
    except ValueError:
        raise ValueError(
            "give OpenCV's list of numbers, or `{model: fisheye, k1: 0.04}`, or `none`"
        ) from None
    if any(terms) and all(term.is_integer() for term in terms):
        raise ValueError("write decimals with a point, as in [-0.1, 0.02, 0, 0]")
    if any(terms[len(names) :]):
        raise ValueError(f"thin-prism and tilt terms are not known, only {', '.join(names)}")
    if len(terms) == 3:
        raise ValueError("three numbers are ambiguous; name them, as {k1: -0.1, k2: 0.02, k3: 0}")
    return dict(zip(names, terms, strict=False))


TypedDistortion = Annotated[
    DistortionKeys,
    BeforeValidator(_as_keys, json_schema_input_type=DistortionKeys | list[float] | float | str),
]


def unknown_model(name: object, place: object, known: object) -> InputError:
    return InputError(
        f"{place}: the camera model {name} is not one that can be read ({known}). Undistort the "
        "images first, as `colmap image_undistorter` does."
    )
