"""Which instances get pictures."""

from collections import Counter
from collections.abc import Sequence

from objecttwin.report.results import Row

# With no asset there is only the crop to show, so those take at most one turn in this many.
_TURNS_PER_ABSENT = 4


def to_picture(worst_first: Sequence[Row], most: int) -> list[Row]:
    """The cells take turns, each giving its worst instance that has no picture yet."""
    taken: Counter[tuple[str, str, bool]] = Counter()
    turns = []
    for row in worst_first:
        is_absent = row["status"] in ("missing", "invalid")
        queue = row["domain"], row["generator"], is_absent
        turns.append(taken[queue] * (_TURNS_PER_ABSENT - 1) + 0.5 if is_absent else taken[queue])
        taken[queue] += 1
    order = sorted(range(len(turns)), key=turns.__getitem__)
    return [worst_first[n] for n in sorted(order[:most])]
