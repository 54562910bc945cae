import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from charbert_tf.errors import InputError
from charbert_tf.io.tables import parse_table
from charbert_tf.io.text import read_lines

HEADER = ("index", "sentence", "label")
ROWS = [("1", "One, two; three", "yes"), ("2", 'A 5" tube', "no"), ("3", "Plain", "no")]
each_separator = pytest.mark.parametrize("separator", ["\t", ",", ";"])


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "in.tsv"

    def read(text, name=path.name):
        path.write_bytes(text.encode())
        return parse_table(read_lines(path), name, HEADER)

    return read


def written(rows, separator, quoting=csv.QUOTE_MINIMAL):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(rows)
    return text.getvalue()


def cells(table):
    return [row.cells for row in table.rows]


@each_separator
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("header", [HEADER, None])
def test_the_separator_is_found_and_a_first_row_of_data_is_kept(read, separator, quoting, header):
    table = read(written([header, *ROWS] if header else ROWS, separator, quoting))
    assert (table.header, cells(table)) == (header, ROWS)


def test_one_known_word_does_not_make_a_header(read):
    assert cells(read("1\tsentence\tyes\n2\tb\tno\n")) == [("1", "sentence", "yes"), ("2", "b", "no")]


@pytest.mark.parametrize(
    "rows",
    [
        [("1", '"Never closed', "yes"), ("2", "b", "no"), ("3", 'ends with"', "no")],
        [("1", '"Quoted" start', "yes"), ("2", '"', "no")],
        [("1", "a", '"last'), ('first"', "b", "no")],
        [("1", '"across', 'cells"'), ("2", "b", "no")],
    ],
)
@pytest.mark.parametrize("header", [[HEADER], []])
def test_a_leading_quote_in_a_tsv_swallows_nothing(read, header, rows):
    assert cells(read("\n".join(map("\t".join, header + rows)))) == rows


@each_separator
def test_a_cell_may_hold_line_breaks(read, separator):
    rows = [("1", "a\n\nb", "yes"), ("2", "c", "no")]
    table = read(written([HEADER, *rows], separator))
    assert [(row.line, row.cells) for row in table.rows] == [(2, rows[0]), (5, rows[1])]


@each_separator
@pytest.mark.parametrize("text", ["a\nb", "a\nb\nc\nd\ne"])
def test_line_breaks_in_cells_do_not_hide_a_headerless_tables_width(read, separator, text):
    rows = [("1", text, "yes"), ("2", text, "no"), ROWS[2]]
    assert cells(read(written(rows, separator))) == rows


@each_separator
@pytest.mark.parametrize("title", [("Study results",), ("Study results", "", ""), ("Exported", "today")])
def test_a_title_above_the_header_is_skipped_with_a_notice(read, caplog, separator, title):
    caplog.set_level("INFO")
    assert cells(read(written([title, (), HEADER, *ROWS], separator))) == ROWS
    assert "above the header on line 3 for a title" in caplog.text


def test_a_full_row_above_the_header_is_not_a_title(read):
    assert cells(read(written([ROWS[0], HEADER, ROWS[1]], "\t")))[0] == ROWS[0]


@each_separator
@pytest.mark.parametrize("header", [[HEADER], []])
def test_blank_rows_and_padding_are_ignored(read, separator, header):
    rows = [(*row, "", "") for row in [*header, ROWS[0], ("", " ", ""), *ROWS[1:]]]
    assert cells(read("\n" + written(rows, separator) + "\n \n")) == ROWS


def test_excels_separator_hint_is_skipped(read):
    assert cells(read("sep=;\n" + written([HEADER, *ROWS], ";"))) == ROWS


def test_repeated_headers_are_left_out_and_counted(read, caplog):
    caplog.set_level("INFO")
    assert cells(read(written([HEADER, *ROWS] * 2, "\t"))) == ROWS * 2
    assert "repeats of the header left out: 1" in caplog.text


@each_separator
@pytest.mark.parametrize("first", [HEADER, ROWS[0]])
@pytest.mark.parametrize("ragged", [("4",), ("4", "short"), ("4", "too", "many", "cells")])
def test_a_ragged_row_names_file_and_line(read, separator, first, ragged):
    with pytest.raises(InputError, match=rf"in.tsv, line 3: .* 3 \w+-separated cells .* has {len(ragged)};"):
        read(written([first, ROWS[1], ragged, ROWS[2]], separator))


def test_an_unclosed_quote_in_a_csv_names_its_line(read):
    with pytest.raises(InputError, match=r"in.tsv, line 3: a quoted cell is not closed"):
        read('index,sentence,label\n1,a,yes\n2,"b,no\n3,c,no\n')


def test_two_columns_of_one_name_are_refused(read):
    with pytest.raises(InputError, match="line 1: two columns are named 'label'"):
        read("sentence,label,Label\na,yes,no\n")


def test_columns_are_found_whatever_their_case(read):
    table = read("#Index\t Sentence \tnote\n1\ta\tb\n")
    assert [table.column(["text", name]) for name in HEADER] == [0, 1, None]


def test_an_empty_file_has_no_rows(read):
    assert read("\n\n").rows == []


@each_separator
@settings(max_examples=100, derandomize=True, database=None, deadline=None)
@given(data=st.data(), quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_what_the_csv_module_writes_is_read_back(read, separator, data, quoting):
    # In a TSV, a row with tabs and line breaks inside its cells can look like two rows.
    awkward = data.draw(st.sampled_from(["\t", "\n"])) if separator == "\t" else "\t\n"
    cell = st.text('aé ,;"' + awkward, max_size=6).map(str.strip)
    rows = data.draw(st.lists(st.tuples(cell, cell, cell).filter(any), max_size=4))
    assert cells(read(written([HEADER, *rows], separator, quoting))) == rows


@given(st.lists(st.tuples(st.text('aé ,;"\n', max_size=8).map(str.strip).filter(bool)), max_size=4))
def test_a_csv_of_one_column_keeps_its_cells_whole(read, rows):
    assert cells(read(written([("sentence",), *rows], ","), "Notes.CSV")) == rows


def test_unquoted_lines_of_one_column_stay_rows(read):
    lines = ['"Stop," he said', "a, b", '"Never closed', 'a 5" tube', 'end"']
    assert cells(read("\n".join(["sentence", *lines]), "notes.csv")) == [(line,) for line in lines]


def test_a_title_above_a_single_column_is_not_taken_for_data(read):
    with pytest.raises(InputError, match="line 3: 'Sentence' may be a header under a title"):
        read("Ward report\n\nSentence\nIt hurts.\n")
