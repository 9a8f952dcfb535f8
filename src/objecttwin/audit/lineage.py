"""Where a cell's or an instance's numbers came from."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from objecttwin.audit.chain import Chain, Link
from objecttwin.audit.findings import section
from objecttwin.base.errors import InputError
from objecttwin.base.names import Names, counted, file_name
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.job_names import JobName, job_name
from objecttwin.measures.table import MEASURES

_DIGITS = 12


def _need(typed: str, names: Iterable[str], what: str) -> str:
    return Names(names).require(typed, f"these results have no {what}")


def _frozen(chain: Chain, link: Link) -> SceneIndex:
    if index := chain.scene_index(link):
        return index
    raise InputError(
        f"{chain.layout.frozen(*link.place)} is at fault, so it has no lineage to show."
    )


def cell_lineage(chain: Chain, typed: str) -> list[str]:
    cells = {"/".join(link.job.ids): link for link in chain.of_step("cell")}
    cell = cells[name := _need(typed.strip("/"), cells, "cell")]
    by_scene: dict[str, list[Link]] = {}
    for link in (chain.links[job] for job in cell.after if job in chain.links):
        if link.task.get("generator") == cell.task["generator"]:
            by_scene.setdefault(link.task["scene"], []).append(link)
    scenes = [
        link
        for link in chain.of_step("freeze")
        if link.task["domain"] == cell.task["domain"] and link.task["scene"] in by_scene
    ]
    lines = [f"Cell {name}: {counted(len(scenes), 'scene')}"]
    for frozen in scenes:
        index = _frozen(chain, frozen)
        records = [chain.record(link.job) for link in by_scene[frozen.task["scene"]]]
        for instance in index.instances:
            title = f"{frozen.task['scene']}/{instance} ({index.labels[instance]})"
            details = _instance(chain, frozen, index, instance, records)
            lines += [title, *(f"  {line}" for line in details)]
    return lines + _making([*scenes, *(one for own in by_scene.values() for one in own), cell])


def instance_lineage(chain: Chain, typed: str) -> list[str]:
    domain, scene, instance = [*typed.split("/", 2), "", ""][:3]
    if not instance:
        raise InputError("write --instance as DOMAIN/SCENE/INSTANCE.")
    scenes = chain.of_step("freeze")
    domain = _need(domain, (link.task["domain"] for link in scenes), "domain")
    by_name = {link.task["scene"]: link for link in scenes if link.task["domain"] == domain}
    frozen = by_name[scene := _need(scene, by_name, "scene")]
    index = _frozen(chain, frozen)
    instance = _need(instance, index.labels, "instance")
    title = f"Instance {domain}/{scene}/{instance} ({index.labels[instance]})"
    if instance not in index.instances:
        row = next(row for row in index.record["inventory"] if row["instance"] == instance)
        return [*section(title, [f"left out: {row['reason']}"]), *_making([frozen])]
    later = [
        link
        for link in chain.links.values()
        if (link.task.get("domain"), link.task.get("scene")) == (domain, scene) and link != frozen
    ]
    records = [chain.record(link.job) for link in later]
    details = _instance(chain, frozen, index, instance, records)
    return [title, *(f"  {line}" for line in details), *_making([frozen, *later])]


def _instance(
    chain: Chain,
    frozen: Link,
    index: SceneIndex,
    instance: str,
    records: list[dict[str, Any]],
) -> Iterator[str]:
    record = index.instances[instance]
    crop, scan = record["crop"], record["anchor"]["scan"]
    for role in ("source", "novel", "evidence"):
        views = [view for view in record["views"] if view["role"] == role]
        frames = ", ".join(f"{view['frame']} ({view['support_px']:,} px)" for view in views)
        yield f"{role} frames: {frames or 'none'}"
    path = chain.layout.crops(*frozen.place)
    yield f"crop: {path / file_name(instance)}.png, {_sha(index.record['files'][crop['file']])}"
    yield (
        f"crop filter: {'accepted' if crop['accepted'] else 'rejected, ' + crop['reason']} "
        f"(frame {crop['frame']}, box {crop['box_px']}, {crop['size_px']} px, "
        f"{crop['hidden_share']:.0%} hidden, {crop['cut_share']:.0%} cut, "
        f"sharpness {crop['sharpness']:.4g})"
    )
    yield f"anchor: centroid {_numbers(scan['centroid'])} m, extent {scan['extent']:.4g} m"
    if (completion := job_name("complete", *frozen.place)) in chain.links:
        yield from _made("completion", chain.record(completion), instance)
    for later in records:
        yield from _scored(later, instance)
        for job in map(JobName, later["after"]):
            if job.step == "generate" and job in chain.links:
                yield from (f"  {line}" for line in _made("made by", chain.record(job), instance))
            if job.step == "match" and job in chain.links:
                yield from (f"  {line}" for line in _matched(chain.record(job), instance))


def _made(title: str, record: Mapping[str, Any], instance: str) -> Iterator[str]:
    made = record["made"][instance]
    yield f"{title}: {_flat(made.get('request', record['task']['request'])) or 'none'}"
    gave = made["file"] and f"{made['file']}, {_sha(record['published'][made['file']])}"
    yield f"  from {_sha(made['input_sha256'])} to {gave or 'nothing: ' + made['note']}"
    if bought := made["purchase"]:
        task = f", task {bought['task_id']}" if bought["task_id"] else ""
        yield f"  asked of {bought['base_url']} at {bought['asked_at']}{task}"


def _matched(record: Mapping[str, Any], instance: str) -> Iterator[str]:
    (row,) = record["rows"]["whole_scenes"]
    yield f"parts: {', '.join(record['parts'].get(instance, ())) or 'none'}"
    yield f"  scene: {row['status']}, estimated: {row.get('estimated') or 'nothing'}"
    for name, source in record["sources"].items():
        if not name.startswith("frame/"):
            yield f"  from {source['path']}, {_sha(source['sha256'])}"


def _scored(record: Mapping[str, Any], instance: str) -> Iterator[str]:
    task = record["task"]
    rows = [
        row for row in record.get("rows", {}).get("instances", []) if row["instance"] == instance
    ]
    if not rows:
        return
    yield f"{task['generator']}:"
    if baseline := task.get("settings", {}).get("baseline"):
        yield f"  asset: the baseline {baseline}, built from what was frozen"
    elif "settings" in task:
        given = rows[0].get("input_sha256")
        yield f"  generator's input: {_sha(given) if given else 'unknown'}"
    for name, source in record["sources"].items():
        if name.startswith(f"{instance}/"):
            kind = "asset" if name.startswith(f"{instance}/asset") else "with"
            yield f"  {kind}: {source['path']}, {_sha(source['sha256'])}"
    for row in rows:
        scores = (f"{name} {row[name]:.4f}" for name in MEASURES if row.get(name) is not None)
        remarks = [row.get("note"), row.get("yaw_ambiguous") and "yaw ambiguous", row.get("debris")]
        yield f"  {row['endpoint']}: " + ", ".join([row["status"], *scores, *filter(None, remarks)])
        if row.get("world_from_asset") and "settings" in task:
            yield f"    world_from_asset {_numbers(row['world_from_asset'])}"


def _making(links: list[Link]) -> list[str]:
    """Lists settings, code and versions, each told once however many jobs share it."""
    settings = (
        f"{title.format(**link.task)}: {_flat(link.task[key])}"
        for key, title in (
            ("capture", "domain {domain}"),
            ("protocol", "protocol"),
            ("settings", "generator {generator}"),
            ("renderer", "renderer"),
            ("statistics", "statistics"),
        )
        for link in links
        if key in link.task
    )
    code = (
        f"{link.step}: objecttwin {link.code['objecttwin']}, code {link.code['sha256'][:_DIGITS]}; "
        + ", ".join(f"{name} {version}" for name, version in link.code["libraries"].items())
        for link in links
    )
    times = sorted(link.run["finished_at"][:19] for link in links)
    hosts = ", ".join(sorted({link.run["host"] for link in links}))
    return [
        *section("Settings", settings),
        *section("Code", code),
        f"Its jobs finished from {times[0]} to {times[-1]} UTC, on {hosts}.",
    ]


def _flat(value: Any) -> str:
    if not isinstance(value, dict):
        return str(value)
    return ", ".join(f"{key}={json.dumps(one, ensure_ascii=False)}" for key, one in value.items())


def _sha(digest: str | None) -> str:
    return f"sha256 {digest[:_DIGITS]}" if digest else "absent"


def _numbers(values: Iterable[float]) -> str:
    return f"[{', '.join(f'{round(value, 4) + 0.0:g}' for value in values)}]"
