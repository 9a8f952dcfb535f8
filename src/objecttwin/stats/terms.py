"""Our vocabulary in plain words: the one table from which the terminal and the page explain it."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from objecttwin.measures.table import MEASURES

_MEASURES = {
    "mask_iou": "how well the mesh's outline overlaps the object's in the images, from 0 to 1",
    "coverage": "the share of the object's pixels that the mesh covers",
    "depth_l1_m": "the mean error in depth, where the mesh covers the object",
    "accuracy_m": "the mean distance from the mesh's visible surface to the scan's",
    "completeness_m": "the mean distance from the scan's visible surface to the mesh's",
    "chamfer_m": "the mean distance between the mesh's and the scan's visible surfaces",
    "fscore": "how much of the mesh's and the scan's visible surfaces lie within the tolerance of "
    "each other, from 0 to 1",
    "fine_fscore": "the F-score within 0.4 times the tolerance",
    "normal_consistency": "how nearly the two surfaces face the same way, from 0 to 1",
    "whole_chamfer_m": "the mean distance between the entire surfaces, hidden sides too",
    "whole_fscore": "the F-score of the entire surfaces, hidden sides too",
    "psnr_db": "how near the mesh's colours are to the photograph's, pixel by pixel",
    "ssim": "how alike the mesh's and the photograph's local patterns are, up to 1",
    "dinov2_similarity": "how alike the mesh and the photograph look to an image model, up to 1",
}
# The stored `population`, as a table shows it.
POPULATIONS = {"conditional": "delivered", "common": "delivered by all", "complete": "all objects"}
# Each is found in a text as a whole word, so none is an everyday one in another sense.
TERMS = {
    **{
        measure.title: _MEASURES.get(name, measure.description.rstrip("."))
        for name, measure in MEASURES.items()
    },
    "scan": "the real object's surface, as it was captured",
    "gap": "what a mesh loses against the object's own scan; 0 is no loss, and more is worse",
    "endpoint": "a way of placing the meshes before they are scored",
    "anchor": "how the ObjectTwin paper places a mesh: by the scan's centre, size and turn",
    "bounds_anchor": "like anchor, but it centres the mesh's box on the scan's box",
    "as_given": "where the generator itself put the mesh",
    "fitted": "turned, moved and scaled to fit the scan, so only shape counts",
    "reshaped": "the fitted mesh is also stretched and bent towards the scan",
    "grounded": "the fitted mesh is also stood on what supports it",
    "reshaped_grounded": "the reshaped mesh is also stood on what supports it",
    "hybrid": "the mesh is registered to the scan, and moved only if that passes a test (its gate)",
    "cast_orient": "the mesh is turned to the side that looks most like the photograph",
    "any6d": "the mesh is posed by Any6D, from one colour and depth image",
    "one_view_fit": "the mesh is fitted to one image alone",
    "best_pose": "the best pose found on the very images that score it: a limit, not a method",
    "best_stretch": "like best_pose, but the mesh may also be stretched along its axes",
    "conditional": "over only the objects for which the generator gave a mesh that can be seen",
    "complete": "over all objects, with one that was left out scoring 0",
    "delivered": "given a usable mesh by the generator; the other objects are left out",
    "source view": "the image from which the generator's input was cut",
    "novel": "on the other images of an object, which neither the generator nor a fit was given",
    "bootstrap": "the range in which a figure would likely fall with other scenes and objects; "
    "too narrow with under 10 scenes",
    "jackknife t": "the range in which a figure would likely fall, from leaving out each scene in "
    "turn; the safer one with few scenes",
    "p-value": "how often chance alone would give so large a lead",
    "Holm": "a correction of the p-values, since among many pairs one could lead by luck",
    "baseline": "a trivial shape made from the scan, such as a box, which a generator should beat",
    "domain": "a named set of scenes in the study",
    "instance": "one object in a scene",
    "asset": "the mesh that a generator gave for an object",
    "gate": "the test that a new pose must pass to be kept",
    "control": "another way to place the same meshes, which shows if they were only badly placed",
    "variant": "a repeat of the scoring with one setting changed",
    "yaw": "the turn about the upright axis",
}
# The longest first, so that "fine F-score" is not also taken for "F-score".
_ANY_TERM = re.compile(
    rf"(?<![\w/-])({'|'.join(map(re.escape, sorted(TERMS, key=len, reverse=True)))})s?(?![\w/-])",
    re.IGNORECASE,
)


def tolerance_text(scenes: Mapping[str, Mapping[str, Any]]) -> str:
    """Gives, for instance, "1.5 or 5 cm", from each scene's facts by domain and scene."""
    sizes_m = sorted({one["tolerance_m"] for own in scenes.values() for one in own.values()})
    return f"{' or '.join(f'{100 * one:g}' for one in sizes_m)} cm" if sizes_m else "the tolerance"


def terms_in(texts: Iterable[str]) -> dict[str, str]:
    """Gives the meaning of each term that these texts use, in the table's order."""
    found = {term.lower() for text in texts for term in _ANY_TERM.findall(text)}
    return {term: meaning for term, meaning in TERMS.items() if term.lower() in found}
