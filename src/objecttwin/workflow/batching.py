"""Putting planned jobs into batches, since loading numba, torch or CUDA takes longer than most.

A batch is one step's jobs for a run of a domain's scenes. It is named as its first job is, with
the count of the others: `score/DOMAIN/SCENE+and_7_more/GENERATOR`.
"""

import math
import re
from bisect import bisect_left
from dataclasses import replace
from functools import cache

from objecttwin.base.needs import Needs
from objecttwin.formats.job_names import JobName, job_name
from objecttwin.jobs.plans import Batch
from objecttwin.steps.planner import Planner

_OTHERS = re.compile(r"\+and_\d+_more")  # which no escaped id holds
# A job that gathers more is not small. In a group, Snakemake would also go through all of its
# inputs each time that one of them is finished.
_FEW_JOBS = 200


class Batcher:
    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self._of_job: dict[JobName, Batch] = {}
        self._n_gathered = cache(self._count_gathered)

    def named(self, name: JobName) -> Batch:
        return self._batch_of(name if name.step == "cell" else JobName(_OTHERS.sub("", name)))

    def _batch_of(self, job: JobName) -> Batch:
        if job not in self._of_job:
            name, jobs = self._members(job)
            plans, draft = [*map(self._planner.plan, jobs)], self._planner.drafts[job]
            earlier = {one.name: one for plan in plans for one in map(self._batch_of, plan.after)}
            n_gathered = self._n_gathered(job) if draft.needs.mem_mb_per_job else 0
            needs = replace(
                draft.needs,
                mem_mb=math.ceil(draft.needs.mem_mb + draft.needs.mem_mb_per_job * n_gathered),
                minutes=draft.needs.minutes * len(jobs),
            )
            group = _group(needs, n_gathered, [*earlier.values()])
            batch = Batch(name, plans, [*earlier], [*map(str, draft.reads)], needs, group)
            self._of_job |= dict.fromkeys(jobs, batch)
        return self._of_job[job]

    def _members(self, job: JobName) -> tuple[JobName, list[JobName]]:
        """Gives the name of the job's batch, and the jobs in it."""
        task = self._planner.plan(job).task
        if "scene" not in task:
            return job, [job]
        scenes = self._planner.scenes(task["domain"]).used
        size = self._planner.drafts[job].needs.batch
        first = bisect_left(scenes, task["scene"]) // size * size
        # The scene is the last id, or the last before the generator.
        tail = [task["generator"]] if "generator" in task else []
        head = job.step, *job.ids[: -1 - len(tail)]
        jobs = [job_name(*head, scene, *tail) for scene in scenes[first : first + size]]
        start = job_name(*head, scenes[first])
        others = f"+and_{len(jobs) - 1}_more" if jobs[1:] else ""
        return JobName(start + others + jobs[0].removeprefix(start)), jobs

    def _count_gathered(self, job: JobName) -> int:
        """Counts the jobs of single scenes whose rows reach this one."""
        plan = self._planner.plan(job)
        return 1 if "scene" in plan.task else sum(map(self._n_gathered, plan.after))


def _group(needs: Needs, n_gathered: int, earlier: list[Batch]) -> str | None:
    """Chooses the group in which a cluster is given the batch, if it is small enough for one.

    A group with jobs both before and after some other job would wait for itself.
    """
    if needs.mem_mb_per_job:
        return "statistics" if n_gathered <= _FEW_JOBS else None
    is_generated = any(one.name.step == "generate" or one.group == "generated" for one in earlier)
    # GPU jobs keep to themselves, so that no GPU waits for work on the CPU.
    group = "gpu" if needs.gpu else "generated" if is_generated else "scenes"
    follows_other = any(
        (one.name.step == "control" or one.group == "gpu") and one.group != group for one in earlier
    )
    return None if needs.batch == 1 or follows_other else group
