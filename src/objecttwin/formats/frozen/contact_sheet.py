"""One picture of a scene's crops, to choose instances from."""

import math
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

from objecttwin.base.files import write_image
from objecttwin.formats.frozen.index import SceneIndex

_TILE_PX, _CAPTION_PX, _GAP_PX = 200, 38, 8
_BACKDROP, _REJECTED = (205, 212, 220), (170, 40, 0)


def write_contact_sheet(path: Path, index: SceneIndex) -> None:
    count = max(len(index.instances), 1)
    columns = min(count, max(6, math.isqrt(count)))
    step_x, step_y = _TILE_PX + _GAP_PX, _TILE_PX + _CAPTION_PX + _GAP_PX
    size = columns * step_x + _GAP_PX, math.ceil(count / columns) * step_y + _GAP_PX
    sheet = Image.new("RGB", size, "white")
    for at, instance in enumerate(index.instances):
        row, column = divmod(at, columns)
        sheet.paste(_tile(index, instance), (_GAP_PX + column * step_x, _GAP_PX + row * step_y))
    if not index.instances:
        ImageDraw.Draw(sheet).text((_GAP_PX, _GAP_PX), "No instance is included.", "black")
    write_image(path, sheet, "JPEG", quality=90, subsampling=0)


def _tile(index: SceneIndex, instance: str) -> Image.Image:
    crop, label = index.instances[instance]["crop"], index.labels[instance]
    tile = Image.new("RGB", (_TILE_PX, _TILE_PX + _CAPTION_PX), "white")
    tile.paste(_BACKDROP, (0, 0, _TILE_PX, _TILE_PX))
    with Image.open(index.folder / crop["file"]) as cutout:
        fitted = ImageOps.contain(cutout, (_TILE_PX, _TILE_PX))
    tile.paste(fitted, mask=fitted)
    draw = ImageDraw.Draw(tile)
    title = instance if instance.startswith(label) else f"{instance}  {label}"
    draw.text((0, _TILE_PX + 2), title, "black", ImageFont.load_default(14))
    verdict = f"{crop['size_px']} px" if crop["accepted"] else f"filtered: {crop['reason']}"
    colour = "dimgray" if crop["accepted"] else _REJECTED
    draw.text((0, _TILE_PX + 20), verdict, colour, ImageFont.load_default(12))
    return tile
