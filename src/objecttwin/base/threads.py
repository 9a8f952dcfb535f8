"""Doing a job's instances side by side, with the outcome of doing them in turn."""

import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_order(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    threads: int,
    share_of: Callable[[Item], float] = lambda _: 0,
) -> Generator[Result, None, None]:
    """Yields each item's result, or raises its error, while threads work on those that follow.

    `share_of` gives an item's share of the memory. The shares at work add up to 1 at most, but for
    an item that goes alone. A failure, or closing the generator, drops what has not begun.
    """
    if min(threads, len(items)) <= 1:
        yield from map(work, items)
        return
    at_work: list[float] = []
    one_ended, next_in_line, is_over = threading.Condition(), threading.Lock(), False

    def in_its_turn(item: Item) -> Result:
        share = share_of(item)
        with next_in_line, one_ended:
            one_ended.wait_for(lambda: not at_work or sum(at_work) + share <= 1)
            if is_over:
                raise CancelledError
            at_work.append(share)
        try:
            return work(item)
        finally:
            with one_ended:
                at_work.remove(share)
                one_ended.notify()

    pool = ThreadPoolExecutor(threads, "objecttwin-instance")
    try:
        waiting = [pool.submit(copy_context().run, in_its_turn, item) for item in items]
        while waiting:
            yield waiting.pop(0).result()
    finally:
        is_over = True
        pool.shutdown(cancel_futures=True)


def threads_each(threads: int, n_items: int) -> int:
    """Gives the threads that each item may use for itself, where there are more than items."""
    return max(threads // max(n_items, 1), 1)
