"""The words of the instances table."""

SCAN = "scan"
ANCHOR, BOUNDS_ANCHOR = "anchor", "bounds_anchor"
ANCHORS = (ANCHOR, BOUNDS_ANCHOR)
PLACEMENTS = (*ANCHORS, "as_given")  # the endpoints that are no controls
BOUNDS = ("best_pose", "best_stretch")  # optimistic: fitted to the scoring views
DEPTH = "depth_l1_m"
MEASURES = ("mask_iou", "coverage", DEPTH)
ROLE_MEASURES = tuple(f"{role}_{measure}" for role in ("source", "novel") for measure in MEASURES)
STATUSES = ("visible", "out_of_view", "missing", "invalid", "failed")
KEY = ("domain", "scene", "instance", "generator", "endpoint")
REQUIRED_COLUMNS = (*KEY, "status", *MEASURES)
OPTIONAL_COLUMNS = ("scene_group", "protocol", "input_sha256", "yaw_ambiguous", *ROLE_MEASURES)
