"""Progress on the terminal, or as a few lines in a log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function to call with how many are done, and of how many."""
    console = Console(stderr=True, highlight=False)
    columns = title, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task, tenths_told = bar.add_task(title, total=None), -1

        def show(done: int, total: int) -> None:
            nonlocal tenths_told
            bar.update(task, completed=done, total=total)
            if bar.disable and (tenths := 10 * done // max(total, 1)) > tenths_told:
                console.print(f"{title}: {done} of {total}")
                tenths_told = tenths

        yield show
