import csv
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from objecttwin.base.errors import InputError
from objecttwin.base.sheets import Row, read_sheet, write_sheet

CLEAN = "scene,instance,up\nsalón,007,-y\nb,8,\n"
CELLS = [
    {"scene": "salón", "instance": "007", "up": "-y"},
    {"scene": "b", "instance": "8", "up": ""},
]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("sheets") / "a [sheet].csv"


def read(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return read_sheet(path, ["scene", "instance"], ["up", "label"])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", " , ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", ",,\n", "\n\n,,\n")),
        "sep=;\n" + CLEAN.replace(",", ";"),
        'My 5" scene, again\n"exported\n\n' + CLEAN,
        " Scene ,INSTANCE,Up\nsalón,007,-y\nb,8",
        ",up,remark,,instance,scene\n0,-y,x,,007,salón\n1,,,,8,b\n",
        'scene;instance;up;remark\n"salón";"007";"-y";"a, b;\nc"\nb;8;;\n',
        "scene,instance,up\nsalón,007,-y\nscene,instance,up\nb,8,\n",
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(path, text):
    assert [row.cells for row in read(path, text)] == CELLS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(path, encoding):
    assert [row.cells for row in read(path, CLEAN, encoding)] == CELLS


def test_lines_are_the_editors_and_absent_columns_stay_absent(path):
    assert read(path, 'title\n\nscene,instance\n"a\nb",1\n\nc,2\n') == [
        Row(4, {"scene": "a\nb", "instance": "1"}),
        Row(7, {"scene": "c", "instance": "2"}),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header found"),
        ("a,1\nb,2\n", "no header found"),
        ("title\nscene,object\na,1\n", "line 2: the header has no column named instance"),
        ("scene,instance,Scene\n", "line 1: the column scene appears twice"),
        ("scene,instance,lable\n", "'lable' looks like label"),
        ("scene,instance,Up axis\n", "'Up axis' looks like up"),
        ("scene,instance,,\na,1\nb,2,3\n", "line 3: more cells than the header's 2"),
        ('scene,instance\na,1\n"b,2\nc,3\n', "line 3: a double quote is not closed"),
        ('scene,instance\n"a,1\n"b,2\n', "line 2: a double quote is not closed"),
        ('"scene,instance\na,1\n', "line 1: a double quote is not closed"),
        ("PK\x03\x04scene,instance", "Save the sheet as CSV"),
    ],
)
def test_faults_name_their_line(path, text, message):
    with pytest.raises(InputError, match=message) as caught:
        read(path, text)
    assert str(path) in str(caught.value)


def test_a_workbook_is_refused(tmp_path):
    with pytest.raises(InputError, match="Save the sheet as CSV"):
        read(tmp_path / "sheet.XLSX", CLEAN)


def test_text_is_guarded_and_numbers_are_not(path):
    values = ["=1+1", "@a", "+a", "-y", "\t=a", "'=a", "'tis", "-5", -0.1, -3, True, None, "é"]
    write_sheet(path, ["a", "b"], [{"a": value} for value in values])
    with path.open(encoding="utf-8", newline="") as file:
        written = [row["a"] for row in csv.DictReader(file)]
    assert written[:7] == ["'=1+1", "'@a", "'+a", "'-y", "'\t=a", "''=a", "'tis"]
    assert written[7:] == ["-5", "-0.1", "-3", "true", "", "é"]


@given(st.lists(st.text("'=-+@\",;| \t\r\naé5.", max_size=6).map(str.strip), max_size=6))
def test_written_text_comes_back_unchanged(path, texts):
    rows = [{"scene": "s", "instance": text} for text in texts]
    write_sheet(path, ["scene", "instance"], rows)
    assert [row.cells for row in read_sheet(path, ["scene", "instance"])] == rows


@given(st.integers(0, len(CLEAN)), st.binary(max_size=6) | st.sampled_from([b'"', b"\0", b"\r;"]))
def test_damage_ends_in_rows_or_an_input_error(path, position, damage):
    path.write_bytes(CLEAN.encode()[:position] + damage + CLEAN.encode()[position + 1 :])
    try:
        rows = read_sheet(path, ["scene", "instance"], ["up"])
    except InputError as error:
        assert str(path) in str(error)
    else:
        assert all({"scene", "instance"} <= row.cells.keys() for row in rows)


def test_what_the_main_process_imports_stays_light():
    code = (
        "import sys, objecttwin.base.sheets, objecttwin.formats.tables.names;"
        "import objecttwin.stats.verdict.printout;"
        "print(sorted({'pyarrow', 'numpy', 'scipy', 'pandas'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
