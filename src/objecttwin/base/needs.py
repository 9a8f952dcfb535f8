"""What a job asks of a machine."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Needs:
    """Memory and minutes are for one scene, at the first attempt. Each retry doubles both."""

    mem_mb: int
    minutes: int
    mem_mb_per_job: float = 0  # more, for each job whose rows this one gathers
    gpu: bool = False
    # The most scenes that one process takes in turn. A power of two, so that the batches of
    # different steps end at the same scenes.
    batch: int = 1
    threads: int = 1
