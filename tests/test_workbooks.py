"""Excel workbooks."""

import datetime as dt

import pytest
import xlsxwriter
from helpers import described, facts_of
from hypothesis import given, settings
from hypothesis import strategies as st

import relatum
from relatum import InputError

CUSTOMERS = [
    ["id", "region", "joined", "active"],
    *([f"c{i}", ["north", "south"][i // 4], dt.date(2020, 1, i + 1), i % 2 == 0] for i in range(8)),
]
ORDERS = [["id", "customer_id", "amount"], *([i, f"c{i % 8}", i / 8 + 1e-12] for i in range(1, 17))]


@pytest.fixture
def book(tmp_path):
    def book(sheets, finish=lambda sheets: None, name="book.xlsx"):
        options = {"default_date_format": "dd/mm/yyyy", "strings_to_formulas": False, "strings_to_urls": False}
        with xlsxwriter.Workbook(tmp_path / name, options) as workbook:
            made = {title: workbook.add_worksheet(title) for title in sheets}
            for title, rows in sheets.items():
                for number, row in enumerate(rows):
                    made[title].write_row(number, 0, row)
            finish(made)
        return tmp_path / name

    return book


def test_a_workbook_as_people_lay_it_out_reads_like_plain_files(book, write):
    for name, rows in (("customer", CUSTOMERS), ("order", ORDERS)):
        plain = write("\n".join(",".join(map(str, row)) for row in rows), f"plain/{name}.csv").parent
    customers = [[], [], *([None, *row] for row in CUSTOMERS)]
    for row in customers[3:]:
        row[2] = None
    orders = [
        [cell.upper() + " " for cell in ORDERS[0]],
        *([i, f"{c} ", a] for i, c, a in ORDERS[1:]),
        [],
        ["Total", None, 17],
    ]

    def finish(sheets):
        sheets["customer"].merge_range(0, 1, 0, 4, "Our customers, 2020")
        sheets["customer"].merge_range(3, 2, 6, 2, "north")
        sheets["customer"].merge_range(7, 2, 10, 2, "south")
        sheets["order"].write_formula(1, 2, "=1/8", value=ORDERS[1][2])
        sheets["scratch"].hide()

    sheets = {
        "customer": customers,
        "order": orders,
        "Read me": [["Made by the sales team"]],
        "scratch": [["a", "b"], [1, 2]],
        "Sheet5": [],
    }
    found, wanted = relatum.read(book(sheets, finish)), relatum.read(plain)
    assert str(described(found)).lower() == str(described(wanted)).lower()
    assert {(h, r.lower(), t) for h, r, t in facts_of(found)} == facts_of(wanted)


def test_what_a_spreadsheet_has_damaged_is_flagged(book, caplog):
    rows = [[f"GENE{i}", f"00{i}", 1234567890123450000 + i * 10**4] for i in range(9)]
    relatum.read(
        book(
            {
                "gene": [
                    ["symbol", "zip", "card", "id"],
                    *([*r, i] for i, r in enumerate(rows)),
                    [dt.date(2020, 9, 2), 12, 1, 9],
                ]
            }
        )
    )
    for flag in ("dates among its names", "leading zeros", "over 15 digits"):
        assert flag in caplog.text


@settings(max_examples=20)
@given(st.lists(st.tuples(*3 * [st.text("aé7.=' ,\"\n", min_size=1).filter(str.strip)]), min_size=1, max_size=4))
def test_a_sheet_of_triples_reads_back(book, facts):
    assert facts_of(relatum.read(book({"Sheet1": [["Subject", "Predicate", "Object"], *facts]}))) == set(facts)


def test_sheets_of_edges_and_nodes_and_errors_by_row(book):
    sheets = {"Edges": [["from", "type", "to"], [1, "r", 2]], "Nodes": [["id", "name"], [1, "one"]]}
    assert described(relatum.read(book(sheets)))["1"][1] == "one"
    with pytest.raises(InputError, match=r"book\.xlsx:Edges:3: the tail is empty"):
        relatum.read(book(sheets | {"Edges": [["from", "type", "to"], ["a\nb", "r", 2], [1, "r"]]}))


def test_a_damaged_or_vast_workbook_is_refused(book, write):
    with pytest.raises(InputError, match="as a workbook"):
        relatum.read(write(book({"a": ORDERS}).read_bytes()[:900], "cut.xlsx"))
    with pytest.raises(InputError, match="stray cell"):
        relatum.read(book({"a": ORDERS}, lambda sheets: sheets["a"].write(1_000_000, 16_000, "x")))
