"""The identity of a step's code: its modules' bytes, and the versions of the libraries they use."""

import hashlib
import os
import re
from functools import cache
from importlib.metadata import PackageNotFoundError, requires, version
from pathlib import Path
from typing import TypedDict

from objecttwin.base.digests import json_digest

_SOURCE = Path(__file__).resolve().parents[2]
# Where a distribution is not named as it is imported, or brings another that does its work.
_DISTRIBUTIONS = {
    "PIL": ("pillow",),
    "cupy": ("cupy", "cupy-cuda12x", "cupy-cuda13x"),
    "numba": ("numba", "llvmlite"),
    "open3d": ("open3d", "open3d-cpu"),
}
# These parse settings, download or draw on the terminal. What they give is in the key by value.
_NO_EFFECT = {"click", "httpx", "huggingface_hub", "pydantic", "pydantic_core", "rich", "ruamel"}
# Import statements as ruff formats them. Parsing every module would cost each job 0.1 s.
_IMPORT = re.compile(
    r"^ *(?:import ([\w.]+)(?: as \w+)?(?:  #.*)?$|from ([\w.]+) import (\([^)]*\)|.*))",
    re.MULTILINE,
)
_TABLE_LINE = re.compile(r'^ +"(objecttwin\.[\w.]+)",$', re.MULTILINE)
_FOR_TYPES_ONLY = re.compile(r"^if TYPE_CHECKING:\n(?:(?: .*)?\n)+", re.MULTILINE)
_CUDA_FILE = re.compile(r'"(\w+\.cu)"')
_NAME = re.compile(r"(\w+)(?: as \w+)?")


class Code(TypedDict):
    sha256: str
    libraries: dict[str, str]


@cache
def _file_of(module: str) -> Path | None:
    base = f"{_SOURCE}/{module.replace('.', '/')}"  # as text, since pathlib triples the time
    return next(map(Path, filter(os.path.isfile, (f"{base}/__init__.py", f"{base}.py"))), None)


@cache
def _read(module: str) -> tuple[str, frozenset[str]]:
    """Gives a module's digest, and what it imports anywhere or lists as a plug-in.

    The digest covers the CUDA files beside it that it names.
    """
    path = _file_of(module)
    assert path, module
    source = path.read_bytes()
    text = _FOR_TYPES_ONLY.sub("", source.decode())
    source += b"".join(path.with_name(name).read_bytes() for name in _CUDA_FILE.findall(text))
    imported = set(_TABLE_LINE.findall(text))
    for whole, home, names in _IMPORT.findall(text):
        imported |= {whole} if whole else set()
        for name in _NAME.findall(re.sub("#.*", "", names)):
            inner = f"{home}.{name}"
            ours = inner.startswith("objecttwin.") and name.islower()
            imported.add(inner if ours and _file_of(inner) else home)
    return hashlib.sha256(source).hexdigest(), frozenset(imported)


@cache
def _version(distribution: str) -> str | None:
    try:
        return version(distribution)
    except PackageNotFoundError:
        return None


@cache
def _core() -> set[str]:
    """Names the distributions that every install has, as modules are named."""
    needed = (line for line in requires("objecttwin") or () if "extra ==" not in line)
    return {re.split(r"[^\w.-]", line)[0].replace("-", "_") for line in needed}


@cache
def code_of(module: str, *extras: str) -> Code:
    """Identifies a module of ours, all that it imports, directly or not, and these extras.

    An optional library counts only as an extra, so that installing one outdates no other result.
    """
    digests: dict[str, str] = {}
    outside = set()
    waiting = [module, *extras]  # an extra may be a module of ours, which a job imports by name
    while waiting:
        name = waiting.pop()
        package = name.partition(".")[0]
        if package != "objecttwin":
            outside.add(package)
        elif name not in digests:
            digests[name], imported = _read(name)
            waiting.extend(imported)
    libraries = {
        distribution: found
        for package in sorted(outside - _NO_EFFECT)
        for distribution in _DISTRIBUTIONS.get(package, (package,))
        if (package in extras or distribution.lower() in _core())
        and (found := _version(distribution))
    }
    return Code(sha256=json_digest(digests), libraries=libraries)
