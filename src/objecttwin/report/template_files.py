"""The page's templates. They are code that no import names, so plans and keys list them apart."""

from pathlib import Path

from objecttwin.base.digests import folder_digests

TEMPLATES = Path(__file__).with_name("templates")


def template_digests() -> dict[str, str]:
    return {f"templates/{name}": digest for name, digest in folder_digests(TEMPLATES).items()}
