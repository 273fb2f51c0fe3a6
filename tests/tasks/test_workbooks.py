"""Excel's cells count as they are shown. And no small file, of any format, unpacks into a large one."""

import datetime
import io
import json
import zipfile

import openpyxl
import pyarrow
import pytest
from pyarrow import parquet

from tests.case_files import passes, read, workbook
from toolboard import InputError


def edited(content, *changes):
    """A workbook with its sheet's XML changed, to what openpyxl would not write."""
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(saved := io.BytesIO(), "w", 8) as new:
        for name in old.namelist():
            text = old.read(name).decode()
            for before, after in changes if name.endswith("sheet1.xml") else ():
                assert before in text
                text = text.replace(before, after)
            new.writestr(name, text)
    return saved.getvalue()


def merged(content, *ranges):
    listed = "".join(f'<mergeCell ref="{each}"/>' for each in ranges)
    return edited(content, ("</sheetData>", f"</sheetData><mergeCells>{listed}</mergeCells>"))


def formatted(tmp_path, value, number_format):
    book = openpyxl.Workbook()
    book.active.append(["question", "answer"])
    book.active.append(["q", value])
    book.active["B2"].number_format = number_format
    book.save(tmp_path / "a.xlsx")
    return read(tmp_path, (tmp_path / "a.xlsx").read_bytes(), "a.xlsx")[0]


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (100 / 3, "0.00", "33.33"),
        (0.12345, "0.0%", "12.3%"),
        (2 / 3, "0%", "67%"),
        (2.675, "0.00", "2.68"),
        (2.5, "0", "3"),
        (2.5, "0.##", "2.5"),
        (-0.001, "0.0", "0.0"),
        (-1234.567, '_("$"* #,##0.00_);[Red]_("$"* \\(#,##0.00\\)', "-1234.57"),
        (12.34, '0.0"%"', "12.3"),
        (1234567, '0.0,, "m"', "1.2"),
        (742, "00000", "00742"),
        (21340001, "00000\\-0000", "02134-0001"),
        (5551234567, "[<=9999999]###\\-####;\\(###\\)\\ ###\\-####", "(555) 123-4567"),
        (0, '"Yes";;"No"', "No"),
        (12345, "0.00E+00", "1.23E+04"),
        (4 / 3, "# ?/?", "1 1/3"),
        (0.5, "?/8", "4/8"),
        (datetime.time(9, 30), "h:mm", "9:30"),
        (datetime.time(9, 30, 5), "hh:mm:ss", "09:30:05"),
        (datetime.time(12, 5), "[$-409]h:mm\\ AM/PM;@", "12:05 PM"),
        (datetime.time(0, 4, 5), "mm:ss", "04:05"),
        (datetime.timedelta(hours=26, minutes=5), "[h]:mm", "26:05"),
        (datetime.datetime(2025, 3, 4, 9, 30), "mm-dd-yy", "2025-03-04"),
        (datetime.datetime(2025, 3, 4, 9, 30), "m/d/yy h:mm", "2025-03-04 9:30"),
        (datetime.date(2025, 3, 1), "mmm-yy", "March 2025"),
    ],
)
def test_a_cell_counts_as_it_is_shown(tmp_path, value, number_format, text):
    case = formatted(tmp_path, value, number_format)
    assert case.reference == text
    assert passes(case, text)


def test_what_a_rounded_cell_stores_is_right_too(tmp_path):
    case = formatted(tmp_path, 0.12345, "0%")
    assert [passes(case, answer) for answer in ("12%", "12.345%", "13%")] == [True, True, False]


@pytest.mark.parametrize(
    ("number_format", "right", "wrong"),
    [("m/d/yyyy", "3/5/2024", "3/6/2024"), ("d\\-mmm\\-yy", "5-Mar-24", "6-Mar-24")],
)
def test_a_date_is_right_as_it_is_shown(tmp_path, number_format, right, wrong):
    case = formatted(tmp_path, datetime.date(2024, 3, 5), number_format)
    assert [passes(case, answer) for answer in (right, "5 March 2024", wrong)] == [True, True, False]


def test_formatted_cells_may_be_options_and_notes(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["question", "A", "B", "answer", "share"])
    book.active.append(["q", 1 / 3, 2 / 3, 2 / 3, 1 / 3])
    for cell in book.active[2]:
        cell.number_format = "0%"
    book.save(saved := io.BytesIO())
    [case] = read(tmp_path, saved.getvalue(), "a.xlsx")
    assert (case.choices, case.reference, case.metadata) == (["33%", "67%"], "B", {"share": "33%"})


def test_a_merged_cell_belongs_to_every_row_that_it_spans(tmp_path):
    rows = [
        ["Title"],
        ["context", "question", None, "answer"],
        ["Rye.", "a", None, "x"],
        [None, "b"],
        [None, "c", None, "y"],
    ]
    cases = read(tmp_path, merged(workbook(*rows), "A1:D1", "B2:C2", "A3:A5", "D3:D4"), "a.xlsx")
    assert [(case.metadata["context"], case.reference) for case in cases] == [
        ("Rye.", "x"),
        ("Rye.", "x"),
        ("Rye.", "y"),
    ]


TWO = workbook(["question", "answer"], ["a", "x"], ["b", "y"])
SPARSE = {
    "a far row": lambda: edited(TWO, *((f'r="{cell}3"', f'r="{cell}2000000000"') for cell in ("", "A", "B"))),
    "a far blank": lambda: edited(
        TWO, ("</sheetData>", "".join(f'<row r="{n}"><c r="XFD{n}"/></row>' for n in range(4, 3004)) + "</sheetData>")
    ),
    "a vast merge": lambda: merged(TWO, "B3:XFD1048576"),
}


@pytest.mark.parametrize("kind", SPARSE)
def test_cells_that_do_not_exist_are_not_made_up(tmp_path, kind):
    cases = read(tmp_path, SPARSE[kind](), "a.xlsx")
    assert [(case.question, case.reference) for case in cases] == [("a", "x"), ("b", "y")]


def packed(column):
    parquet.write_table(
        pyarrow.table({"question": column}), saved := io.BytesIO(), compression="zstd", store_schema=False
    )
    return saved.getvalue()


def repeated(count):
    return pyarrow.DictionaryArray.from_arrays([0] * count, ["x" * 1_000_000])


DOUBLINGS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
BOMBS = {
    "blanks.xlsx": lambda: edited(TWO, ("</sheetData>", "<row/>" * 2_000_000 + "</sheetData>")),
    "diagonal.xlsx": lambda: workbook(["question"], *({n: "x"} for n in range(1, 2500))),
    "rows.parquet": lambda: packed(pyarrow.nulls(1_000_000, pyarrow.string())),
    "texts.parquet": lambda: packed(repeated(50_000)),
    "list.parquet": lambda: packed(pyarrow.ListArray.from_arrays([0, 50_000], repeated(50_000))),
    "aliases.yaml": lambda: DOUBLINGS,
    "loop.yaml": lambda: "a: &a [*a]",
    "deep.yaml": lambda: "[" * 100_000,
    "deep.json": lambda: '{"question": "q", "a": ' + "[" * 400 + "]" * 400 + "}",
    "prompt.yaml": lambda: json.dumps({"prompts": ["{{a}}" * 9000], "tests": [{"vars": {"a": "x" * 9000}}]}),
    "ragged.csv": lambda: ",".join(["question", *map(str, range(16_000))]) + "\nq" * 90_000,
    "passage.json": lambda: json.dumps({"context": "x" * 500_000, "qas": [{"question": "q"}] * 5000}),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_small_file_that_would_unpack_into_a_vast_one_is_refused(tmp_path, name):
    content = BOMBS[name]()
    assert len(content) < 1_000_000
    with pytest.raises(InputError, match=f"{name}.*(too large|the limit|nesting depth)"):
        read(tmp_path, content, name)


def test_a_column_of_bytes_is_refused_unless_it_is_left_out(tmp_path):
    parquet.write_table(pyarrow.table({"question": ["q"], "audio": [{"bytes": b"\xff"}]}), saved := io.BytesIO())
    with pytest.raises(InputError, match="'audio' holds bytes"):
        read(tmp_path, saved.getvalue(), "a.parquet")
    assert read(tmp_path, saved.getvalue(), "a.parquet", columns=["ignore=audio"])[0].question == "q"
