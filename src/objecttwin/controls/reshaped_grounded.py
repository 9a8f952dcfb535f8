"""Grounding the assets that `reshaped` deformed."""

from objecttwin.controls.grounded import grounding_from
from objecttwin.controls.interface import ControlSettings


class ReshapedGrounded(ControlSettings):
    """Does as `grounded`, to the assets that `reshaped` deformed."""


CONTROL = grounding_from("reshaped", ReshapedGrounded)
