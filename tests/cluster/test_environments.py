import re
import tomllib

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from objecttwin.base.packaged import WORKFLOW_ROOT

PROJECT = tomllib.loads((WORKFLOW_ROOT / "pyproject.toml").read_text())["project"]
# These run beside the jobs, in the install that starts them.
NOT_IN_JOBS = {"psutil", "rocrate", "snakemake"}
CONDA_NAMES = {"matplotlib-base": "matplotlib", "pytorch": "torch"}


def pins(environment):
    *conda, last = yaml.safe_load((WORKFLOW_ROOT / "envs" / f"{environment}.yaml").read_text())[
        "dependencies"
    ]
    pairs = [re.split("==?", line)[:2] for line in (*conda, *last["pip"])]
    pinned = {CONDA_NAMES.get(name, canonicalize_name(name)): version for name, version in pairs}
    assert len(pinned) == len(pairs), f"{environment}.yaml lists a package twice"
    return pinned


def assert_pinned(requirements, pinned):
    for requirement in map(Requirement, requirements):
        if (name := canonicalize_name(requirement.name)) not in NOT_IN_JOBS:
            assert name in pinned, f"pin {requirement} in each file of envs/"
            assert pinned[name] in requirement.specifier


def test_base_pins_the_projects_dependencies_and_no_more():
    base = pins("base")
    assert_pinned([f"python{PROJECT['requires-python']}", *PROJECT["dependencies"]], base)
    declared = {canonicalize_name(Requirement(line).name) for line in PROJECT["dependencies"]}
    decoders = {"av", "lz4", "openexr"}  # which some captures cannot do without
    assert base.keys() - declared == {"python", "pip", *decoders}


@pytest.mark.parametrize("environment", ["controls", "cuda"])
def test_the_others_hold_base_and_what_renders_on_a_gpu(environment):
    assert pins("base").items() <= pins(environment).items()
    assert {"torch", "cupy-cuda13x"} <= pins(environment).keys()


def test_controls_pins_its_extra():
    extra = PROJECT["optional-dependencies"].get("controls", ["torch", "transformers"])
    assert_pinned(extra, pins("controls"))
