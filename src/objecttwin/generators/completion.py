"""How a cut-out becomes the image that every generator is given."""

from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, model_validator

from objecttwin.formats.fields import OneOf
from objecttwin.generators.services import Calling, keys_for, makers_of

if TYPE_CHECKING:
    _Keys = Calling
else:
    _Keys = keys_for("images")


class Completion(_Keys):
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
