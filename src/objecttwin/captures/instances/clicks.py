"""`clicks`: instances from a few clicks each, which SAM 2.1 carries through the views."""

from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

from pydantic import PositiveInt

from objecttwin.base.errors import InputError
from objecttwin.base.names import Names, some_of
from objecttwin.base.sheets import Row
from objecttwin.captures.capture import Instance, Scan, Source
from objecttwin.captures.domains import Domain
from objecttwin.captures.instances.segmenting import sam, sheet
from objecttwin.captures.instances.segmenting.carrying import KEPT_FRAMES, Carrier, carried_frames
from objecttwin.captures.instances.segmenting.lifting import Surface
from objecttwin.captures.labels import NoInstances, label_of
from objecttwin.captures.reader import Deferred, InstanceSource, Reader
from objecttwin.formats.fields import StudyPath

_LABEL = "Run `objecttwin label STUDY` and click the objects"


class ClickKeys(Domain):
    """Instances from clicks on the colour images."""

    clicks: StudyPath | None = None
    """A sheet of clicks, as `objecttwin label` writes it, in place of labels."""
    click_frames: PositiveInt | None = None
    """Clicked objects are carried through this many evenly spaced frames. By default, 32."""


def _scan(reader: Reader[ClickKeys]) -> Deferred[Scan]:
    path = reader.domain.clicks
    assert path
    _, every_row = sheet.read_rows(path)
    if not every_row:
        fault = "holds no clicks" if path.exists() else "does not exist"
        raise NoInstances(f"{path}: {fault} yet. {_LABEL}.")
    if not (rows := sheet.rows_of_scene(every_row, reader)):
        named = some_of(dict.fromkeys(row.cells["scene"] for row in every_row))
        raise NoInstances(
            f"{path}: has no clicks for the scene {reader.scene}, only for {named}. {_LABEL}, or "
            "`exclude` the scene."
        )
    frames, surface = reader.stream.frames, reader.whole_surface()
    used = {frame.id for frame in carried_frames(frames, reader.domain.click_frames)}
    for row in rows:
        with suppress(InputError):
            used.add(sheet.parse_click(row.cells).frame)
    images = (source for frame in frames if frame.id in used for source in frame.sources)

    def read() -> Scan:
        sam.require_installed()  # before the surface is fused, which takes a while
        up, mesh = reader.up, surface.read()
        instances, notes = _segment(reader, path, rows, Surface(mesh, reader.domain.tolerance_m))
        return Scan(instances, up, mesh, tuple(notes))

    notes = _unknown_scenes(reader, path, every_row)
    return Deferred((*surface.sources, *images, Source(path)), read, notes)


def _unknown_scenes(reader: Reader[ClickKeys], path: Path, rows: list[Row]) -> tuple[str, ...]:
    scenes = reader.list_scenes(reader.domain)
    names, keys = Names([*scenes, *reader.domain.exclude]), {*map(reader.scene_key, scenes)}
    first_lines = {row.cells["scene"]: row.line for row in reversed(rows)}
    return tuple(
        f"{path.name}, line {line}: there is no scene {typed!r}. {names.hint(typed)}"
        for typed, line in first_lines.items()
        if not names.find(typed) and reader.scene_key(typed) not in keys
    )


def _segment(
    reader: Reader[ClickKeys], path: Path, rows: list[Row], surface: Surface
) -> tuple[list[Instance], list[str]]:
    frames = {frame.id: frame for frame in reader.stream.frames}
    clicks: dict[str, list[sheet.Click]] = {}
    labels, places, faults = (dict[str, str]() for _ in range(3))
    notes = []
    for row in rows:
        name, place = row.cells["instance"], f"{path.name}, line {row.line}"
        if name:
            clicks.setdefault(name, [])
            places.setdefault(name, place)
        if (label := row.cells.get("label")) and labels.setdefault(name, label) != label:
            notes.append(f"{place}: {name} is a {labels[name]} above, so {label} is passed over.")
        try:
            sheet.require_usable(click := sheet.parse_click(row.cells), frames)
        except InputError as error:
            notes.append(f"{place}: {error}.")
            faults.setdefault(name, f"{place}: {error}")
        else:
            clicks[name].append(click)
    segmenter = sam.Sam(reader.weights or sam.fetch())
    proposer = lru_cache(KEPT_FRAMES)(lambda frame: segmenter(frames[frame].read_color()))
    carrier = Carrier(surface, reader.stream.frames, proposer, reader.domain.click_frames)
    prompts = {name: sheet.prompts_of(clicks[name]) for name in sorted(clicks)}
    carried = dict(zip(prompts, carrier.carry_all([*prompts.values()]), strict=True))
    owners = surface.settle([one.claim for one in carried.values()])
    instances = []
    for at, (name, one) in enumerate(carried.items()):
        piece, reason = surface.mesh.select(owners == at), None
        if not piece.has_area and (clicks[name] or name not in faults):
            cause = (
                "other objects took all of" if len(one.claim.faces) else "no surface is found for"
            )
            reason = f"{places[name]}: {cause} {name}. Click on it elsewhere"
            notes.append(f"{reason}.")
        elif not piece.has_area:
            reason = faults[name]
        label, mask_in = labels.get(name) or label_of(name), partial(carrier.mask_in, one)
        instances.append(Instance(name, label, piece, left_out=reason, mask_in=mask_in))
    return instances, notes


INSTANCE_SOURCE = InstanceSource(
    ClickKeys,
    lambda reader: [path for path in [reader.domain.clicks] if path],
    _scan,
    extras=("open3d", *sam.EXTRAS),
)
