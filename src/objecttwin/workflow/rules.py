"""What a rule asks about its jobs: their inputs, resources, group and environment."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from snakemake.io import ancient, apply_wildcards

from objecttwin.base.packaged import WORKFLOW_ROOT
from objecttwin.jobs.plans import Batch

if TYPE_CHECKING:
    from objecttwin.workflow.wiring import Wiring


class Jobs:
    """The jobs of one rule. `pattern`, with the rule's wildcards filled in, names a batch."""

    def __init__(self, wiring: "Wiring", rule: str, pattern: str) -> None:
        self._wiring, self._rule, self.pattern = wiring, rule, pattern
        self.names = re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", pattern))
        self.log = str(wiring.layout.log(pattern))

    def outputs_of(self, batch: str) -> list[str]:
        """Lists a batch's outputs; none if it is another rule's."""
        if not (match := self.names.fullmatch(batch)):
            return []
        outputs = self._wiring.workflow.get_rule(self._rule).output
        return [apply_wildcards(str(output), match.groupdict()) for output in outputs]

    def after(self, *rules: str) -> Callable[[Any], list[str]]:
        """Makes an input function for what those rules wrote for a job, less the CSV twins.

        Only a listing's time counts, so that a table which a user edits starts no job.
        """
        return lambda wildcards: [
            output if output.endswith(".txt") else ancient(output)
            for earlier in self._batch(wildcards).after
            for rule in rules
            for output in self._wiring.rules[rule].outputs_of(earlier)
            if not output.endswith(".csv")
        ]

    def users_files(self, wildcards: Any) -> list[str]:
        """Lists the folders that a job reads. The planner watches them, so Snakemake need not."""
        folders = self._batch(wildcards).reads
        return [ancient(one) for one in folders if one == literal(one) and Path(one).exists()]

    @property
    def resources(self) -> dict[str, Any]:
        """Memory and time double with each attempt."""
        needs, partition = lambda at: self._batch(at).needs, os.environ.get("SBATCH_PARTITION")
        gpu_partition = os.environ.get("OBJECTTWIN_GPU_PARTITION")
        resources = {
            "mem_mb": lambda wildcards, attempt: needs(wildcards).mem_mb * 2 ** (attempt - 1),
            "runtime": lambda wildcards, attempt: needs(wildcards).minutes * 2 ** (attempt - 1),
            "gpu": lambda wildcards: 1 if needs(wildcards).gpu else None,
            # Or a profile's default would take the place of mem_mb, and never grow.
            "mem_mb_per_cpu": lambda wildcards: None,
            "at_once": 1,  # the profile limits how many of a group's jobs run side by side
            # The Slurm plugin would override sbatch's own variables with its guesses.
            "slurm_account": os.environ.get("SBATCH_ACCOUNT"),
            "slurm_partition": (gpu_partition or partition)
            and (lambda wildcards: (needs(wildcards).gpu and gpu_partition) or partition),
        }
        return {name: value for name, value in resources.items() if value}

    def threads(self, wildcards: Any) -> int:
        return self._batch(wildcards).needs.threads

    def group(self, wildcards: Any) -> str | None:
        return self._batch(wildcards).group

    def environment(self, wildcards: Any) -> str:
        """Chooses the file of envs/ that has the job's libraries."""
        batch = self._batch(wildcards)
        name = "cuda" if batch.needs.gpu else "base"
        if "transformers" in batch.plans[0].task.get("extras", ()):
            name = "controls"
        return literal(str(WORKFLOW_ROOT / "envs" / f"{name}.yaml"))

    def _batch(self, wildcards: Any) -> Batch:
        return self._wiring.batch(self.pattern.format(**wildcards))


def literal(text: str) -> str:
    """Escapes a string in which Snakemake fills in braces."""
    return text.replace("{", "{{").replace("}", "}}")
