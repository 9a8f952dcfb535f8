"""Sharing short tasks between threads."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

Task = TypeVar("Task")


@cache
def _helpers(count: int) -> ThreadPoolExecutor:
    """Keeps threads at hand, for calls so short that starting one would show."""
    return ThreadPoolExecutor(count, "objecttwin-render")


if hasattr(os, "register_at_fork"):  # a child has none of its parent's threads
    os.register_at_fork(after_in_child=_helpers.cache_clear)


def share(tasks: Sequence[Task], work: Callable[[Iterator[Task]], None], threads: int) -> None:
    """Runs `work` on up to this many threads, the caller's among them, over one queue of tasks."""
    queue = iter(tasks)
    asked = [_helpers(threads - 1).submit(work, queue) for _ in range(1, min(threads, len(tasks)))]
    try:
        work(queue)
    finally:
        # One that is still busy for another caller would find the queue empty.
        started = [helper for helper in asked if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
