"""The objects as the page shows them: in order, with their causes, pictures and models."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from objecttwin.formats.tables.terms import ANCHOR, SCAN
from objecttwin.report.faults import KINDS, causes_of
from objecttwin.report.objects import Basis, Key, Object, worst_first
from objecttwin.report.results import Results
from objecttwin.stats.ranking_wording import by_scope

_EXAMPLES = 4
_AS_GIVEN = "as_given"


def address_of(one: Object) -> str:
    """Names the object in the page's address."""
    return "/".join(part.replace("%", "%25").replace("/", "%2F") for part in one.place)


class Catalogue:
    """`pictures` and `models` have the stems of those files."""

    def __init__(
        self, results: Results, pictures: Mapping[Key, str], models: Mapping[Key, str]
    ) -> None:
        self.results, self.pictures, self.models = results, pictures, models
        ranking = results.rows("ranking")
        self.basis = Basis.of(ranking)
        self.objects = worst_first(
            results.rows("instances"), self.basis, results.baselines, results.bounds
        )
        self.causes = causes_of(results)
        self.measures = [self.basis.measure]
        self.measures += [one for one in results.listed_measures if one != self.basis.measure]
        ranked = [row["generator"] for _, rows in by_scope(ranking) for row in rows]
        every = (name for one in self.objects for name in one.assets)
        self.generators = sorted(
            dict.fromkeys([*ranked, *every]), key=results.baselines.__contains__
        )

    @property
    def n_pictured(self) -> int:
        return sum(key[3] == SCAN for key in self.pictures)

    def column(self, one: Object, name: str) -> int:
        """Gives the tile of an asset's overlays that shows the ranking's endpoint, or the first."""
        endpoints = [*one.assets[name]]
        return endpoints.index(self.basis.endpoint) if self.basis.endpoint in endpoints else 0

    def cause_counts(self) -> dict[str | None, dict[str, int]]:
        """Counts each generator's objects by cause. None is for those with no fault."""
        counts = Counter((cause.kind, key[3]) for key, cause in self.causes.items())
        return {
            kind: {name: counts[kind, name] for name in self.generators}
            for kind in (None, *KINDS)
            if kind is None or any(counts[kind, name] for name in self.generators)
        }

    def examples(self) -> list[dict[str, Any]]:
        """Gives a few of the worst pictured assets: each cause's worst, then the next ones."""
        faulty = [
            (one, name)
            for one in self.objects
            for name in one.contenders(self.results.baselines)
            if (*one.place, name) in self.pictures and self.causes[*one.place, name].kind
        ]
        faulty.sort(key=lambda entry: -entry[0].loss(entry[1:], self.basis))
        seen: Counter[str | None] = Counter()
        turns: dict[Object, tuple[int, str]] = {}
        for one, name in faulty:
            if one not in turns:
                kind = self.causes[*one.place, name].kind
                turns[one] = seen[kind], name
                seen[kind] += 1
        chosen = sorted(turns, key=lambda one: turns[one][0])[:_EXAMPLES]
        return [self._example(one, turns[one][1]) for one in chosen]

    def _example(self, one: Object, name: str) -> dict[str, Any]:
        cause, endpoints = self.causes[*one.place, name], [*one.assets[name]]
        endpoint = endpoints[self.column(one, name)]
        if cause.kind == "badly placed":  # which a fit would hide
            endpoint = _AS_GIVEN if _AS_GIVEN in endpoints else ANCHOR
        return {
            "address": {"id": address_of(one), "at": endpoint},
            "place": one.place,
            "generator": name,
            "endpoint": endpoint,
            "cause": cause,
            "stem": self.pictures[*one.place, name],
            "column": endpoints.index(endpoint),
        }
