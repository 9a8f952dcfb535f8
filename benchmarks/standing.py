"""How many objects stay put in MuJoCo, at each endpoint. Exits with 1 on a miss.

python benchmarks/standing.py [--rooms N] [--first N] [--endpoints NAME ...] [--keep FOLDER]

The rooms are procedural, and not the demo's. Nothing in them hangs, so an object that is exported
as fixed counts as a failure. With --keep, a second run recomputes only what has changed.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
from controls import judged

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.tiny_study import run_in_process
from support.twins import export

from objecttwin.base.packaged import DEMO_STUDY
from objecttwin.base.sheets import read_sheet
from objecttwin.controls.table import CONTROLS
from objecttwin.demo.writing import DOMAINS, write_demo_data

GENERATORS = ("true_mesh", "other_proportions")
TARGET = 0.95


def run_study(folder: Path, first: int, count: int, endpoints: list[str]) -> Path:
    if not (folder / "demo").exists():
        write_demo_data(folder / "demo", scenes=count, first=first)
    content = yaml.safe_load(DEMO_STUDY.read_text())
    content["generators"] = {name: content["generators"][name] for name in GENERATORS}
    content["controls"] = [name for name in endpoints if name in CONTROLS]
    study = folder / "config/study.yaml"
    study.parent.mkdir(exist_ok=True)
    study.write_text(yaml.safe_dump(content))
    for domain in DOMAINS:
        for generator in GENERATORS:
            run_in_process(study, folder / "results", "cell", domain, generator)
    return folder / "results"


def settled(results: Path, generator: str, endpoint: str) -> list[dict[str, str]]:
    export(results, "--generator", generator, "--endpoint", endpoint, "--settle")
    sheet = results / "twin" / f"{generator}-{endpoint}" / "bodies-glb.csv"
    columns = ["domain", "scene", "instance", "stayed", "moved_m", "turned_deg"]
    return [row.cells for row in read_sheet(sheet, columns)]


def tally(rows: list[dict[str, str]]) -> str:
    return f"{sum(row['stayed'] == 'true' for row in rows)} of {len(rows)}"


def told(row: dict[str, str]) -> str:
    name = "{domain}/{scene}/{instance}".format(**row)
    if not row["stayed"]:
        return f"{name}: fixed"
    return f"{name}: {100 * float(row['moved_m']):.1f} cm, {float(row['turned_deg']):.1f} degrees"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rooms", type=int, default=5, help="in each of the two domains")
    parser.add_argument("--first", type=int, default=100, help="the first room's number")
    parser.add_argument("--endpoints", nargs="+", default=["anchor", "fitted", "grounded"])
    parser.add_argument("--keep", type=Path, help="a folder for the rooms and their results")
    asked, met = parser.parse_args(), []
    with TemporaryDirectory() as scratch:
        results = run_study(asked.keep or Path(scratch), asked.first, asked.rooms, asked.endpoints)
        for endpoint in asked.endpoints:
            for generator in GENERATORS:
                rows = settled(results, generator, endpoint)
                own = (f"{at} {tally([r for r in rows if r['domain'] == at])}" for at in DOMAINS)
                print(f"{generator} at {endpoint}: {tally(rows)} stay put ({', '.join(own)})")
                if endpoint.endswith("grounded"):
                    failed = [row for row in rows if row["stayed"] != "true"]
                    print("".join(f"    {told(row)}\n" for row in failed), end="")
                    met.append(judged("share that stay put", 1 - len(failed) / len(rows), TARGET))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
