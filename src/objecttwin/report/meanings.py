"""What the object view's placements and measures mean, in a newcomer's words."""

from objecttwin.measures.interface import Measure

_ENDPOINTS = {
    "anchor": "Put at the scan's centre, size and heading, with no fitting, as in the paper.",
    "bounds_anchor": "Like anchor, but centred and sized by the bounding boxes.",
    "as_given": "Left where the generator put it.",
    "fitted": "Turned, moved and scaled to fit the scan, so that the score judges the mesh.",
    "best_pose": "The best pose found for the very views that score it: a ceiling, not a method.",
    "best_stretch": "Like best_pose, and also stretched along three axes.",
    "reshaped": "Fitted, then bent smoothly toward the scan.",
    "grounded": "Fitted, then stood on what supports it and moved clear of its neighbours.",
    "reshaped_grounded": "Reshaped, then stood on what supports it.",
}
_MEASURES = {
    "fscore": "How much of the two visible surfaces lies within the tolerance of the other.",
    "mask_iou": "How well the asset's outline overlaps the object's, over all the views.",
    "coverage": "The share of the object's pixels that the asset covers.",
    "depth_l1_m": "The mean error in depth, where the asset covers the object.",
    "chamfer_m": "The mean distance between the two visible surfaces.",
}


def of_endpoint(name: str) -> str:
    return _ENDPOINTS.get(name, "A pose control: another method of placing the same asset.")


def of_measure(measure: Measure) -> str:
    better = "Higher" if measure.higher_is_better else "Lower"
    return f"{_MEASURES.get(measure.name, measure.description)} {better} is better."
