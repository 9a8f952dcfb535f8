"""Writing a first study file for a folder."""

import re
from pathlib import Path
from typing import NamedTuple

from objecttwin.base.errors import InputError, must_be
from objecttwin.base.names import listed, some_of
from objecttwin.captures import FORMATS, list_scenes, reader_of, watched_paths
from objecttwin.captures.capture import evenly_spaced
from objecttwin.captures.domains import Domain
from objecttwin.captures.folders import is_archive, subfolders, unpacking_hint
from objecttwin.check.conventions import CONVENTIONS
from objecttwin.formats.fields import AUTO
from objecttwin.init.calibrating import calibrate, leave_untested
from objecttwin.init.draft import Draft
from objecttwin.init.instances import find_instances, find_objects

STUDY_FILE = Path("study.yaml")
_SCENES_TRIED = 3
# Stands in for a key that the user must give, so that the scenes can be listed meanwhile.
_STAND_IN = "-"


class Written(NamedTuple):
    draft: Draft
    scenes: list[str]
    has_instances: bool


def write_first_study(folder: Path, path: Path | None) -> Written:
    """Writes a study of the capture in `folder`. With no `path`, it is `study.yaml`, here."""
    target = path or STUDY_FILE
    if target.exists() or target.is_symlink():
        raise InputError(f"{target}: is there already. Name another file with --study.")
    study_folder = target.parent.resolve()
    if not study_folder.is_dir():
        raise InputError(f"{target.parent}: no such folder. Make it, or change --study.")
    draft = _recognized(folder)
    fields = FORMATS[draft.keys["format"]].keys.model_fields
    lacking = [key for key in draft.keys if draft.keys[key] is None and fields[key].is_required()]
    _spell_out(draft)
    domain = draft.domain(**dict.fromkeys(lacking, _STAND_IN))
    scenes = [] if any(key.endswith("root") for key in lacking) else _scenes(draft, domain)
    places = (reader_of(domain, scene).folder.resolve() for scene in scenes)
    if path is None and any(study_folder.is_relative_to(place) for place in places):
        raise InputError(
            f"{study_folder}: is part of the capture, and a study's results would go there too. "
            "Run `objecttwin init` from another folder, or name the file with --study."
        )
    has_instances = True
    if scenes and not FORMATS[domain.format].is_frozen:
        scene = scenes[0]
        find_objects(draft, reader_of(domain, scene))
        if lacking:
            leave_untested(draft, f"{listed(f'`{key}`' for key in lacking)} must be given first")
        else:
            scene = calibrate(draft, evenly_spaced(scenes, _SCENES_TRIED))
        domain = draft.domain(**dict.fromkeys(lacking, _STAND_IN))
        has_instances = find_instances(draft, reader_of(domain, scene).guessing(), study_folder)
    text = draft.text(study_folder)
    with must_be("written", target), target.open("x", encoding="utf-8") as file:
        file.write(text)
    return Written(draft, scenes, has_instances)


def _recognize(folder: Path) -> Draft | None:
    # From the last, since the first format takes the folders of most others too.
    for name in reversed([*FORMATS]):
        if (recognize := FORMATS[name].recognize) and (found := recognize(folder)):
            words = re.sub(r"[^\w-]+", "_", folder.name).strip("_")
            domain = words.encode()[:48].decode(errors="ignore") or name
            return Draft(domain, {"format": name} | found.keys, found.doubts)
    return None


def _recognized(typed: Path) -> Draft:
    folder = typed.resolve()
    if not folder.is_dir():
        fix = "Unpack it, and give" if is_archive(folder) and folder.exists() else "Give"
        raise InputError(f"{typed}: is no folder. {fix} the folder that holds the capture.")
    if "\\" in str(folder):
        raise InputError(f"{folder}: a study reads \\ as /. Rename the folder, or link to it.")
    if draft := _recognize(folder):
        return draft
    inner = [str(typed / name) for name in subfolders(folder)[:50] if _recognize(folder / name)]
    if inner:
        raise InputError(f"{typed}: is no capture itself. Give one of {some_of(inner, 4)}.")
    raise InputError(
        f"{typed}: holds no capture that is recognized ({listed(FORMATS, 'or')}). For posed "
        "RGB-D frames, the paths of the images should say `depth`, and `color` or `rgb`; else "
        f"write the study yourself, with `format: frames`.{unpacking_hint(folder)}"
    )


def _spell_out(draft: Draft) -> None:
    """Adds the keys that a format leaves to the user, at their likeliest values."""
    fields = FORMATS[draft.keys["format"]].keys.model_fields
    if "depth_units_per_m" in draft.keys:  # a data set has conventions of its own
        defaults = {key: fields[key].default for key in CONVENTIONS if key in fields}
        draft.keys |= {key: value for key, value in defaults.items() if key not in draft.keys}
    if fields["up"].is_required():
        draft.keys.setdefault("up", AUTO)


def _scenes(draft: Draft, domain: Domain) -> list[str]:
    """Lists the scenes, and names them in the draft if `root` holds other folders too."""
    if isinstance(domain.scenes, list):
        return domain.scenes
    scenes = list_scenes(domain)
    if not FORMATS[domain.format].takes_any_folder:
        return scenes

    def holds_capture(scene: str) -> bool:
        own = (one for one in watched_paths(domain, scene) if ".." not in one.parts)
        return any(one.exists() for one in own)

    used = [*filter(holds_capture, scenes)]
    if used != scenes:
        draft.keys["scenes"] = used
        others = some_of(scene for scene in scenes if scene not in used)
        draft.remarks["scenes"] = f"No frames were found in {others}"
    return used
