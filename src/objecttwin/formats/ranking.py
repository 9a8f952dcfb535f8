"""A study's choice of ranking. In `settings`, a new measure would outdate freezing."""

from typing import Annotated

from objecttwin.formats.fields import AnyCase, OneOf, Section
from objecttwin.measures.table import MEASURES


class Ranking(Section):
    """What the generators are ranked by."""

    measure: Annotated[str, OneOf(MEASURES)] | None = None
    """By default `fscore`, or `mask_iou` where the tables lack a default."""
    endpoint: Annotated[str, AnyCase] | None = None
    """Any that is scored. By default `fitted`, or `anchor` where the tables lack a default."""
