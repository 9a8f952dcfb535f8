"""Timing and reporting for benchmarks whose results are ratios within one run."""

import time
from collections.abc import Callable, Mapping


def best_seconds(work: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """The least wall time of each. They take turns, so that other load slows all alike."""
    best = dict.fromkeys(work, float("inf"))
    for _ in range(rounds):
        for name, run in work.items():
            start = time.perf_counter()
            run()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def report(name: str, ratio: float, target: float, *, at_most: bool = False) -> bool:
    """Prints a ratio beside its target, and says whether it is met."""
    met = ratio <= target if at_most else ratio >= target
    bound = "at most" if at_most else "at least"
    print(f"  {name:<28}{ratio:6.2f} times ({bound} {target:g}): {'ok' if met else 'MISSED'}")
    return met
