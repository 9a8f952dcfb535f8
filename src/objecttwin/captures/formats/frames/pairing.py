"""Joining a `frames` scene's colour, poses and intrinsics to its frames, under `pair_by`."""

import math
import re
from collections.abc import Collection, Mapping
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

from objecttwin.base.errors import InputError
from objecttwin.captures.files.cameras import Labels
from objecttwin.captures.folders import MICROSECONDS_PER_S, by_number
from objecttwin.captures.formats.frames.images import Series
from objecttwin.captures.formats.frames.keys import FramesDomain
from objecttwin.captures.pairing import complete_frames, nearest

T = TypeVar("T")


def share_names(first: Collection[int], second: Collection[int]) -> bool:
    """Tells whether one set of numbers is a selection from the other, and neither a mere count."""
    fewer, more = sorted((first, second), key=len)
    return {*fewer} < {*more} and all(max(one) - min(one) >= len(one) for one in (fewer, more))


def numbered_rows(path: Path, names: list[str], *, timed: bool) -> dict[int, int]:
    """Gives a file's rows by the number in the name that it gives each."""
    # A name such as 1305031102.16 must not lose its end for a suffix.
    files = [Path(name if re.search(r"\.[A-Za-z]\w*$", name) else f"{name}.x") for name in names]
    try:
        numbered = by_number(files, timed=timed)
    except InputError as error:
        raise InputError(
            f"{path}: the names or ids of its frames do not each hold a number of their own. "
            "Correct or remove them."
        ) from error
    rows = {file: row for row, file in enumerate(files)}
    return {number: rows[file] for number, file in numbered.items()}


class Pairing:
    """The frames are the images of `lead`: the depth, or the colour where there is none."""

    def __init__(self, domain: FramesDomain, folder: Path, lead: Series, colors: Series) -> None:
        self._domain, self._folder, self._lead, self._colors = domain, folder, lead, colors
        self.ids = [*lead.files]
        self.notes: list[str] = []
        if domain.pair_by == "time" and lead.only_file:
            raise InputError(
                f"{lead.only_file}: its frames have no times, which `pair_by: time` needs. Set "
                "`pair_by: order`, with one pose for each."
            )
        # Under `order`, the lists by which other files can be ranked.
        self._rankings = [self.ids]
        if not (lead.only_file or colors.only_file) and share_names(lead.files, colors.files):
            self._rankings.append([*colors.files])

    def of_files(self, paths: list[Path], key: str, offset: int = 0) -> dict[int, Path]:
        """Gives each frame its own of these numbered files."""
        return self._paired(by_number(paths, timed=self._domain.pair_by == "time"), key, offset)

    def of_colors(self) -> dict[int, int]:
        """Gives each frame the number of its colour image."""
        numbers = {number: number for number in self._colors.files}
        if self._colors is self._lead:
            return numbers
        if self._colors.only_file:
            return self._of_video(self._colors.only_file, len(numbers))
        if self._domain.pair_by == "order" and len(self._rankings) > 1:
            return numbers
        return self._paired(numbers, "color")

    def of_rows(
        self, path: Path, count: int, labels: Labels, key: str, *, needs_times: bool = False
    ) -> dict[int, int]:
        """Gives each frame its row of a file that has an entry a frame, such as a trajectory."""
        pair_by = self._domain.pair_by
        if pair_by == "time" and labels.times_s is not None:
            times = labels.times_s.tolist()
            if not all(math.isfinite(time * MICROSECONDS_PER_S) for time in times):
                raise InputError(f"{path}: one of its times is no number of seconds. Correct it.")
            rows = {round(time * MICROSECONDS_PER_S): row for row, time in enumerate(times)}
        elif labels.names:
            rows = numbered_rows(path, labels.names, timed=pair_by == "time")
        elif pair_by == "time":
            raise InputError(f"{path}: holds no times, which `pair_by: time` needs.")
        elif pair_by == "id" and needs_times:
            raise InputError(
                f"{path}: a TUM trajectory has times, not frame ids. Set `pair_by: time`, or "
                f"`pair_by: order` if it has one line for each {self._lead.kind} image."
            )
        else:
            self._require_fitting_rows(path, count, "poses" if key == "poses" else "cameras")
            rows = {row: row for row in range(count)}
        return self._paired(rows, key, self._domain.pose_offset or 0)

    def complete(
        self, posed: Collection[int], partners: Mapping[str, Collection[int]]
    ) -> list[int]:
        """Lists the frames that have a pose and every partner, such as a "colour image"."""
        domain, files, kind = self._domain, self._lead.files, self._lead.kind
        fix = "Check `pair_by` and the globs, and restore what is missing"
        # Clocks never quite agree, and an offset leaves that many frames at one end with no pose.
        skip = domain.skip_unpaired or domain.pair_by == "time"
        offset = domain.pose_offset or 0
        end = self.ids[-offset:] if offset > 0 else self.ids[:-offset]
        shifted = files.keys() - posed <= set(end)
        ids = complete_frames(
            files, {"pose": posed}, self.notes, skip=skip or shifted, fix=fix, kind=kind
        )
        files = {frame: files[frame] for frame in ids}
        return complete_frames(files, partners, self.notes, skip=skip, fix=fix, kind=kind)

    def _paired(self, offered: Mapping[int, T], key: str, offset: int = 0) -> dict[int, T]:
        """Picks what each frame takes of these, which are sorted."""
        ids, pair_by = self.ids, self._domain.pair_by
        if pair_by == "time":
            return nearest(ids, offered, self._domain.max_time_gap_s * MICROSECONDS_PER_S)
        if pair_by == "id":
            return {frame: offered[frame + offset] for frame in ids if frame + offset in offered}
        fitting = [one for one in self._rankings if len(offered) in (len(one), len(one) + offset)]
        if not fitting:
            raise InputError(
                f"{self._folder}: `{self._lead.key}` gives {len(ids)} frames and `{key}` gives "
                f"{len(offered)}, but `pair_by: order` needs as many of each. Restore what is "
                "missing, or use `pair_by: id`."
            )
        ranked = dict(enumerate(offered.values(), -offset))
        taken = {frame: ranked[rank] for rank, frame in enumerate(fitting[0]) if rank in ranked}
        return {frame: taken[frame] for frame in ids if frame in taken}

    def _ends_with(self, count: int) -> bool:
        """Tells whether the frames start at 0, and no more entries follow than their spacing."""
        # More than that suggests that the images were renumbered.
        spacing = max((b - a for a, b in pairwise(self.ids)), default=1)
        return self.ids[0] == 0 and count <= self.ids[-1] + spacing

    def _require_fitting_rows(self, path: Path, count: int, what: str) -> None:
        domain, first, last = self._domain, self.ids[0], self.ids[-1]
        fits = self._ends_with(count) and (last < count or domain.skip_unpaired)
        if domain.pair_by == "id" and domain.pose_offset is None and not fits:
            raise InputError(
                f"{path}: its {what} are numbered 0 to {count - 1}, but the {len(self.ids)} "
                f"{self._lead.kind} images {first} to {last}. Set `pair_by: order` if there is one "
                "pose for each image, `pose_offset: -1` if the first pose is frame 1's, or "
                "`pose_offset: 0` if pose n is frame n's."
            )

    def _of_video(self, path: Path, count: int) -> dict[int, int]:
        ids, first, last = self.ids, self.ids[0], self.ids[-1]
        is_by_id, is_as_long = self._domain.pair_by == "id", count == len(ids)
        if is_as_long and not is_by_id:  # a video has no clock to pair by
            return dict(zip(ids, range(count), strict=True))
        fault = f"has {count} frames, and `depth` gives {len(ids)}, numbered {first} to {last}"
        if is_by_id and not (self._ends_with(count) and last < count):
            if is_as_long and last >= count:
                raise InputError(f"{path}: {fault}. Set `pair_by: order` to join them in turn.")
            if not self._domain.skip_unpaired:
                raise InputError(
                    f"{path}: {fault}. If a frame was dropped, all later colour would be wrong. "
                    "Restore the video, or set `skip_unpaired: true` if its frame n, from 0, is "
                    "depth image n's."
                )
            self.notes.append(f"{path.name} {fault}. Its frame n is taken for depth image n's.")
        elif not is_by_id:
            raise InputError(
                f"{path}: {fault}, but `pair_by: {self._domain.pair_by}` needs as many of each. "
                "Restore what is missing, or use `pair_by: id`."
            )
        return {frame: frame for frame in ids if frame < count}
