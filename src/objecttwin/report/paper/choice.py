"""Which objects the qualitative figure shows."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from objecttwin.base.errors import InputError
from objecttwin.base.names import Names, some_of
from objecttwin.report.objects import Object

RULES = ("best", "median", "worst")
LISTED = "listed"


def choose(
    worst_first: Sequence[Object], baselines: Collection[str], asked: Sequence[str]
) -> dict[Object, str]:
    """Gives each row's object and its rule, or `LISTED`. A rule that is repeated takes the next.

    Rules go by the objects for which the most generators have an asset, or the worst would be
    a row of blanks.
    """

    def n_assets(one: Object) -> int:
        return sum(not one.is_absent(name) for name in one.contenders(baselines))

    counts = sorted(filter(None, map(n_assets, worst_first)), reverse=True)
    least = min(counts[: len(asked)], default=0)  # as many as still fill the rows
    pool = [one for one in worst_first if n_assets(one) >= least]
    middle = sorted(range(len(pool)), key=lambda at: abs(at - (len(pool) - 1) / 2))
    queues = {"best": pool[::-1], "median": [pool[at] for at in middle], "worst": pool}
    named = {word: _named(worst_first, word) for word in asked if word.lower() not in RULES}
    taken: dict[int, Object] = {}
    # The median gives way to the others, in a study of two objects.
    for at, word in sorted(enumerate(asked), key=lambda entry: entry[1].lower() == "median"):
        free = (one for one in queues.get(word.lower(), ()) if one not in named.values())
        if one := named.get(word) or next((one for one in free if one not in taken.values()), None):
            taken[at] = one
    return {taken[at]: LISTED if asked[at] in named else asked[at].lower() for at in sorted(taken)}


def _named(objects: Sequence[Object], typed: str) -> Object:
    """Finds DOMAIN/SCENE/INSTANCE, or an end of it that only one object has."""
    by_name = defaultdict(list)
    for one in objects:
        for start in range(3):
            by_name["/".join(one.place[start:])].append(one)
    found = by_name[Names([*RULES, *by_name]).require(typed, "`report.figure`: no object is named")]
    if len(found) != 1:
        choices = some_of(sorted("/".join(one.place) for one in found) or RULES, 3)
        raise InputError(f"`report.figure`: {typed!r} names no one object. Write one of {choices}.")
    return found[0]
