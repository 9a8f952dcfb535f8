"""The scene that the page has open: its state, its pictures, and changes to its clicks."""

from collections.abc import Mapping
from functools import cache
from threading import RLock
from typing import Any

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.captures.instances.segmenting import sheet
from objecttwin.captures.instances.segmenting.carrying import Carrier, carried_frames, clicked_mask
from objecttwin.captures.instances.segmenting.lifting import Surface
from objecttwin.captures.instances.segmenting.prompts import Segmenter
from objecttwin.captures.instances.segmenting.sheet import Click
from objecttwin.captures.reader import Reader
from objecttwin.geometry.arrays import Floats, Pixels
from objecttwin.labelling import pictures
from objecttwin.labelling.editing import Editor
from objecttwin.labelling.workers import Clicks, Encoder, Lifter

_NOTHING = np.zeros((1, 1, 4), np.uint8)


class OpenScene:
    def __init__(
        self, reader: Reader[Any], editor: Editor, segmenter: Segmenter, lock: RLock
    ) -> None:
        """`lock` is held by all who read or change any sheet."""
        self._reader, self._editor, self._lock = reader, editor, lock
        self._frames = {frame.id: frame for frame in reader.stream.frames}
        if not self._frames:
            raise InputError(f"{reader.folder}: no frame has a finite pose. Check the poses.")
        pool = carried_frames(reader.stream.frames, reader.domain.click_frames)
        self._fault_of = cache(self._find_fault)
        self._colours: dict[str, pictures.Colour] = {}  # also of those that are gone
        self._names: set[str] = set()
        self._up: Floats = np.zeros(3)
        self._encoder = Encoder(self._frames, segmenter, [frame.id for frame in pool])
        self._lifter = Lifter(self._open_carrier)

    def close(self, wait: bool = False) -> None:
        for worker in (self._encoder, self._lifter):
            worker.close()
        for worker in (self._encoder, self._lifter) if wait else ():
            worker.join()

    def _open_carrier(self) -> Carrier:
        reader, domain = self._reader, self._reader.domain
        self._up = reader.up
        surface = Surface(reader.whole_surface().read(), domain.tolerance_m)
        return Carrier(surface, reader.stream.frames, self._encoder.proposer, domain.click_frames)

    def _find_fault(self, click: Click) -> str | None:
        try:
            sheet.require_usable(click, self._frames)
        except InputError as error:
            return str(error)
        return None

    def _objects(self) -> tuple[dict[str, Clicks], list[str]]:
        """Gives each object's usable clicks, and what is wrong with the other rows."""
        objects: dict[str, Clicks] = {}
        faults = []
        with self._lock:
            for row in self._editor.rows:
                if name := row.cells["instance"]:
                    objects.setdefault(name, ())
                try:
                    if fault := self._fault_of(click := sheet.parse_click(row.cells)):
                        raise InputError(fault)
                    objects[name] += (click,)
                except InputError as error:
                    faults.append(f"{self._editor.path.name}, line {row.line}: {error}.")
            for name in [name for name in objects if name not in self._names]:
                taken = [self._colours[other] for other in self._names & objects.keys()]
                self._colours[name] = min(pictures.COLOURS, key=taken.count)
                self._names.add(name)
            self._names &= objects.keys()
            self._lifter.want(objects)
        return objects, faults

    def frame_ids(self) -> list[str]:
        return [str(frame) for frame in self._frames]  # a time is too long for JavaScript

    def state(self) -> dict[str, Any]:
        objects, faults = self._objects()
        encoder, lifter, done = self._encoder, self._lifter, {**self._encoder.done}
        lifted, areas_m2 = lifter.lifted, {}
        if lifted and lifter.carrier:
            sums = np.bincount(lifted.owners + 1, lifter.carrier.surface.areas_m2)
            areas_m2 = dict(zip(lifted.names, sums[1:].tolist(), strict=False))
        faults += filter(None, [encoder.fault, lifter.fault, *done.values()])
        return {
            "objects": [
                {
                    "name": name,
                    "colour": self._colours[name],
                    "clicks": [click._asdict() | {"frame": str(click.frame)} for click in clicks],
                    "area_m2": areas_m2.get(name, 0),
                    "is_finished": lifter.result_of(name) is not None,
                }
                for name, clicks in objects.items()
            ],
            "faults": list(dict.fromkeys(faults)),
            "is_in_metres": not self._reader.is_scale_open,
            "can_undo": self._editor.can_undo,
            "encoded": [str(frame) for frame in done],
            "to_encode": sum(frame not in done for frame in encoder.later),
            "version": lifted and lifted.version,
            "sheet": self._editor.path.name,
        }

    def change(self, asked: Mapping[str, Any]) -> None:
        action, name, editor = asked["action"], str(asked.get("name", "")), self._editor
        with self._lock:
            if action in ("add", "remove"):
                cells = {key: str(value) for key, value in asked["click"].items()}
                click = sheet.parse_click(cells | {"instance": name})
                if action == "add" and (fault := self._fault_of(click)):
                    raise InputError(f"{fault[0].upper()}{fault[1:]}.")
                (editor.add if action == "add" else editor.remove)(name, click)
            elif action == "rename":
                editor.rename(name, new_name := str(asked["new_name"]).strip())
                if name in self._colours:
                    self._colours[new_name] = self._colours[name]
                    self._names.add(new_name)
            elif action == "delete":
                editor.delete(name)
            elif action == "undo":
                editor.undo()
            else:
                raise KeyError(action)

    def photograph(self, frame: int) -> Pixels:
        photograph = self._frames[frame].read_color()
        self._encoder.show(frame)
        return photograph

    def mask(self, frame: int, name: str) -> Pixels:
        """Gives what the object's clicks in this frame select, once the frame is encoded."""
        prompt = sheet.prompts_of(self._objects()[0].get(name, ())).get(frame)
        if not prompt or not (prompt.on or prompt.box):
            return _NOTHING
        # Once it is carried, its mask also shuns what was clicked as another object.
        carried = self._lifter.result_of(name)
        if carried and frame in carried.masks:
            mask = carried.masks[frame]()
        else:
            mask = clicked_mask(self._encoder.proposer(frame), prompt)
        return pictures.outlined(mask, self._colours[name])

    def extents(self, frame: int) -> Pixels:
        carrier, lifted = self._lifter.carrier, self._lifter.lifted
        if not (carrier and lifted and lifted.names):
            return _NOTHING
        colours, camera = (
            [self._colours[name] for name in lifted.names],
            carrier.sight(frame).camera,
        )
        return pictures.extents(carrier.surface.mesh, lifted.owners, colours, camera)

    def solid(self, frame: int, name: str, turn_deg: float) -> Pixels:
        carrier, lifted = self._lifter.carrier, self._lifter.lifted
        if not (carrier and lifted and name in lifted.names):
            return _NOTHING
        piece = carrier.surface.mesh.select(lifted.owners == lifted.names.index(name))
        if not piece.has_area:
            return _NOTHING
        eye = carrier.sight(frame).camera.position_m
        return pictures.solid(piece, self._colours[name], self._up, eye, turn_deg)
