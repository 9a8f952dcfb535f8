"""The study: which captures, which generators, and under which settings."""

import re
from functools import reduce
from itertools import combinations, product
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from objecttwin.base.names import listed
from objecttwin.captures import FORMATS, domain_model
from objecttwin.captures.domains import Domain
from objecttwin.controls.table import CONTROLS
from objecttwin.formats.fields import OneOf, Section, lower_case, tidy_keys
from objecttwin.formats.ranking import Ranking
from objecttwin.formats.settings import Protocol, Report, Scoring, Sensitivity, Statistics
from objecttwin.formats.tables.terms import ANCHORS, FITTED, SCAN
from objecttwin.generators.keys import Completion, Generator
from objecttwin.measures.table import MEASURES
from objecttwin.render import RENDERERS
from objecttwin.study.controls import Controls, ControlsAsTyped, controls_by_cell


def _folder_name(name: str) -> str:
    if not name or len(name.encode()) > 64 or re.search(r"^[.\s]|\s$|[/\\{}\x00-\x1f]", name):
        raise ValueError(
            "this name becomes a folder's, so it takes 1 to 64 bytes, no slash or brace, "
            "no dot in front and no space at either end"
        )
    if found := re.search(r"<[a-z][a-z0-9_]*>", name):
        raise ValueError(f"Snakemake would read {found[0]} as a variable. Drop the angle brackets")
    return name


def _tidy_format(domain: Any) -> Any:
    """Tidies a domain's keys early, since its `format` picks the model that would tidy them."""
    if not isinstance(domain, dict):
        return domain
    tidy = tidy_keys(domain)
    return tidy | {"format": lower_case(tidy["format"])} if "format" in tidy else tidy


Name = Annotated[str, AfterValidator(_folder_name)]
if TYPE_CHECKING:
    AnyDomain = Domain
else:
    AnyDomain = Annotated[
        reduce(or_, map(domain_model, FORMATS)),
        Field(discriminator="format"),
        BeforeValidator(_tidy_format),
    ]


class Study(Section):
    """A study file. Relative paths start at the file's folder."""

    domains: dict[Name, AnyDomain] = Field(min_length=1)
    """Name to capture."""
    generators: dict[Name, Generator] = Field(default_factory=dict)
    """Name to where its meshes come from."""
    completion: Completion = Completion()
    """What fills in a crop's hidden parts before a `service` is given it. By default, nothing."""
    max_requests: int | None = Field(default=None, ge=0)
    """The most paid requests that one run may make. A paid service needs this, or its own."""
    controls: ControlsAsTyped = Controls()
    """Pose controls: a list of names, each alone or with settings; or a mapping of them."""
    protocol: Protocol = Protocol()
    """How instances are frozen and measured."""
    scoring: Scoring = Scoring()
    """The endpoint and the measures that go beyond the paper's."""
    statistics: Statistics = Statistics()
    """How intervals are computed."""
    ranking: Ranking = Ranking()
    """What the generators are ranked by."""
    sensitivity: Sensitivity = Sensitivity()
    """The variants of the optional sensitivity target."""
    report: Report = Report()
    """What the report shows."""
    renderer: Annotated[str, OneOf(RENDERERS)] = "cpu"
    """The back end that scores; all but `cpu` need an NVIDIA GPU. Freezing always uses the CPU."""

    @model_validator(mode="after")
    def _controls_name_cells(self) -> Self:
        cells = controls_by_cell(self.controls, self.domains, self.generators)
        for name in sorted(set().union(*cells.values())):
            if CONTROLS[name].starts_from == FITTED and not self.scoring.fitted:
                raise ValueError(f"controls: {name} starts from {FITTED}. Turn `scoring.fitted` on")
        return self

    @model_validator(mode="after")
    def _ranking_is_scored(self) -> Self:
        measure, endpoint = self.ranking.measure, self.ranking.endpoint
        is_whole = any(domain.whole_scans for domain in self.domains.values())
        taken = None, *self.scoring.groups(is_whole), *self.scoring.colour_groups()
        if measure and MEASURES[measure].group not in taken:
            raise ValueError(
                f"ranking.measure: this study does not take {measure}. Choose another, or turn it "
                "on under `scoring`; a `whole_` measure also needs a domain with `whole_scans`"
            )
        cells = controls_by_cell(self.controls, self.domains, self.generators)
        scored = {*ANCHORS, *([FITTED] if self.scoring.fitted else [])}
        scored = scored.union(*cells.values(), *(one.endpoints for one in self.generators.values()))
        if endpoint is not None and endpoint not in scored and self.generators:
            raise ValueError(
                f"ranking.endpoint: this study does not score {endpoint!r}. Add it under `scoring` "
                f"or `controls`, or choose {listed(sorted(scored), 'or')}"
            )
        return self

    @model_validator(mode="after")
    def _posed_meshes_have_a_unit(self) -> Self:
        for (name, one), (place, domain) in product(self.generators.items(), self.domains.items()):
            if one.frame not in ("world", "source_camera") or one.metric is not None:
                continue
            is_divided = getattr(domain, "pose_units_per_m", None) not in (None, 1)
            # `frames` took such meshes for metres in the release, and still does.
            if is_divided and (one.unit == "capture" if one.unit else domain.format != "frames"):
                raise ValueError(
                    f"generators.{name}: {place!r} has `pose_units_per_m`, which does not convert "
                    "posed meshes. Save them in metres, and say `unit: metre`"
                )
            if domain.scale is not None and not one.unit:
                raise ValueError(
                    f"generators.{name}: {place!r} has a `scale`, so `frame: {one.frame}` needs "
                    "`unit`. Add `unit: capture` if the meshes were made from the capture's own "
                    "poses or depth, or `unit: metre` if they are in metres"
                )
        return self

    @model_validator(mode="after")
    def _spending_is_limited(self) -> Self:
        for one in (self.completion, *self.generators.values()):
            if one.is_paid and self.max_requests is None and "max_requests" not in one.access:
                raise ValueError(
                    f"`{one.service}` costs money, so add `max_requests`: the most paid requests "
                    "that a run may make. With 0, the run only counts them"
                )
        return self

    @model_validator(mode="after")
    def _servers_are_told_apart(self) -> Self:
        web = [(name, one) for name, one in self.generators.items() if one.is_web]
        for (first, one), (second, other) in combinations(web, 2):
            if one.request == other.request and one.access["base_url"] != other.access["base_url"]:
                raise ValueError(
                    f"{first!r} and {second!r} ask two servers for the same, so both would get the "
                    "meshes of one. Give each its own `model`"
                )
        return self

    @model_validator(mode="after")
    def _clicks_are_of_one_capture(self) -> Self:
        for (first, one), (second, other) in combinations(self.domains.items(), 2):
            sheet = getattr(one, "clicks", None)
            if sheet and sheet == getattr(other, "clicks", None) and one.root != other.root:
                raise ValueError(
                    f"{first!r} and {second!r} share {sheet.name}, whose rows name no domain. Give "
                    "each its own `clicks`"
                )
        return self

    @model_validator(mode="after")
    def _scan_is_reserved(self) -> Self:
        if any(name.lower() == SCAN for name in self.generators):
            raise ValueError(f"the name {SCAN!r} is the reference's; rename that generator")
        return self
