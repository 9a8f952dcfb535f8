"""A batch: the jobs that one process does in turn. Snakemake knows it as one job."""

from dataclasses import asdict, dataclass
from typing import Self

from objecttwin.base.files import read_json, write_json
from objecttwin.base.needs import Needs
from objecttwin.formats.job_names import JobName
from objecttwin.formats.layout import Layout
from objecttwin.jobs.plans import FORMAT_VERSION, Plan, Task


@dataclass(frozen=True)
class Batch:
    name: JobName
    plans: list[Plan[Task]]
    after: list[str]  # the batches that it follows
    reads: list[str]
    needs: Needs  # of all its jobs together
    group: str | None  # on a cluster, a group's batches are submitted several at a time

    def write(self, layout: Layout) -> None:
        plans = [[plan.name, plan.task, plan.after] for plan in self.plans]
        content = vars(self) | {"plans": plans, "needs": asdict(self.needs)}
        write_json(layout.plan(self.name), {"format_version": FORMAT_VERSION, "batch": content})

    @classmethod
    def read(cls, layout: Layout, name: JobName) -> Self:
        content = read_json(layout.plan(name), FORMAT_VERSION)["batch"]
        plans = [
            Plan(JobName(job), task, {JobName(earlier): after[earlier] for earlier in after})
            for job, task, after in content["plans"]
        ]
        return cls(**content | {"name": name, "plans": plans, "needs": Needs(**content["needs"])})
