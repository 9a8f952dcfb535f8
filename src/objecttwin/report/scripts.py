"""Data as scripts: a page that is opened from a file may load nothing else."""

import json
from typing import Any


def script(value: Any) -> str:
    """Gives a script that hands the value to the page's `take`."""
    return f"take({json.dumps(value, separators=(',', ':'), allow_nan=False)});\n"
