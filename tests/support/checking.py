"""Running `objecttwin check` on a study written as people write one, and pasting its lines."""

import json
import re

import numpy as np
from click.testing import CliRunner
from PIL import Image

from objecttwin.cli import main


def write_study(path, content):
    """In block style, a key a line."""
    lines = []
    for section, entries in content.items():
        lines.append(f"{section}:")
        for name, keys in entries.items():
            if isinstance(keys, dict):
                lines += [f"  {name}:", *(f"    {k}: {json.dumps(v)}" for k, v in keys.items())]
            else:
                lines.append(f"  {name}: {json.dumps(keys)}")
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def command(name, study):
    arguments = [name, str(study), "--results", str(study.parent / "results")]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def succeeding(*arguments):
    """Runs a command in this process, and gives what it printed."""
    result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def check(study):
    return command("check", study)


def paste(study, output):
    """Puts each printed line, as it is, under the section named, in place of one with its key."""
    lines, pasted = study.read_text(encoding="utf-8").splitlines(), []
    for name, block in re.findall(r"Under \w+\.(\S+), add or replace:\n((?:    .*\n)+)", output):
        for line in block.splitlines():
            start = end = lines.index(f"  {name}:") + 1
            while end < len(lines) and lines[end].startswith("    "):
                end += 1
            key = line.partition(":")[0]
            lines[start:end] = [line, *(x for x in lines[start:end] if x.partition(":")[0] != key)]
            pasted.append(line.strip())
    study.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return pasted


def change_depth(paths, change):
    for path in paths:
        values = change(np.array(Image.open(path)).astype(float))
        Image.fromarray(np.rint(values).astype(np.uint16)).save(path)
