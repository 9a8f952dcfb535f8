"""The user's consent to pay again. It lives in one run's environment, and in no file."""

import os
import uuid
from collections.abc import Iterable
from typing import NamedTuple

from objecttwin.base.errors import InputError

KINDS = ("changed", "unknown", "failed")
_VARIABLE = "OBJECTTWIN_REBUY"


class Consent(NamedTuple):
    kinds: frozenset[str]
    # Requests bear the run that made them, so that a retried job cannot use its consent twice.
    run: str


def grant(typed: Iterable[str]) -> None:
    """Grants consent to the jobs that this process starts, in place of any in the environment."""
    kinds = {kind for one in typed for kind in one.lower().replace(",", " ").split()}
    if others := kinds.difference(KINDS):
        raise InputError(f"rebuy takes {', '.join(KINDS)}, not {min(others)!r}.")
    os.environ[_VARIABLE] = " ".join([uuid.uuid4().hex, *sorted(kinds)])


def granted() -> Consent:
    run, *kinds = os.environ.get(_VARIABLE, "").split() or [uuid.uuid4().hex]
    return Consent(frozenset(kinds), run)


def how_to_give(kind: str) -> str:
    return f"run once with `--rebuy {kind}` (for snakemake, `--config rebuy={kind}`)"
