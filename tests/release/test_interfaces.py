"""What a user wrote for the release: a program, command lines, a study and a protocol file."""

import json
import re
import shlex
from pathlib import Path

import pytest
import yaml
from release.kept import CHECKOUT, HERE, launch, losses, objecttwin, python, read, snakemake

LISTED = yaml.safe_load((HERE / "commands.yaml").read_text(encoding="utf-8"))
LEAST, MOST = ("minimum", "minItems", "minLength"), ("maximum", "maxItems", "maxLength")


def study_keys(schema, node=None, path="study"):
    """Each key's schema, by its place in a study. How the schema names its parts is left open."""
    node = schema if node is None else node
    if "$ref" in node:
        own = {key: value for key, value in node.items() if key != "$ref"}
        node = schema["$defs"][node["$ref"].rpartition("/")[2]] | own
    properties = node.get("properties", {})
    if "const" in properties.get("format", {}):
        path += f"({properties['format']['const']})"
    yield path, node
    for name, inner in properties.items():
        yield from study_keys(schema, inner, f"{path}.{name}")
    for inner in (*node.get("anyOf", ()), *node.get("oneOf", ())):
        yield from study_keys(schema, inner, path)
    for inner in (node.get("items"), node.get("additionalProperties")):
        if isinstance(inner, dict):
            yield from study_keys(schema, inner, f"{path}.*")


def takes_all_of(old, new):
    """Whether one form of a key still has its default, and takes every value that it took."""
    choices = [one.get("enum", [one["const"]] if "const" in one else None) for one in (old, new)]
    return (
        new.get("type") in (None, old.get("type"))
        and ("default" not in old or not losses(old["default"], new.get("default", ...), "", 0))
        and (choices[1] is None or (choices[0] and set(choices[0]) <= set(choices[1])))
        and set(new.get("required", ())) <= set(old.get("required", ()))
        and bounds(new)[0] <= bounds(old)[0]
        and bounds(new)[1] >= bounds(old)[1]
    )


def bounds(node):
    least = [node[key] for key in (*LEAST, "exclusiveMinimum") if key in node]
    most = [node[key] for key in (*MOST, "exclusiveMaximum") if key in node]
    return max(least, default=-float("inf")), min(most, default=float("inf"))


def lacking(listed, printed):
    unprinted = [name for name in listed.get("prints", ()) if name not in printed]
    return unprinted + [name for name in listed.get("writes", ()) if not Path(name).exists()]


def test_the_program_prints_what_it_did_with_the_release(copy):
    printed = json.loads(python(HERE / "program.py").stdout)
    assert losses(read("program.json"), printed) == []


def test_every_study_key_keeps_its_default_and_its_values(stored):
    now = {}
    for path, node in study_keys(read(CHECKOUT / "workflow/schemas/study.schema.json")):
        now.setdefault(path, []).append(node)
    keys = list(study_keys(read(stored / "study.schema.json")))
    assert "study.domains.*(bop).tolerance_m" in dict(keys)
    changed = [
        path for path, old in keys if not any(takes_all_of(old, new) for new in now.get(path, ()))
    ]
    assert changed == []


def test_every_key_of_the_scene_protocol_is_taken(copy):
    settings = read("scene_results/results_summary.json")["settings"]
    for others in ({}, {"alignment": "rigid", "objects": "meshes"}, {"alignment": "none"}):
        Path("all.json").write_text(json.dumps(settings | {"renderer": "auto"} | others))
        flags = "--validate", "gt", "--metrics", "geometry", "--protocol", "all.json"
        objecttwin("scene-bench", "--data_root", "scene_data", *flags)
    Path("all.json").write_text('{"no_such_key": 1}')
    assert "no_such_key" in objecttwin("scene-bench", "--data_root", "scene_data", *flags, status=1)


@pytest.mark.parametrize("command", LISTED["flags"])
def test_a_command_still_has_its_flags(command):
    offered = re.findall(r"--[\w-]+", objecttwin(command, "--help"))
    assert set(LISTED["flags"][command]) <= set(offered)


def test_each_rule_still_takes_its_resources(copy, requests):
    """Snakemake passes over a rule that it does not know, so each value must show in the plan."""
    values = {rule: 7700 + number for number, rule in enumerate(LISTED["rules"])}
    resources = [
        f"{rule}:{key}={value}" for rule, value in values.items() for key in ("mem_mb", "runtime")
    ]
    flags = "--results", "out", "-n", "-c2", "--set-threads", "score_scene=2"
    plan = launch("run", "study.yaml", *flags, "--set-resources", *resources).stdout
    asked = set(re.findall(r"\b(?:mem_mb|runtime)=\d+", plan))
    assert [one for one in resources if one.partition(":")[2] not in asked] == []
    assert "threads: 2" in plan


def test_the_listed_commands_still_work(copy):
    for listed in LISTED["commands"]:
        printed = objecttwin(*shlex.split(listed["run"])[1:], status=listed.get("status", 0))
        assert lacking(listed, printed) == [], listed["run"]


@pytest.mark.parametrize("listed", LISTED["workflows"], ids=lambda listed: listed["run"][:20])
def test_a_listed_workflow_still_runs(requests, listed):
    program, *words = (one.replace("CHECKOUT", str(CHECKOUT)) for one in shlex.split(listed["run"]))
    done = {"objecttwin": launch, "snakemake": snakemake}[program](*words)
    assert lacking(listed, done.stdout + done.stderr) == []
    assert requests == []
