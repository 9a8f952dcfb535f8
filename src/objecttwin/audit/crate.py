"""A Workflow Run RO-Crate: the workflow, the study, the lock and the tables. No capture data."""

from collections import defaultdict
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rocrate.model import ContextEntity
from rocrate.rocrate import ROCrate

from objecttwin.audit.chain import Chain
from objecttwin.audit.lock import lock_of
from objecttwin.audit.values import versions_of
from objecttwin.base.digests import file_digest, json_digest
from objecttwin.base.files import replacing, write_json
from objecttwin.base.names import wildcard
from objecttwin.base.packaged import WORKFLOW_ROOT
from objecttwin.formats.layout import SUMMARY_FILE

_PROFILES = {
    "https://w3id.org/ro/wfrun/process/0.5": "Process Run Crate",
    "https://w3id.org/ro/wfrun/workflow/0.5": "Workflow Run Crate",
    "https://w3id.org/workflowhub/workflow-ro-crate/1.0": "Workflow RO-Crate",
}
# What may leave the results folder is listed, so that a later step's pictures never do.
_FOLDERS = ("tables/", "cells/", "sensitivity/", SUMMARY_FILE)
_FORMATS = {
    ".csv": "text/csv",
    ".json": "application/json",
    ".parquet": "application/vnd.apache.parquet",
}


def write_crate(chain: Chain, study: Path | None, path: Path) -> None:
    """Writes the zip file, of a chain with no fault."""
    crate = ROCrate(version="1.1")  # the version that these profiles extend
    crate.metadata.extra_contexts.append("https://w3id.org/ro/terms/workflow-run/context")
    crate.name = "An ObjectTwin study"
    crate.description = (
        "What is lost when generated meshes replace scanned objects. The captures and the meshes "
        "are named by digest only; lock.json says what was frozen of them."
    )
    crate.license = "Not stated. Ask the study's authors."
    crate.root_dataset["conformsTo"] = [
        _add(crate, "CreativeWork", url, name=name, version=url.rpartition("/")[2])
        for url, name in _PROFILES.items()
    ]
    inputs = _inputs(crate, chain)
    if study and study.is_file():
        inputs.append(_file(crate, study, "study.yaml", "application/yaml"))
    with TemporaryDirectory() as scratch, replacing(path) as temporary:
        write_json(lock := Path(scratch, "lock.json"), lock_of(chain))
        results = [_file(crate, lock, lock.name, _FORMATS[".json"]), *_tables(crate, chain)]
        action = crate.add_action(
            _workflow(crate),
            "#run",
            inputs,
            results,
            {
                "name": "objecttwin run",
                "description": _versions(chain),
                "endTime": max(link.run["finished_at"] for link in chain.links.values())[:19]
                + "+00:00",
                "actionStatus": "http://schema.org/CompletedActionStatus",
            },
        )
        crate.root_dataset["mentions"] = [action]
        crate.write_zip(temporary)


def _add(crate: ROCrate, kind: str, identifier: str, **properties: Any) -> Any:
    return crate.add(ContextEntity(crate, identifier, {"@type": kind, **properties}))


def _file(crate: ROCrate, source: Path, name: str, media_type: str) -> Any:
    properties = {"name": name, "encodingFormat": media_type, "sha256": file_digest(source)}
    return crate.add_file(source, name, properties=properties, record_size=True)


def _workflow(crate: ROCrate) -> Any:
    workflow = crate.add_workflow(
        WORKFLOW_ROOT / "Snakefile",
        "workflow/Snakefile",
        main=True,
        lang="snakemake",
        properties={"name": "ObjectTwin", "version": version("objecttwin")},
    )
    workflow["hasPart"] = [
        _file(crate, rules, f"workflow/rules/{rules.name}", "text/plain")
        for rules in sorted((WORKFLOW_ROOT / "rules").glob("*.smk"))
    ]
    return workflow


def _tables(crate: ROCrate, chain: Chain) -> list[Any]:
    return [
        _file(crate, chain.layout.root / name, name, _FORMATS[Path(name).suffix])
        for job, link in chain.links.items()
        if not link.is_of_one_scene
        for name in chain.record(job)["published"]
        if name.startswith(_FOLDERS) and Path(name).suffix in _FORMATS
    ]


def _inputs(crate: ROCrate, chain: Chain) -> list[Any]:
    """Adds one digest for each domain's captures, and one for each cell's assets."""
    digests: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for job, link in chain.links.items():
        if link.is_of_one_scene and (sources := chain.record(job)["sources"]):
            ids = [link.task[key] for key in ("domain", "generator") if key in link.task]
            key = ("assets" if len(ids) > 1 else "captures", *ids)
            digests[key][job] = json_digest({name: one["sha256"] for name, one in sources.items()})
    return [
        _add(
            crate,
            "PropertyValue",
            f"#{'/'.join(map(wildcard, key))}",
            name=f"SHA-256 over the {key[0]} of {'/'.join(key[1:])}, which are not included",
            value=json_digest(by_job),
        )
        for key, by_job in digests.items()
    ]


def _versions(chain: Chain) -> str:
    found = (pair for link in chain.links.values() for pair in versions_of(link.code).items())
    versions = {f"{name} {number}" for name, number in found if name != "code"}
    code = {f"{link.step} {link.code['sha256']}" for link in chain.links.values()}
    return (
        f"Run with {', '.join(sorted(versions))}. Digests of the code: {', '.join(sorted(code))}."
    )
