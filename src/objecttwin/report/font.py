"""The figures' font, cut down once to the common letters.

Matplotlib cuts its font down again for every PDF. From the whole of DejaVu Sans, that is three
quarters of a report's time.
"""

from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

import matplotlib as mpl
from fontTools import subset

# ASCII, Latin-1, the dashes, the ellipsis and the minus sign.
_COMMON = frozenset(map(chr, [*range(32, 127), *range(160, 256), 0x2013, 0x2014, 0x2026, 0x2212]))


def font_for(text: str) -> Path | None:
    """Gives the small font's file if it has every letter of the text."""
    return Path(_small_font().name) if _COMMON.issuperset(text) else None


@cache
def _small_font() -> IO[bytes]:
    options = subset.Options(glyph_names=True, legacy_kern=True, name_IDs=["*"])
    options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH"]  # `kern` has the kerning
    file = NamedTemporaryFile(suffix=".ttf")  # noqa: SIM115, since it lasts as long as the process
    with subset.load_font(Path(mpl.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), options) as font:
        cutter = subset.Subsetter(options)
        cutter.populate(text="".join(_COMMON))
        cutter.subset(font)
        font.save(file.name)
    return file
