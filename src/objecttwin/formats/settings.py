"""A study's settings for the protocol, scoring, the statistics, sensitivity and the report."""

from collections.abc import Collection
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveInt

from objecttwin.base.limits import MAX_FRAMES
from objecttwin.formats.fields import AnyCase, Section, Share

Degrees = Annotated[float, Field(ge=0, le=180)]
Occlusion = Literal["recorded", "others"]
# Recorded only when on, so that they change no digest of a study that does without.
OPT_IN_SETTINGS = ("crop_clearest_view", "crop_by_mask", "leave_out_poorly_seen")


class Protocol(Section):
    """How instances are frozen and measured."""

    views: int = Field(default=5, ge=1)
    """The most scoring views an instance."""
    evidence_views: int = Field(default=3, ge=0)
    """The most evidence views an instance. They are never scored."""
    max_frames: int = Field(default=300, ge=1, le=MAX_FRAMES)
    """Views are chosen from at most this many evenly spaced frames."""
    min_support_share: Share = 0.001
    """The share of the image that the support must cover for a frame to be eligible."""
    view_separation_deg: Degrees = 10
    """The least angle between two scoring views' directions to the instance."""
    evidence_separation_deg: Degrees = 5
    """The least angle between an evidence view and any other view."""
    source_merit_share: Share = 0.8
    """The source is the sharpest scoring view with at least this share of the best merit."""
    surface_samples: int = Field(default=2048, ge=64, le=1_000_000)
    """Points on each scan from which merits are estimated."""
    structure: list[str] = Field(
        default=["wall", "floor", "ceiling", "beam", "pillar", "column", "doorframe", "door frame"]
    )
    """Labels that are left out as structure, unless an `instances` sheet keeps them."""
    min_agreement: Share = 0.7
    """Freezing refuses a scene whose scans agree less than this with the recorded depth."""
    min_seen_share: Share = 0.1
    """Freezing refuses a scene whose scans are seen less than this, each in its best view."""
    crop_margin: Share = 0.1
    """The margin on each side of a cut-out, as a share of the object's longer side."""
    crop_min_px: int = Field(default=64, ge=0)
    """The crop filter rejects an object whose longer side is under this."""
    crop_max_hidden_share: Share = 0.5
    """The crop filter rejects an object that other things hide by more than this."""
    crop_max_cut_share: Share = 0.5
    """The crop filter rejects an object that the image border cuts by more than this."""
    crop_clearest_view: bool = False
    """Take the source from the view where the object is least hidden, cut and blurred."""
    crop_by_mask: bool = False
    """Cut a crop out by the instance's 2D mask, where `masks` or `clicks` give one."""
    leave_out_poorly_seen: bool = False
    """Leave an instance out of the inventory if the crop filter rejects its crop."""
    round_eigenvalue_ratio: Share = 0.8
    """From this ratio of a footprint's smaller to its larger eigenvalue, PCA gives no yaw."""
    mismatch_tie: float = Field(default=1e-6, ge=0)
    """Yaw candidates whose mismatch is within this of the least are tied."""
    baseline_min_thickness: float = Field(default=0.01, gt=0, le=1)
    """A baseline is at least this share of its extent thick."""
    occlusion: Annotated[Occlusion, AnyCase] = "recorded"
    """`others` stops an object from hiding its own replacement. For sensitivity checks only."""

    def as_frozen(self) -> dict[str, Any]:
        """Gives the settings that a frozen scene records."""
        unused = (key for key in OPT_IN_SETTINGS if not getattr(self, key))
        return self.model_dump(exclude={"occlusion", *unused})


class Scoring(Section):
    """What is scored beyond the paper's endpoints and measures. No setting changes those."""

    fitted: bool = True
    """Add the endpoint `fitted`: each asset turned, moved and scaled to fit the capture."""
    surface: bool = True
    """Add the surface measures, such as `chamfer_m` and `fscore`, at every endpoint."""
    color: bool = False
    """Add `psnr_db` and `ssim`: each coloured asset against the source photograph."""
    dinov2: bool = False
    """Add `dinov2_similarity`, of the same two pictures. It needs the `controls` extra."""
    contacts: bool | None = None
    """Fill the `contacts` table, for every endpoint. By default, only in grounded cells."""

    def has_contacts(self, controls: Collection[str]) -> bool:
        """Tells whether a cell with these controls gets its contacts measured."""
        is_grounded = not {"grounded", "reshaped_grounded"}.isdisjoint(controls)
        return is_grounded if self.contacts is None else self.contacts

    def groups(self, whole_scans: bool) -> list[str]:
        """Names the groups of geometric measures to take in a domain."""
        asked = {"surface": self.surface, "whole": self.surface and whole_scans}
        return [group for group, is_asked in asked.items() if is_asked]

    def colour_groups(self) -> list[str]:
        """Names the groups of colour measures to take."""
        return [group for group in ("color", "dinov2") if getattr(self, group)]


class Statistics(Section):
    """How intervals are computed."""

    seed: int = Field(default=0, ge=0)
    """The bootstrap's seed."""
    replicates: int = Field(default=4000, ge=100, le=1_000_000)
    """The number of bootstrap replicates."""
    confidence: float = Field(default=0.95, gt=0, lt=1)
    """The level of both intervals."""
    tie: float = Field(default=1e-6, ge=0)
    """Paired generators tie on an instance when their scores are within this."""


class Sensitivity(Section):
    """What `--sensitivity` tries, beside the other occlusion rule and `bounds_anchor`."""

    tolerance_factors: list[Annotated[float, Field(ge=0.01, le=100)]] = Field(
        default=[0.5, 2.0], max_length=20
    )
    """Each domain's `tolerance_m` is multiplied by each of these."""
    views: list[PositiveInt] = Field(default=[1, 3, 10], max_length=20)
    """Other values of `protocol.views`."""


class Report(Section):
    """What the report shows. No setting here changes a table."""

    pictures: int = Field(default=100, ge=0)
    """The most instances that get pictures, each generator's counted apart: whole objects, the
    worst first. Twice as many get 3D models."""
    figure: Annotated[
        list[str], BeforeValidator(lambda one: [one] if isinstance(one, str) else one)
    ] = Field(default=["best", "median", "worst"], max_length=12)
    """The rows of the [qualitative figure](paper.md#the-qualitative-figure): each is `best`,
    `median`, `worst`, or an object as `DOMAIN/SCENE/INSTANCE`. With none there is no figure."""
