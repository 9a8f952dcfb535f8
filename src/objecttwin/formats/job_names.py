"""Jobs' names, which are also the paths of their records and logs."""

from objecttwin.base.names import from_wildcard, wildcard


class JobName(str):
    """A step and the ids that it works on, such as `score/DOMAIN/SCENE/GENERATOR`."""

    __slots__ = ()

    @property
    def step(self) -> str:
        return self.partition("/")[0]

    @property
    def ids(self) -> tuple[str, ...]:
        """The ids as the study has them."""
        parts = self.split("/")[1:]
        return tuple(parts if self.step == "cell" else map(from_wildcard, parts))


def job_name(step: str, *ids: str) -> JobName:
    """Names a job. Ids are escaped, except a cell's, which keeps the plain names of its folder."""
    return JobName("/".join([step, *(ids if step == "cell" else map(wildcard, ids))]))


INVENTORY, TABLES, SENSITIVITY = JobName("inventory"), JobName("tables"), JobName("sensitivity")
PICTURES, REPORT = JobName("pictures"), JobName("report")
# The steps that only make tables of what is stored.
TABLING_STEPS = ("inventory", "cell", "tables", "sensitivity")
# The job that calls web services. It has no record: those after it record what they were given.
ORDER = JobName("order")
# The scene benchmark's last job.
BENCH = JobName("bench_summary")
