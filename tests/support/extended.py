"""A copy of ObjectTwin to which a test adds a plug-in, as a developer would."""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

from support.commands import COMMAND

import objecttwin
from objecttwin.base.packaged import WORKFLOW_ROOT

_WORKFLOW_FOLDERS = ("rules", "workflow", "envs", "profiles", "config")
_FINISH = """
import sys
from pathlib import Path
from objecttwin.steps.running import tune_process
tune_process()
from objecttwin.formats.job_names import TABLES
from objecttwin.formats.layout import Layout
from objecttwin.workflow.outcome import outcome_text
from support.tiny_study import run_in_process
study, results = map(Path, sys.argv[1:])
run_in_process(study, results, "report")
print(outcome_text(Layout(results), TABLES, [], None, details=True))
"""


class Extended:
    """The package and its workflow, copied to `folder`. `add` to it, then `run` it."""

    def __init__(self, folder):
        self.source = folder / "src"
        # With __pycache__ and the files' times, so that numba compiles nothing again.
        shutil.copytree(Path(objecttwin.__file__).parent, self.source / "objecttwin")
        shutil.copy2(WORKFLOW_ROOT / "Snakefile", folder)
        for name in _WORKFLOW_FOLDERS:
            shutil.copytree(WORKFLOW_ROOT / name, folder / name)

    def add(self, module, code, below):
        """Writes one module, and lists it in the table that has the module `below`.

        Both are whole names, such as `objecttwin.measures.coverage`.
        """
        path = self.source.joinpath(*module.split(".")).with_suffix(".py")
        path.write_text(textwrap.dedent(code).lstrip(), encoding="utf-8")
        line = re.compile(rf'^( +)"{re.escape(below)}",\n', re.MULTILINE)
        (table,) = (one for one in self.source.rglob("*.py") if line.search(one.read_text("utf-8")))
        listed = line.sub(rf'\g<0>\1"{module}",\n', table.read_text("utf-8"), count=1)
        table.write_text(listed, encoding="utf-8")

    def run(self, *arguments, cwd):
        """Runs the copy's `objecttwin` command, which must succeed, and gives what it printed."""
        return self._printed([*COMMAND, *arguments], cwd)

    def finish(self, study):
        """Does all of a study's jobs in one process, and gives what `run --details` prints."""
        command = [sys.executable, "-c", _FINISH, study.save(), study.results]
        return self._printed(command, cwd=Path(__file__).parents[1])

    def _printed(self, command, cwd):
        search_path = filter(None, [str(self.source), os.environ.get("PYTHONPATH")])
        done = subprocess.run(
            [*map(str, command)],
            cwd=cwd,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(search_path)},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout
