"""Each table's key and columns. docs/tables.md repeats the descriptions, and a test compares."""

from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa

from objecttwin.base.names import listed
from objecttwin.formats.tables.terms import CLUES, DEPTH_ORIGIN
from objecttwin.measures.interface import Measure
from objecttwin.measures.table import MEASURES

FORMAT_VERSION = 1
FORMAT_VERSION_KEY = b"objecttwin.format_version"

_TEXT, _INT, _REAL, _FLAG = pa.string(), pa.int64(), pa.float64(), pa.bool_()
# Not a fixed-size list, whose nulls older Parquet readers refuse.
_MATRIX = pa.list_(pa.field("element", _REAL))
# Of the measures that a stored table may be too old to have.
OPTIONAL_MEASURE_COLUMNS = {
    column for one in MEASURES.values() if not one.is_required for column in one.columns
}


@dataclass(frozen=True)
class TableSpec:
    description: str
    key: tuple[str, ...]
    schema: pa.Schema


def _column(name: str, kind: pa.DataType, description: str) -> pa.Field:
    return pa.field(name, kind, nullable=False, metadata={"description": description})


def _nullable(name: str, kind: pa.DataType, description: str) -> pa.Field:
    return _column(name, kind, description).with_nullable(True)


def _table(description: str, key: list[pa.Field], *columns: pa.Field) -> TableSpec:
    origin = _nullable(
        DEPTH_ORIGIN, _TEXT, "`sensor`, `predicted` or `rendered`; several are joined by `+`."
    )
    version = {FORMAT_VERSION_KEY: str(FORMAT_VERSION)}
    schema = pa.schema([*key, *columns, origin], metadata=version)
    return TableSpec(description, tuple(field.name for field in key), schema)


def _any_of(measures: Iterable[Measure]) -> str:
    return listed((one.short_title for one in measures), "or")


_HIGHER = [one for one in MEASURES.values() if one.higher_is_better]
_LOWER = [one for one in MEASURES.values() if not one.higher_is_better]
_FOR_LOWER = f"For {listed(one.title for one in _LOWER)}"
_DOMAIN = _column("domain", _TEXT, "The domain's name in the study file.")
_INSTANCE = [
    _DOMAIN,
    _column("scene", _TEXT, "The scene's id."),
    _column("instance", _TEXT, "The instance's id within its scene."),
]
_GENERATOR = _column("generator", _TEXT, "The generator's name in the study file.")
_ENDPOINT = _column("endpoint", _TEXT, "How the asset was placed; `anchor` is the primary.")
_MEASURE = _column("measure", _TEXT, listed((f"`{name}`" for name in MEASURES), "or") + ".")
_CELL_MEASURE = [_DOMAIN, _GENERATOR, _ENDPOINT, _MEASURE]
_GAP_KEY = [
    *_CELL_MEASURE,
    _column("population", _TEXT, "`conditional` (visible at `anchor`) or `complete`."),
]
_FRAME = _column("frame", _INT, "The frame's id.")
_LABEL = _nullable("label", _TEXT, "The instance's class.")
_SUPPORT = _column("support_px", _INT, "Pixels where the scan agrees with the recorded depth.")
_N_INSTANCES = _column("n_instances", _INT, "Instances behind the estimate.")
_COUNTS = [_N_INSTANCES, _column("n_scenes", _INT, "Scene groups with such an instance.")]
_NOTE = _nullable("note", _TEXT, "Why a value is null, or what limits it.")
_INTERVALS = [
    _nullable("ci_low", _REAL, "Lower end of the hierarchical bootstrap interval."),
    _nullable("ci_high", _REAL, "Upper end of the hierarchical bootstrap interval."),
    _nullable("t_low", _REAL, "Lower end of the jackknife t interval."),
    _nullable("t_high", _REAL, "Upper end of the jackknife t interval."),
    _NOTE,
]
_GAP = _nullable("gap", _REAL, "Mean loss against the scan; positive is worse for every measure.")
_PAIR_KEY = [
    _DOMAIN,
    _column("generator_a", _TEXT, "The generator whose name sorts first."),
    _column("generator_b", _TEXT, "The other generator."),
    _ENDPOINT,
    _MEASURE,
]
_DIFFERENCE = _nullable(
    "difference", _REAL, f"Mean of A minus B. {_FOR_LOWER}, positive favours B."
)
_TESTS = [
    _nullable("p_value", _REAL, "Two-sided, of the sign-flip test across scene groups."),
    _nullable("p_holm", _REAL, "`p_value` after Holm's correction for the other pairs."),
]
# Those that a stored table may be too old to have.
LATER_COLUMNS = (
    OPTIONAL_MEASURE_COLUMNS
    | {field.name for field in _TESTS}
    | {"deformed", "in_frame", DEPTH_ORIGIN, *CLUES}
)
_SCOPE = [
    _column("scope", _TEXT, "`domain`, `overall` (all domains), `in_frame` or `in_frame_overall`."),
    _column("domain", _TEXT, "The domain's name; empty where all are pooled."),
]
_POSITION = _column("position", _INT, "1 for the best, and so on; ties go by name.")
_RANKED_BY = [
    _column("endpoint", _TEXT, "The endpoint ranked at."),
    _column("measure", _TEXT, "The measure ranked by."),
]
_STANDING = [
    _column("generator", _TEXT, "The generator at this position."),
    _nullable("rank", _INT, "1 plus the number that are better; null with no score."),
    _nullable("score", _REAL, "The mean, on the same instances for every generator."),
    *_RANKED_BY,
    *_COUNTS,
    _column("n_inventory", _INT, "Instances in the inventory, ranked on or not."),
    _column("n_missing", _INT, "Of those, with a missing, invalid or out-of-view asset."),
]
_VARIANT = _column("variant", _TEXT, "What was changed, such as `tolerance x2`.")


def _beside_primary(estimate: str) -> list[pa.Field]:
    return [
        _column("verdict", _TEXT, "`holds`, `weakens`, `changes`, `unknown` or `not_run`."),
        _nullable(f"primary_{estimate}", _REAL, f"The primary run's `{estimate}`."),
        _column("primary_is_clear", _FLAG, "Whether the primary run's intervals leave out 0."),
        *_COUNTS,
    ]


def _measure_column(measure: Measure) -> pa.Field:
    is_always_there = measure.is_required and measure.lost is not None
    return _column(measure.name, _REAL, measure.description).with_nullable(not is_always_there)


def _role_measures(role: str, views: str) -> list[pa.Field]:
    names = (name for name, measure in MEASURES.items() if measure.is_by_view)
    return [_nullable(f"{role}_{name}", _REAL, f"`{name}` on {views}.") for name in names]


TABLES = {
    "inventory": _table(
        "Every instance that the capture has, kept or not.",
        _INSTANCE,
        _LABEL,
        _column("included", _FLAG, "Whether the instance is scored."),
        _nullable("reason", _TEXT, "Why it was left out."),
    ),
    "frozen_views": _table(
        "The views chosen for each instance, before any asset was read.",
        [*_INSTANCE, _FRAME],
        _column("role", _TEXT, "`source`, `novel` or `evidence`."),
        _SUPPORT,
    ),
    "views": _table(
        "Pixel counts in each scoring view. A missing or invalid asset renders nothing.",
        [*_INSTANCE, _GENERATOR, _ENDPOINT, _FRAME],
        _column("role", _TEXT, "`source` or `novel`."),
        _SUPPORT,
        _column("render_px", _INT, "Pixels of the render that the recorded depth does not hide."),
        _column("overlap_px", _INT, "Pixels in both the support and that render."),
        _column("depth_error_sum_m", _REAL, "Absolute depth error, summed over the overlap."),
        _column("mask_iou", _REAL, "The overlap as a share of the union."),
    ),
    "instances": _table(
        "Each instance's scores. The scan's own rows have generator and endpoint `scan`.",
        [*_INSTANCE, _GENERATOR, _ENDPOINT],
        _column("scene_group", _TEXT, "The place scanned; rescans of one room share it."),
        _LABEL,
        _column("status", _TEXT, "`visible`, `out_of_view`, `missing`, `invalid` or `failed`."),
        _column("n_views", _INT, "The number of scoring views."),
        *map(_measure_column, MEASURES.values()),
        *_role_measures("source", "the source view alone"),
        *_role_measures("novel", "the novel views alone; null with none"),
        _nullable(
            "world_from_asset",
            _MATRIX,
            "16 numbers, row-major, for the asset file's coordinates after its node transforms.",
        ),
        _nullable("yaw_ambiguous", _FLAG, "Whether PCA left the anchor's yaw open, or yaws tied."),
        _nullable("asset_sha256", _TEXT, "Digest of the asset."),
        _nullable("input_sha256", _TEXT, "Digest of the generator's input image, where known."),
        _column("protocol", _TEXT, "Digest of the domain's measurement settings."),
        _nullable("debris", _TEXT, "Floaters or slabs found in the asset."),
        _nullable("note", _TEXT, "Why the asset is missing or invalid, or the control failed."),
        _nullable("in_frame", _FLAG, "For a method that saw one frame: whether that shows it."),
        _nullable(
            "stretch", _REAL, "At `fitted`: the best-fitting stretch, its most over its least."
        ),
        _nullable("stretch_gain", _REAL, "The share of the fit's misfit that this stretch mends."),
        _nullable(
            "cut_edge_share", _REAL, "The share of a scan's outline where the object runs on."
        ),
    ),
    "gaps": _table(
        "The correspondence gap. A measure with no value for a lost object has no `complete` row.",
        _GAP_KEY,
        *_COUNTS,
        _GAP,
        *_INTERVALS,
    ),
    "scenes": _table(
        "The gap within each scene group that has an instance in the population.",
        [*_GAP_KEY, _column("scene_group", _TEXT, "The scene group.")],
        _N_INSTANCES,
        _GAP,
    ),
    "loso": _table(
        "The gap with each scene group left out in turn.",
        [*_GAP_KEY, _column("scene_group", _TEXT, "The scene group left out.")],
        _N_INSTANCES,
        _GAP,
        _NOTE,
    ),
    "availability": _table(
        "How many instances each generator delivered.",
        [_DOMAIN, _GENERATOR, _ENDPOINT],
        _column("n_instances", _INT, "Instances in the inventory: the sum of the next five."),
        _column("n_visible", _INT, "Seen in at least one scoring view."),
        _column("n_out_of_view", _INT, "Placed, but seen in none."),
        _column("n_missing", _INT, "With no asset."),
        _column("n_invalid", _INT, "With an asset that cannot be used."),
        _column("n_failed", _INT, "For which a control gave no pose."),
        _nullable("n_yaw_ambiguous", _INT, "Flagged `yaw_ambiguous`; null if no row says."),
    ),
    "view_roles": _table(
        "The gap on source against novel views, on conditional instances that have both.",
        _CELL_MEASURE,
        *_COUNTS,
        _nullable("source_gap", _REAL, "The gap on the source view."),
        _nullable("novel_gap", _REAL, "The gap on the novel views."),
        _nullable("difference", _REAL, "`novel_gap` minus `source_gap`."),
        *_INTERVALS,
    ),
    "decomposition": _table(
        "Where each gap at `anchor` comes from, by the optimistic bounds. The terms add up.",
        [
            _DOMAIN,
            _GENERATOR,
            *_GAP_KEY[3:],
            _column(
                "term",
                _TEXT,
                "`total`, `placement`, `proportions`, `shape` or `proportions_and_shape`.",
            ),
        ],
        *_COUNTS,
        _nullable("gap", _REAL, "This term's part of the gap; positive is lost."),
        *_INTERVALS,
    ),
    "control_evidence": _table(
        "What each pose control found, for each instance that has an asset to place.",
        [*_INSTANCE, _GENERATOR, _ENDPOINT],
        _nullable("verdict", _TEXT, "`PASS` or `FAIL`; null for a control with no gate."),
        _column("evidence", _TEXT, "The control's own figures, as a JSON object."),
    ),
    "control_gates": _table(
        "How often each gated control's pose was adopted.",
        [_DOMAIN, _GENERATOR, _ENDPOINT],
        _column("n_instances", _INT, "Instances that were given a verdict."),
        _column("n_pass", _INT, "Those that passed; the others keep the anchor's pose."),
        _column("pass_rate", _REAL, "`n_pass` as a share of `n_instances`."),
    ),
    "deformations": _table(
        "How each asset was deformed before it was placed. One with no row here was not.",
        [*_INSTANCE, _GENERATOR, _ENDPOINT],
        _column("deformation", _TEXT, "A JSON object, for the asset file's coordinates."),
    ),
    "matches": _table(
        "For a `scene`: which instance each part is, and the instances that have no part.",
        [
            *_INSTANCE[:2],
            _GENERATOR,
            _column("part", _TEXT, "The node's, file's or piece's name; empty if `missed`."),
            _column("instance", _TEXT, "The instance's id; empty if the part is none."),
            _column("fate", _TEXT, "`matched`, `missed`, `extra` or `background`."),
        ],
        _nullable("n_triangles", _INT, "The part's triangles that this row is about."),
        _nullable("distance_m", _REAL, "How far they lie from the instance's scan, once aligned."),
        _nullable("outline", _TEXT, "Their convex outline from above: JSON corners, in metres."),
        _nullable("scan_outline", _TEXT, "The scan's outline, likewise."),
    ),
    "whole_scenes": _table(
        "For a `scene`: how it was aligned, what it missed and added, and its score as a whole.",
        [*_INSTANCE[:2], _GENERATOR],
        _column("status", _TEXT, "`aligned`, `missing`, `invalid` or `unaligned`."),
        _nullable(
            "estimated", _TEXT, "What aligning found: `nothing`, `scale` or `pose_and_scale`."
        ),
        _nullable("scale", _REAL, "Metres to one unit of the scene."),
        _nullable("world_from_scene", _MATRIX, "The alignment: 16 numbers, row-major."),
        _nullable("seen_frame", _INT, "The one frame that the method saw."),
        _column("n_parts", _INT, "Parts that the scene was split into."),
        _column("n_instances", _INT, "Instances in the inventory, or those in `seen_frame`."),
        _column("n_matched", _INT, "Of those, with a part."),
        _column("n_missed", _INT, "Of those, with none."),
        _column("n_extra", _INT, "Parts of which some or all is neither instance nor background."),
        _column("n_background", _INT, "Parts of which some or all is floor, wall or ceiling."),
        _nullable("depth_l1_m", _REAL, "Mean depth error of all but the background."),
        _nullable("precision", _REAL, "The share of the parts' visible surface that is right."),
        _nullable("recall", _REAL, "The share of the instances' visible surface that is there."),
        _nullable("fscore", _REAL, "Their harmonic mean; 0 if not aligned, null with no instance."),
        _nullable("doubt", _TEXT, "Why the alignment or the parts may be wrong."),
        _nullable("note", _TEXT, "Why the scene was not aligned, and the files passed over."),
    ),
    "contacts": _table(
        "How each placed asset meets what holds it, its neighbours and the room.",
        [*_INSTANCE, _GENERATOR, _ENDPOINT],
        _column(
            "rests_on",
            _TEXT,
            "By the capture: `floor`, `instance`, `rest`, `wall`, `ceiling` or `unknown`.",
        ),
        _nullable("rests_on_instance", _TEXT, "That instance's id."),
        _nullable("height_m", _REAL, "Its gap to that; negative if sunk, and null if beside it."),
        _column("penetration_m", _REAL, "The shortest shift that ends its deepest overlap."),
        _nullable("penetrates", _TEXT, "`floor`, `wall`, `rest`, `instance` or `scan`, if any."),
        _nullable("penetrates_instance", _TEXT, "The id of that instance, or of that scan."),
        _nullable(
            "is_balanced", _FLAG, "Whether its centre of mass is over its base; null if it hangs."
        ),
    ),
    "scores": _table(
        "Absolute scores, beside the scan's on the same instances.",
        [
            *_CELL_MEASURE,
            _column(
                "population",
                _TEXT,
                "`conditional`, `common` (visible for all the domain's generators) or `complete`.",
            ),
        ],
        *_COUNTS,
        _nullable("score", _REAL, "The endpoint's mean."),
        _nullable("scan_score", _REAL, "The scan's mean."),
        _NOTE,
    ),
    "paired": _table(
        "Each two generators of a domain, on the instances visible at `anchor` for both.",
        _PAIR_KEY,
        *_COUNTS,
        _column(
            "wins",
            _INT,
            f"Instances where A is better: higher {_any_of(_HIGHER)}, lower {_any_of(_LOWER)}.",
        ),
        _column("losses", _INT, "Instances where B is better."),
        _column("ties", _INT, "Instances where they are within `statistics.tie`."),
        _column("same_input", _TEXT, "`yes` if all pairs' input digests match, else `unknown`."),
        _column("n_input_mismatch", _INT, "Instances left out because their inputs differ."),
        _DIFFERENCE,
        *_INTERVALS,
        *_TESTS,
    ),
    "ranking": _table(
        "The generators in order, in each domain and overall.",
        [*_SCOPE, _POSITION],
        *_STANDING,
        _column("n_failed", _INT, "Of the inventory, left at the anchor for want of a pose."),
        _nullable("novel_score", _REAL, "The mean on the novel views alone; null with none."),
        _column("n_novel", _INT, "Instances behind `novel_score`."),
        _nullable("lead", _REAL, "The lead over the next, as in `leads`; null for the last."),
        _nullable("p_holm", _REAL, "That lead's corrected p-value."),
        _nullable("is_shown", _FLAG, "Whether that lead is shown."),
        _column("n_beaten", _INT, "Generators over which this one's lead is shown."),
        _nullable("scenes_needed", _INT, "The fewest scene groups that could show any lead."),
        _column("is_fallback", _FLAG, "Whether the table lacked the default measure or endpoint."),
        *_INTERVALS,
    ),
    "leads": _table(
        "Each two generators of a ranking, on its instances.",
        [
            *_SCOPE,
            _column("leader", _TEXT, "The generator that comes first in `ranking`."),
            _column("follower", _TEXT, "The other generator."),
        ],
        *_RANKED_BY,
        *_COUNTS,
        _column("lead", _REAL, "How much better the leader's score is, for every measure."),
        *_TESTS,
        _column("is_shown", _FLAG, "Whether `p_holm` is at most 1 minus `statistics.confidence`."),
        *_INTERVALS,
    ),
    "label_ranking": _table(
        "Each ranking within each label, with no test. It has no rows where nothing has a label.",
        [*_SCOPE, _column("label", _TEXT, "The instances' class; empty for none."), _POSITION],
        *_STANDING,
        *_INTERVALS,
    ),
    "controls": _table(
        "Each other endpoint's change from `anchor`, on the conditional population.",
        [*_CELL_MEASURE, _column("views", _TEXT, "`all` scoring views, or `novel` ones alone.")],
        _column("present", _FLAG, "False where only other cells have this endpoint."),
        *_COUNTS,
        _column("n_failed", _INT, "Instances among those for which the control gave no pose."),
        _nullable(
            "change", _REAL, f"Mean of endpoint minus `anchor`. {_FOR_LOWER}, less is better."
        ),
        *_INTERVALS,
    ),
    "variants": _table(
        "In `sensitivity/`: each variant, and whether it could be run.",
        [_DOMAIN, _VARIANT],
        _column("setting", _TEXT, "`tolerance_m`, `occlusion`, `views` or `anchor`."),
        _column("value", _TEXT, "That setting's value in the variant."),
        _column("was_run", _FLAG, "False if any of the domain's scenes could not be."),
        _nullable("n_lost", _INT, "Instances of the primary run that have no eligible view here."),
        _nullable("note", _TEXT, "What was not run, and why."),
    ),
    "variant_gaps": _table(
        "In `sensitivity/`: each gap under each variant.",
        [*_GAP_KEY, _VARIANT],
        *_beside_primary("gap"),
        _GAP,
        *_INTERVALS,
    ),
    "variant_rankings": _table(
        "In `sensitivity/`: each paired difference under each variant.",
        [*_PAIR_KEY, _VARIANT],
        *_beside_primary("difference"),
        _DIFFERENCE,
        *_INTERVALS,
        *_TESTS,
    ),
    "transforms": _table(
        "In a twin's folder: which asset stands in for each instance, and where.",
        _INSTANCE,
        _LABEL,
        _GENERATOR.with_nullable(True),
        _ENDPOINT.with_nullable(True),
        _column("status", _TEXT, "As in `instances`. `missing` and `invalid` have no node."),
        *(_nullable(name, _REAL, "As in `instances`.") for name in MEASURES),
        _nullable("gltf_from_asset", _MATRIX, "From the asset file's coordinates to the GLB's."),
        _column("gltf_from_world", _MATRIX, "The turn from the capture's world to the GLB's."),
        _nullable("world_from_asset", _MATRIX, "As in `instances`."),
        _nullable("asset_sha256", _TEXT, "Digest of the asset."),
        _nullable("note", _TEXT, "Why there is no asset, or the control failed."),
        _nullable("deformed", _FLAG, "Whether its row of `deformations` precedes the matrices."),
    ),
}
