"""Every LaTeX file compiles, and fits a standard page."""

import re
import shutil
import subprocess

import pytest
from support.instance_rows import random_rows
from support.made_up_report import made_up_results

from objecttwin.report.blocks import Table
from objecttwin.report.latex import latex
from objecttwin.report.page import SECTIONS
from objecttwin.report.paper.main_table import write_main_table

ODD = [
    "<script> a_b & 50% $x$",
    r"\input{x} #1 ^~",
    "[a](b) | *c* `d`",
    '"é" -- !` 椅子 ą β Łódź þ 🙂\n\\stop',
    "W" * 60,
    "hunyuan3d-2.1_turbo_texture_8k_seed1234_remeshed_" * 4,
]


def odd_table():
    rows = [[text, "[-0.1, 0.2]", text] for text in ODD]
    return Table("odd", ODD[3], ["a_b", "gap", ODD[5]], rows, 1, notes=ODD)


def test_text_is_escaped_and_minus_signs_are_set_as_such():
    rows = [["a_b & 50%", "[-0.1, 0.2]"], ["$ é 椅", "n/a"], [r"\input{x}", "1e-05"]]
    assert latex(Table("t", "T", ["name", "gap"], rows, 1)).splitlines()[7:10] == [
        r"a\_b \& 50\% & {[}$-$0.1, 0.2] \\",
        r"\texttt{\char36} \'{e} \textless{}U+6905\textgreater{} & n/a \\",
        r"\textbackslash{}input\{x\} & 1e-{}05 \\",
    ]


def test_a_table_that_is_split_keeps_each_value_under_its_header_and_beside_its_name():
    header = ["name", *(f"c{column}" for column in range(30))]
    rows = [[f"r{row}", *(f"{row}.{column:03}" for column in range(30))] for row in range(100)]
    text, found = latex(Table("t", "T", header, rows, 1)), []
    parts = re.findall(r"\\toprule\n(.*?)\\bottomrule", text.replace("\\midrule\n", ""), re.S)
    for part in parts:
        titles, *lines = (line.removesuffix(r" \\").split(" & ") for line in part.splitlines())
        found += [
            (line[0], *one) for line in lines for one in zip(titles[1:], line[1:], strict=True)
        ]
    expected = [(row[0], *one) for row in rows for one in zip(header[1:], row[1:], strict=True)]
    assert sorted(found) == sorted(expected) and len(parts) > 6
    assert "outside a float" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="there is no pdflatex on PATH")
def test_everything_compiles_with_no_overfull_box(reported, tmp_path):
    generators = dict.fromkeys(ODD, ("anchor", "hybrid"))
    rows = random_rows(0, generators, ODD[5], (2, 2, 3)) + random_rows(1, generators, "d", (2, 3))
    results = made_up_results(tmp_path, rows)
    write_main_table(tmp_path, results)
    tables = [table for build in SECTIONS if (one := build(results)) for table in one.tables]
    files = [*reported.results.glob("report/*/*.tex"), tmp_path / "main_table.tex"]
    assert {"main_table", "methods", "qualitative", "ranking"} <= {file.stem for file in files}
    texts = [*map(latex, [odd_table(), *tables]), *(file.read_text("utf-8") for file in files)]
    shutil.copy(reported.results / "report/paper/qualitative.pdf", tmp_path)
    lines = [r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"]
    for text in texts:
        floated = f"\\begin{{table}}\\centering\\caption{{A caption.}}\n{text}\\end{{table}}"
        lines += [floated if "It fits a float" in text else text, r"\clearpage"]
    (tmp_path / "paper.tex").write_text("\n".join([*lines, r"\end{document}"]), "utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=240)
    log = (tmp_path / "paper.log").read_text("latin-1")
    assert done.returncode == 0, log[-800:]
    assert re.findall(r"(?:Overfull|.*Float too large|Missing character).*", log) == []
