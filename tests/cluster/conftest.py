import sys
from pathlib import Path

import pytest
from support.tiny_study import TinyStudy

AWKWARD = """'é "$HOME" 5%s, a=b:"""


@pytest.fixture
def odd(tmp_path):
    """A study, and a Python, with every awkward character in each of their names and folders."""
    folder = tmp_path / f"{AWKWARD} {{x}}"
    study = TinyStudy(folder / "study", scenes=[f"{AWKWARD} {{scene}}"])
    study.cell = f"d {AWKWARD}", f"{AWKWARD}'"
    for section, name in zip(("domains", "generators"), study.cell, strict=True):
        study.content[section] = {name: study.content[section].popitem()[1]}
    study.save()
    (folder / "venv").symlink_to(sys.prefix)
    study.python = folder / "venv" / Path(sys.executable).relative_to(sys.prefix)
    return study
