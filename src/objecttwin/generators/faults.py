"""How a request can go wrong. Only `GenerationFailed` ever reaches a table."""

import os

from objecttwin.base.errors import InputError
from objecttwin.generators.services import SERVICES

_MESSAGE_LENGTH = 300
_SHORTEST_KEY = 5  # less is a filler for an endpoint that checks none


def read_key(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not key:
        raise InputError(f"{variable} is not set. Export it where the run starts.")
    if not all("!" <= letter <= "~" for letter in key):
        raise InputError(f"{variable} holds a space or another character that no key has.")
    return key


def without_keys(text: str) -> str:
    keys = (os.environ.get(name, "").strip() for one in SERVICES.values() for name in one.secrets)
    for key in sorted((key for key in keys if len(key) >= _SHORTEST_KEY), key=len, reverse=True):
        text = text.replace(key, "[key]")
    return text


def _one_line(text: str) -> str:
    line = "".join(one if one.isprintable() else " " for one in without_keys(text)[:2000])
    return " ".join(line.split())[:_MESSAGE_LENGTH].rstrip(".")


class ServiceFault(Exception):
    """Its message is one short line, without any key that the server may have echoed."""

    def __init__(self, message: str, retry_after_s: float = 0, request_id: object = None) -> None:
        for_support = f" (request {_one_line(str(request_id))})" if request_id else ""
        super().__init__(_one_line(message) + for_support)
        self.retry_after_s = retry_after_s


class GenerationFailed(ServiceFault):
    """The generator refused this image, or made nothing of it."""


class Refused(ServiceFault):
    """Certainly not carried out, and no use repeating: a bad key or setting, or no credit."""


class Busy(ServiceFault):
    """Certainly not carried out, and worth repeating."""


class Unreachable(Busy):
    """No connection was made, or the service said that it is down."""


class Unclear(ServiceFault):
    """It may have been carried out. Only a request that costs nothing is repeated."""


class Lost(ServiceFault):
    """A task that was created has given neither a result nor a failure."""
