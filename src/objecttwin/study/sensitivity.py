"""A study's `sensitivity` section."""

from typing import Annotated

from pydantic import Field, PositiveInt

from objecttwin.formats.fields import Section


class Sensitivity(Section):
    """What `--sensitivity` tries, beside the other occlusion rule and `bounds_anchor`."""

    tolerance_factors: list[Annotated[float, Field(ge=0.01, le=100)]] = Field(
        default=[0.5, 2.0], max_length=20
    )
    """Each domain's `tolerance_m` is multiplied by each of these."""
    views: list[PositiveInt] = Field(default=[1, 3, 10], max_length=20)
    """Other values of `protocol.views`."""
