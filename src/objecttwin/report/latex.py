"""A table as LaTeX that fits a page: its text is wrapped, and it is split by columns and by rows.

The layout is worked out here from the font's widths, so the file needs only `booktabs`.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from objecttwin.report.blocks import TIED, Best, Table
from objecttwin.report.latex_text import escaped, settable, width_em
from objecttwin.stats.wording import printable

# The `article` class has 345 by 550 points. Some of the height is left for a caption.
_WIDTH_PT, _HEIGHT_PT = 345, 440
_GAP_PT, _LINE_PT, _FONT_PT = 6, 10, 8
_EM_PT, _BOLD = 8.6, 1.16  # the 8-point cut is wide for its size, and the bold one wider
_NAMES_PT = 190  # the most for the leading columns of a table that is split
_LEAST_NAME_PT, _MOST_HEADER_PT, _MOST_VALUE_PT = 66, 70, 120
_MOST_LINES = 12  # of one cell
_BREAK = re.compile(r"(?:(?<=[ _/])|(?<=\w\w-))(?!\S$)")  # but not before one last letter


class _Column(NamedTuple):
    at: int
    width_pt: float


def latex(table: Table) -> str:
    """Writes one `tabular` or more, for the author to put under a caption."""
    layout = _Layout.of(table)
    bands = [*layout.bands()]
    parts = [part for band in bands for part in layout.tabulars(band)]
    spare_pt = min((_WIDTH_PT - _total_pt(band)) / len(band) for band in bands)
    gap_pt = _GAP_PT + int(min(max(spare_pt, 0), _GAP_PT))
    n_lines = sum(part.count("\n") for part in parts) + len(" ".join(table.notes)) // 80
    is_long = n_lines * _LINE_PT > _HEIGHT_PT + 8 * _LINE_PT
    place = "It is over a page long: \\input it outside a float." if is_long else "It fits a float."
    notes = [f"\\raggedright {paragraph(' '.join(table.notes))}\\par"] if table.notes else []
    return "\n".join(
        [
            f"% {printable(table.caption, ' ')}.",
            f"% Needs \\usepackage{{booktabs}}. {place}",
            f"{{\\fontsize{{{_FONT_PT}}}{{{_LINE_PT}}}\\selectfont"
            f"\\setlength{{\\tabcolsep}}{{{gap_pt / 2:g}pt}}%",
            "\\par\\medskip\n".join([*parts, *notes]) + "}\n",
        ]
    )


def paragraph(text: str) -> str:
    """Escapes running text, and lets a line break inside a long name."""
    words = (_wrapped(word, 100) for word in settable(text).split())
    return " ".join(r"\allowbreak{}".join(map(escaped, pieces)) for pieces in words)


@dataclass(frozen=True)
class _Layout:
    """The cells as they will be set. `titles` has each row's first cell, if it is a heading."""

    header: Sequence[str]
    spans: Sequence[str]
    rows: Sequence[Sequence[str]]
    titles: Sequence[str]
    n_text: int

    @classmethod
    def of(cls, table: Table) -> "_Layout":
        def cell(text: str, at: int) -> str:
            is_number = at >= table.n_text and any(map(str.isdigit, text))
            signed = re.sub(r"(?<!\w)-(?=\d)", "\N{MINUS SIGN}", text) if is_number else text
            return Best(settable(signed)) if isinstance(text, Best) else settable(signed)

        header = [*map(settable, table.header)]
        spans = [*map(settable, table.spans)] or [""] * len(header)
        rows = [[cell(text, at) for at, text in enumerate(row)] for row in table.rows]
        whole = cls(header, spans, rows, [""] * len(rows), table.n_text)
        n_runs = len([*groupby(row[0] for row in rows)])
        is_narrow = whole.natural_pt() <= _WIDTH_PT and not table.spans
        if is_narrow or table.n_text < 2 or 2 * n_runs > len(rows) + 1:
            return whole
        titles = [row[0] if table.spans else f"{header[0]}: {row[0]}" for row in rows]
        return cls(header[1:], spans[1:], [row[1:] for row in rows], titles, table.n_text - 1)

    def columns(self) -> list[_Column]:
        """Gives each the width of its widest value, or of its header's longest word."""
        columns = []
        for at, title in enumerate(self.header):
            word_pt = min(max(map(_width_pt, _BREAK.split(title))), _MOST_HEADER_PT)
            value_pt = max((_width_pt(row[at]) for row in self.rows), default=0)
            value_pt = value_pt if at < self.n_text else min(value_pt, _MOST_VALUE_PT)
            columns.append(_Column(at, max(word_pt, value_pt, 2 * _EM_PT)))
        return columns

    def natural_pt(self) -> float:
        return _total_pt(self.columns())

    def bands(self) -> Iterator[list[_Column]]:
        """Deals the values' columns among the fewest tables, each with the leading columns."""
        columns = self.columns()
        names, values = columns[: self.n_text], columns[self.n_text :]
        tightest = [one._replace(width_pt=min(one.width_pt, _LEAST_NAME_PT)) for one in names]
        if _total_pt([*tightest, *values]) <= _WIDTH_PT or not values:
            yield [*_squeezed(names, _WIDTH_PT - _total_pt(values)), *values]
            return
        names = _squeezed(names, _NAMES_PT)
        room_pt = _WIDTH_PT - _total_pt(names)
        # An interval stays beside its estimate, and a span's columns together, if there is room.
        units: list[list[_Column]] = []
        for one in values:
            span, is_interval = self.spans[one.at], re.match(r"[\d.]+% ", self.header[one.at])
            is_bound = units and (is_interval or (span and span == self.spans[one.at - 1]))
            if is_bound and _total_pt([*units[-1], one]) <= room_pt:
                units[-1].append(one)
            else:
                units.append([one])
        band: list[_Column] = []
        for unit in units:
            if band and _total_pt([*band, *unit]) > room_pt:
                yield [*names, *band]
                band = []
            band += unit
        yield [*names, *band]

    def tabulars(self, band: Sequence[_Column]) -> Iterator[str]:
        """Writes a band, in as many parts as its height needs."""
        letters = "".join("l" if one.at < self.n_text else "r" for one in band)
        head = [
            f"\\noindent\\begin{{tabular}}{{@{{}}{letters}@{{}}}}",
            r"\toprule",
            *self._span_lines(band),
            *_lines(self.header, band, is_header=True),
        ]
        rows = [_lines(row, band) for row in self.rows]
        openings = {title: [r"\midrule", *_title_lines(title, band)] for title in self.titles}
        # The parts are of about one height, so that the last is not a row alone.
        total, most = sum(map(len, [*rows, *openings.values()])), _HEIGHT_PT // _LINE_PT - len(head)
        most = min(most, total // math.ceil(max(total, 1) / most) + 6)
        foot, last = [r"\bottomrule", r"\end{tabular}"], None
        body: list[str] = []
        for title, lines in zip(self.titles, rows, strict=True):
            if body and len(body) + len(lines) + (title != last) * len(openings[title]) > most:
                yield "\n".join([*head, *body, *foot])
                body, last = [], None
            body += lines if title == last else openings[title] + lines
            last = title
        yield "\n".join([*head, *body, *foot])

    def _span_lines(self, band: Sequence[_Column]) -> list[str]:
        if not any(self.spans[one.at] for one in band):
            return []
        cells, rules, start = [], "", 1
        for span, group in groupby(band, key=lambda one: self.spans[one.at]):
            own = [*group]
            lines = r"\\".join(map(escaped, _wrapped(span, _total_pt(own) - _GAP_PT)))
            text = f"\\shortstack{{{lines}}}" if r"\\" in lines else lines
            letter = "c@{}" if own[-1] == band[-1] else "c"
            cells.append(
                f"\\multicolumn{{{len(own)}}}{{{letter}}}{{{text}}}"
                if span
                else "&" * (len(own) - 1)
            )
            rules += f"\\cmidrule(l){{{start}-{start + len(own) - 1}}}" if span else ""
            start += len(own)
        return [" & ".join(cells) + r" \\", rules]


def _title_lines(title: str, band: Sequence[_Column]) -> list[str]:
    lines = _cut(_wrapped(title, _WIDTH_PT / _BOLD - _EM_PT)) if title else []
    return [
        f"\\multicolumn{{{len(band)}}}{{@{{}}l@{{}}}}{{\\emph{{{escaped(one)}}}}} \\\\"
        for one in lines
    ]


def _lines(row: Sequence[str], band: Sequence[_Column], is_header: bool = False) -> list[str]:
    """Writes a row as one line or more. A header's cells stand on its last."""
    cells = [_cell(row[one.at], one.width_pt) for one in band]
    height = max(map(len, cells))
    blanks = ([""] * (height - len(cell)) for cell in cells)
    padded = (b + cell if is_header else cell + b for cell, b in zip(cells, blanks, strict=True))
    return [" & ".join(line) + r" \\" for line in zip(*padded, strict=True)]


def _cell(text: str, width_pt: float) -> list[str]:
    if isinstance(text, Best):
        return [f"\\textbf{{{escaped(text)}}}"]
    if text.endswith(TIED) and text[:-1][-1:].isdigit():  # in the gap, so that digits line up
        return [f"{escaped(text[:-1])}\\rlap{{{escaped(TIED)}}}"]
    return [*map(escaped, _cut(_wrapped(text, width_pt)))]


def _cut(lines: list[str]) -> list[str]:
    return lines if len(lines) <= _MOST_LINES else [*lines[: _MOST_LINES - 2], "...", lines[-1]]


def _wrapped(text: str, width_pt: float) -> list[str]:
    """Breaks lines after a space or a mark such as `_`, and inside a word only if it must."""
    most_pt, lines = width_pt + 1e-6, [""]
    if _width_pt(text) <= most_pt:
        return [text]
    for word in _BREAK.split(text):
        for piece in [word] if _width_pt(word) <= most_pt else word:
            if lines[-1] and _width_pt(lines[-1] + piece) > most_pt:
                lines.append("")
            lines[-1] += piece
    return [line.strip() for line in lines]


def _width_pt(text: str) -> float:
    return _EM_PT * width_em(text.rstrip()) * (_BOLD if isinstance(text, Best) else 1)


def _total_pt(columns: Sequence[_Column]) -> float:
    return sum(one.width_pt + _GAP_PT for one in columns)


def _squeezed(columns: Sequence[_Column], room_pt: float) -> list[_Column]:
    """Narrows the widest columns until all fit."""
    kept = []
    for n, one in enumerate(sorted(columns, key=lambda one: one.width_pt)):
        kept.append(
            one._replace(width_pt=min(one.width_pt, room_pt / (len(columns) - n) - _GAP_PT))
        )
        room_pt -= kept[-1].width_pt + _GAP_PT
    return sorted(kept)
