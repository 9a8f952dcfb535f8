"""Made-up rows of the instances table."""

import random

MEASURES = ("mask_iou", "coverage", "depth_l1_m")


def instance_row(scene, instance, generator="g", mask_iou=0.5, **columns):
    return {
        "domain": "d",
        "scene": scene,
        "instance": str(instance),
        "generator": generator,
        "endpoint": "scan" if generator == "scan" else "anchor",
        "scene_group": scene,
        "status": "visible",
        "n_views": 5,
        "mask_iou": mask_iou,
        "coverage": mask_iou,
        "depth_l1_m": 0.01,
        "protocol": "p1",
        **columns,
    }


def rows_with_gaps(gaps_by_scene):
    """A scan that scores 1, and one generator that loses the given amounts."""
    return [
        instance_row(f"s{scene}", instance, generator, score)
        for scene, gaps in enumerate(gaps_by_scene)
        for instance, gap in enumerate(gaps)
        for generator, score in (("scan", 1.0), ("g", 1 - gap))
    ]


def random_rows(seed, generators, domain="d", sizes=(4, 9, 3, 12, 6)):
    """`generators` maps a name to its endpoints. The last scene is a rescan of the first."""
    rng = random.Random(seed)
    rows = []
    for scene, size in enumerate(sizes):
        level = rng.uniform(0.3, 1)
        for instance in range(size):
            novel = rng.random() < 0.8
            ids = (f"s{scene}", f"{instance:03}")
            shared = {"domain": domain, "scene_group": f"room{scene % (len(sizes) - 1)}"}
            rows.append(instance_row(*ids, "scan", **shared, **_scores(rng, "visible", 1, novel)))
            for generator, endpoints in generators.items():
                shared["input_sha256"] = rng.choice(["aa"] * 6 + ["bb", None])
                for endpoint, scores in _endpoints(rng, endpoints, level, novel):
                    rows.append(
                        instance_row(*ids, generator, endpoint=endpoint, **shared, **scores)
                    )
    return rows


def _endpoints(rng, endpoints, level, novel):
    status = rng.choice(["visible"] * 9 + ["out_of_view", "missing", "invalid"])
    anchor = _scores(rng, status, level, novel)
    for endpoint in endpoints:
        if endpoint == "anchor" or status in ("missing", "invalid"):
            yield endpoint, anchor
        elif rng.random() < 0.2:
            yield endpoint, {**anchor, "status": "failed"}
        else:
            yield endpoint, _scores(rng, rng.choice(["visible"] * 5 + ["out_of_view"]), 1, novel)


def _scores(rng, status, level, novel):
    scores = {"status": status, "yaw_ambiguous": status == "visible" and rng.random() < 0.3}
    for prefix in ("", "source_", "novel_"):
        for measure in MEASURES:
            if prefix == "novel_" and not novel:
                scores[prefix + measure] = None
            elif status == "visible":
                scores[prefix + measure] = level * rng.random()
            else:
                scores[prefix + measure] = None if measure == "depth_l1_m" else 0.0
    return scores
