"""A table as LaTeX and as Markdown."""

import re

from objecttwin.report.blocks import Table
from objecttwin.stats.wording import printable

_LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        # These would be read as part of the line's end before them, or make ligatures.
        "[": "{[}",
        "*": "{*}",
        "-": "-{}",
        "`": "{}`",
    }
)
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "$": "&#36;", "~": "&#126;"})


def latex(table: Table) -> str:
    """Writes a `tabular` for booktabs, to put in a float of the author's own."""

    def text(cell: str) -> str:
        return printable(cell, " ").translate(_LATEX)

    def line(cells: list[str]) -> str:
        return " & ".join(cells) + r" \\"

    n_text = table.n_text
    rows = [
        line([*map(text, row[:n_text]), *(text(one).replace("-{}", "$-$") for one in row[n_text:])])
        for row in table.rows
    ]
    return "\n".join(
        [
            f"% {printable(table.caption, ' ')}. Needs \\usepackage{{booktabs}}.",
            f"\\begin{{tabular}}{{{'l' * n_text}{'r' * (len(table.header) - n_text)}}}",
            r"\toprule",
            line([*map(text, table.header)]),
            r"\midrule",
            *rows,
            r"\bottomrule",
            "\\end{tabular}\n",
        ]
    )


def markdown(table: Table) -> str:
    def text(cell: str) -> str:
        return re.sub(r"[\\`*_\[\]|]", r"\\\g<0>", printable(cell, " ")).translate(_ENTITIES)

    n_text = table.n_text
    rows = [
        [*map(text, table.header)],
        ["---"] * n_text + ["---:"] * (len(table.header) - n_text),
        *([*map(text, row[:n_text]), *row[n_text:]] for row in table.rows),
    ]
    return f"{text(table.caption)}.\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)
