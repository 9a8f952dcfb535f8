"""`cast_orient`: the orientation whose render an image encoder finds most like the source crop."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ValidationInfo, model_validator

from objecttwin.base.errors import InputError
from objecttwin.base.needs import Needs
from objecttwin.controls.interface import Case, Context, Control, ControlSettings, Json, Outcome


def _name_or_folder(typed: Any, info: ValidationInfo) -> Any:
    """Takes what looks like a hub's name for one, unless a folder by the study has that path."""
    if not isinstance(typed, str):
        return typed
    typed = typed.strip().removeprefix("https://huggingface.co/")
    study_folder = (info.context or {}).get("folder")
    folder = (study_folder or Path()) / Path(typed.replace("\\", "/")).expanduser()
    is_name = re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", typed, re.ASCII)
    return typed if is_name and not (study_folder and folder.is_dir()) else folder


class CastOrientSettings(ControlSettings):
    """Render and compare over 224 orientations. It needs the `controls` extra."""

    encoder: Annotated[str | Path, BeforeValidator(_name_or_folder)] = "facebook/dinov2-small"
    """A DINOv2 or CLIP model: its name on Hugging Face, or a folder that holds its files."""
    revision: str | None = None
    """The model's commit or tag on Hugging Face. By default the one in the cache, or the latest."""
    gpu: bool = False
    """On a cluster, ask for a GPU for each job. A job uses a CUDA GPU whenever it finds one."""

    @model_validator(mode="after")
    def _folders_have_no_revision(self) -> "CastOrientSettings":
        if self.revision and isinstance(self.encoder, Path):
            raise ValueError("`encoder` is a folder, which has no `revision`; remove one of them")
        return self


def _check(settings: CastOrientSettings) -> None:
    from objecttwin.measures import encoders

    encoders.require_installed()
    if isinstance(settings.encoder, Path):
        encoders.model_files(settings.encoder)


def _fetch(settings: CastOrientSettings) -> Json:
    from objecttwin.measures import encoders

    checkpoint = encoders.fetch(settings.encoder, settings.revision)
    return {"folder": str(checkpoint.folder), "revision": checkpoint.revision}


def _identity(settings: CastOrientSettings, context: Context) -> Json:
    name = settings.encoder if isinstance(settings.encoder, str) else None
    return {"encoder": name, "revision": context.fetched["revision"]}


def _run(
    cases: Sequence[Case], settings: CastOrientSettings, context: Context
) -> Iterator[Outcome]:
    from objecttwin.controls.cast_orient_search import PATCHES_ACROSS, orient
    from objecttwin.measures.encoders import PatchEncoder

    folder = Path(context.fetched["folder"])
    if not folder.is_dir():
        raise InputError(
            f"{folder}: the encoder {settings.encoder} was fetched to here, but this job cannot "
            "see it. Set HF_HOME to a folder that every node shares, and run again."
        )
    return orient(cases, PatchEncoder(folder, PATCHES_ACROSS, context.threads))


CONTROL = Control(
    CastOrientSettings,
    _run,
    needs=lambda settings: Needs(mem_mb=4000, minutes=60, gpu=settings.gpu, batch=4),
    uses_colour=True,
    gains_from_gpu=False,
    extras=("torch", "transformers"),
    check=_check,
    fetch=_fetch,
    identity=_identity,
    watched=lambda settings: [settings.encoder] if isinstance(settings.encoder, Path) else [],
)
