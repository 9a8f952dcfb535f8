"""How a cut-out becomes the image that every generator is given."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from objecttwin.formats.fields import AnyCase
from objecttwin.generators.services import Calling


class Completion(Calling):
    """Fills in what is hidden or cut off, once an instance, for all the services of the study."""

    service: Annotated[Literal["none", "openai", "command"], AnyCase] = "none"
    """`none` is the cut-out itself; `openai` is any compatible image-edit endpoint."""
    size: str | None = None
    """The size that `openai` is asked for. By default `1024x1024`."""
    quality: str | None = None
    """The quality that `openai` is asked for. By default, the endpoint's."""
    transparent: bool | None = None
    """Ask `openai` for a transparent background. True by default; not every model has one."""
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
        if self.service == "openai" and not self.model:
            raise ValueError("name the `model`")
        return self
