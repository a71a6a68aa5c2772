"""Numbers, dates, and the compiled scanner against the standard library."""

import csv
import datetime
import io
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from procs import DataError, ProcsWarning
from procs.tables import sheet
from procs.tables.dates import in_units, read_dates
from procs.tables.numbers import Style
from tests.saved import saved


def dates(*texts, order=None):
    return read_dates(texts, order, lambda k: f"line {k + 1}").astype("datetime64[s]").astype(str).tolist()


@pytest.mark.parametrize(
    ("text", "mark", "value"),
    [
        ("1,234.5", ".", 1234.5),
        ("1.234,5", ",", 1234.5),
        ("1 234 567,5", ",", 1234567.5),
        ("1'234", ".", 1234),
        ("-$1,200", ".", -1200),
        ("12,5 €", ",", 12.5),
        ("−8.5%", ".", -0.085),
        ("1,5E-3", ",", 0.0015),
        ("0,123", ".", np.nan),
        ("12,34", ".", np.nan),
        ("1_000", ".", np.nan),
        ("1/0", ".", np.nan),
        ("e5", ".", np.nan),
    ],
)
def test_numbers(text, mark, value):
    np.testing.assert_equal(Style(mark).value(text), value)


@pytest.mark.parametrize(
    "text",
    [
        *("2024-01-31", "2024/1/31", "2024.01.31", "31/01/2024", "1/31/2024", "31.1.2024", "31-01-24", "31 Jan 2024"),
        *("31-Jan-24", "31JAN2024", "January 31, 2024", "Wed, 31st January 2024", "2024-Jan-31", "2024年1月31日"),
        *("2024-01-31T00:00:00Z", "2024-01-30 19:00-05:00", "1/31/2024 12:00 AM", "2024-01-31 05:30:00.000+0530"),
    ],
)
def test_spellings_of_one_day(text):
    assert dates(text) == ["2024-01-31T00:00:00"]


@pytest.mark.parametrize(
    "text", ["2024-04", "2024M04", "4/2024", "Apr 2024", "Apr-24", "2024Q2", "Q2 2024", "2024-W14"]
)
def test_spellings_of_one_period(text):
    assert dates(text) == ["2024-04-01T00:00:00"]


def test_day_or_month_first():
    assert dates("01/02/2024", "13/02/2024")[0].startswith("2024-02-01")
    assert dates("01/02/2024", "01/13/2024")[0].startswith("2024-01-02")
    assert dates("01/02/2024", order="day-first")[0].startswith("2024-02-01")
    with pytest.warns(ProcsWarning, match="evenly spaced"):
        assert dates("01/11/2023", "01/12/2023", "01/01/2024", "01/02/2024")[0].startswith("2023-11-01")
    with pytest.raises(DataError, match=r"line 1: 01/02/2024 .*dates="):
        dates("01/02/2024", "01/03/2024", "01/04/2024", "01/05/2024")


@pytest.mark.parametrize("texts", [("2023-02-28", "2023-02-29"), ("13/01/2024", "01/14/2024"), ("2024-01-01", "soon")])
def test_a_date_that_is_none(texts):
    with pytest.raises(DataError, match="line 2"):
        dates(*texts)


def test_years_of_two_digits_stay_together():
    assert [day[:4] for day in dates("Jan-53", "Jan-75", "Jan-99", "Jan-20")] == ["1953", "1975", "1999", "2020"]


@pytest.mark.parametrize(
    ("days", "gaps"),
    [
        (["2023-01-31", "2023-02-28", "2023-04-30"], [1 / 12, 2 / 12]),
        (["2023-01-03", "2023-02-01", "2024-02-01"], [1 / 12, 1]),
        (["2023-01-10", "2023-02-20", "2023-03-01"], [41 / 365.25, 9 / 365.25]),
    ],
)
def test_monthly_data_is_timed_by_the_calendar(days, gaps):
    assert np.diff(in_units(np.array(days, "datetime64[us]"), "years", by_calendar=True)) == pytest.approx(gaps)


@given(st.lists(st.datetimes(datetime.datetime(1900, 1, 1), datetime.datetime(2100, 1, 1)), min_size=1))
def test_dates_come_back_as_python_wrote_them(moments):
    for spelling in ("%Y-%m-%d %H:%M:%S", "%b %d, %Y %I:%M:%S %p", "%d/%m/%Y %H:%M:%S"):
        read = dates(*(moment.strftime(spelling) for moment in moments), order="day-first")
        assert read == [moment.isoformat(timespec="seconds") for moment in moments]


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scanned")

    def read(text):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sheet, "SCANNED_FROM", 0)
            return sheet.read_sheet(saved(folder, text), ",")

    return read


def test_the_scanner_rounds_as_python_does(scanned):
    random = np.random.default_rng(1)
    values = (random.normal(size=20_000) * 10.0 ** random.integers(-30, 30, 20_000)).tolist()
    texts = [format(value, spelling) for value in values for spelling in ("", ".18e", ".6g")]
    texts += ["9007199254740993", "0.000000000000000000001234", "+.5", "5.", "1E5", "12.5%", "18446744073709551617"]
    read = scanned("\n".join(texts))
    assert not np.isnan(read.texts.values[read.codes[:-1]]).any(), "all but the last are to be read by compiled code"
    truth = [float(Decimal(text.rstrip("%")) / (100 if "%" in text else 1)) for text in texts]
    assert read.texts.numbers(read.codes[:, 0]).tolist() == truth


@settings(max_examples=200)
@given(
    st.lists(st.lists(st.text('ab é1.e-,"\n', max_size=12), max_size=4), max_size=6),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_the_scanner_cuts_as_the_csv_module_does(scanned, rows, end, quoting):
    stream = io.StringIO()
    csv.writer(stream, lineterminator=end, quoting=quoting).writerows([list("wxyz"), *rows, list("wxyz")])
    read = scanned(stream.getvalue())
    cells = [[" ".join(cell.split()) for cell in row] + [""] * (4 - len(row)) for row in rows]
    assert [read.row(k) for k in range(1, len(read.codes) - 1)] == [row for row in cells if any(row)]
