"""A study's `report` section."""

from pydantic import Field

from objecttwin.formats.fields import Section


class Report(Section):
    """What the report shows. No setting here changes a table."""

    pictures: int = Field(default=100, ge=0)
    """The most instances that get pictures, each generator's counted apart: every cell's worst."""
