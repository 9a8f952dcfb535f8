"""The instances on which generators are ranked, in one domain or in all."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from objecttwin.base.names import counted, listed, some_of
from objecttwin.formats.tables.terms import STATUSES
from objecttwin.geometry.arrays import Mask
from objecttwin.stats.cells import Cell
from objecttwin.stats.intervals import Sample, Values
from objecttwin.stats.ranked_by import RankedBy, is_given

_ABSENT = -1  # the status of a generator that has an asset, but not at the endpoint


@dataclass(frozen=True)
class Entry:
    """One generator's value, novel value and index in `STATUSES`, for each instance."""

    values: Values
    novel: Values
    statuses: NDArray[np.int64]

    def count(self, members: Mask, *statuses: str) -> int:
        return int(np.isin(self.statuses[members], [*map(STATUSES.index, statuses)]).sum())


@dataclass(frozen=True)
class Contest:
    """Every array has one element an instance, scene after scene."""

    entries: dict[str, Entry]  # by generator
    scene_index: NDArray[np.int64]
    labels: NDArray[np.object_]
    has_novel: Mask
    remarks: Sequence[str] = ()
    one_frame: Collection[str] = ()  # the generators that saw only some instances, and sit it out

    @cached_property
    def ranked(self) -> list[str]:
        """The generators that have any value. One with none would leave no instance in common."""
        names = (name for name in self.entries if name not in self.one_frame)
        return [name for name in names if not np.isnan(self.entries[name].values).all()]

    @cached_property
    def common(self) -> Mask:
        """The instances for which all of those have a value."""
        if not self.ranked:
            return np.zeros(len(self.scene_index), bool)
        known: Mask = ~np.isnan(np.sum([self.entries[name].values for name in self.ranked], axis=0))
        return known

    @cached_property
    def common_novel(self) -> Mask:
        known = ~np.isnan([self.entries[name].novel for name in self.ranked]).any(axis=0)
        members: Mask = self.common & self.has_novel & known
        return members

    def sample(self, values: Values, members: Mask) -> Sample:
        scenes, sizes = np.unique(self.scene_index[members], return_counts=True)
        why_empty = None if len(scenes) else "No instance has a value for every generator."
        return Sample(values[members], tuple(map(str, scenes)), tuple(sizes.tolist()), why_empty)


def domain_contest(cells: Sequence[Cell], by: RankedBy, is_in_frame: bool = False) -> Contest:
    """Lines up one domain's cells: on every instance, or on those that all generators saw."""
    first, novel = cells[0], f"novel_{by.measure.name}"
    size, is_taken = len(first.scene_index), by.is_taken(cells)
    unknown, has_novel, entries = np.full(size, np.nan), np.zeros(size, bool), {}
    for cell in cells:
        entry = Entry(unknown, unknown, np.full(size, _ABSENT))
        if rows := by.rows(cell):
            statuses = np.argmax([rows.has_status(one) for one in STATUSES], axis=0)
            values = by.values(cell, by.measure.name) if is_taken else unknown
            entry = Entry(values, unknown, statuses)
            if is_taken and by.measure.is_by_view:
                entry = Entry(values, by.values(cell, novel), statuses)
                if cell.in_frame is None or is_in_frame:
                    has_novel |= is_given(rows, novel)
        entries[cell.generator] = entry
    # A lost asset has a value on novel views even where there are none, so others must vouch.
    if has_novel.any():
        has_novel |= is_given(first.scan, novel)
    frames = {cell.generator: cell.in_frame for cell in cells if cell.in_frame is not None}
    if not is_in_frame:
        return Contest(entries, first.scene_index, _labels(cells), has_novel, one_frame=[*frames])
    seen = np.all([np.ones(size, bool), *frames.values()], axis=0)
    entries = {
        name: Entry(one.values[seen], one.novel[seen], one.statuses[seen])
        for name, one in entries.items()
    }
    remarks = [_in_frame_remark(frames)] if frames else []
    return Contest(entries, first.scene_index[seen], _labels(cells)[seen], has_novel[seen], remarks)


def _in_frame_remark(generators: Collection[str]) -> str:
    return f"Compared only on the instances in the frame that {listed(sorted(generators))} saw."


def _labels(cells: Sequence[Cell]) -> NDArray[np.object_]:
    """Takes each instance's label from its scan's row, or else from the first row that has one."""
    labels = np.full(len(cells[0].scene_index), "", object)
    for rows in (cells[0].scan, *(rows for cell in cells for rows in cell.endpoints.values())):
        column = rows.table["label"]
        if column.null_count < len(column) and not labels.all():
            labels = np.where(labels == "", column.fill_null("").to_numpy(), labels)
    return labels


def overall_contest(domains: dict[str, Contest], by: RankedBy) -> Contest:
    """Pools the domains that have the measure. Two domains share no scene, whatever its name."""
    generators = sorted({name for one in domains.values() for name in one.entries})
    used = {name: one for name, one in domains.items() if one.ranked} or domains
    remarks = [*dict.fromkeys(remark for one in used.values() for remark in one.remarks)]
    if left_out := [name for name in domains if name not in used and len(domains[name].labels)]:
        remarks.append(f"Left out, for lack of values: {some_of(left_out, 3)}.")
    entries = {}
    for generator in generators:
        parts = [one.entries.get(generator) or _skipped(one, by) for one in used.values()]
        entries[generator] = Entry(
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.novel for part in parts]),
            np.concatenate([part.statuses for part in parts]),
        )
        if skipped := [name for name, one in used.items() if generator not in one.entries]:
            size = counted(sum(len(used[name].labels) for name in skipped), "instance")
            remarks.append(f"{generator} has no rows in {some_of(skipped, 3)}: {size} missing.")
    starts = np.cumsum([0, *(one.scene_index.max(initial=0) + 1 for one in used.values())])
    return Contest(
        entries,
        np.concatenate([one.scene_index + starts[n] for n, one in enumerate(used.values())]),
        np.concatenate([one.labels for one in used.values()]),
        np.concatenate([one.has_novel for one in used.values()]),
        remarks,
        {name for one in domains.values() for name in one.one_frame},
    )


def _skipped(domain: Contest, by: RankedBy) -> Entry:
    """Gives the entry of a generator with no rows in a domain: every asset is missing."""
    size, lost = len(domain.labels), by.measure.lost
    values = np.full(size, lost if lost is not None and domain.ranked else np.nan)
    return Entry(values, values, np.full(size, STATUSES.index("missing")))
