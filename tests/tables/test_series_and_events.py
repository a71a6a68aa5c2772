"""Series are held against the drift and volatility of a Brownian motion, and events against a Poisson rate."""

import numpy as np
import pandas as pd
import pytest

from procs import Brownian, DataError, Hawkes, PoissonProcess
from procs.tables import sheet
from tests.saved import notes, saved

VALUES = np.array([1210.5, 1195.25, 1240.75, 980.5, 1001.25, 1100.5, 1090.75, 1150.25])
MONTHS = pd.date_range("2023-09-01", periods=len(VALUES), freq="MS")
DAYS = pd.to_datetime([f"2024-03-{day}" for day in (11, 12, 13, 14, 15, 18, 19, 25)])


def by_hand(values, gaps):
    moves = np.diff(values)
    drift = moves.sum() / np.sum(gaps * np.ones(len(moves)))
    return pytest.approx({"drift": drift, "volatility": np.sqrt(np.mean((moves - drift * gaps) ** 2 / gaps))})


def table(header, *columns, separator=","):
    rows = (separator.join(map(str, row)) for row in zip(*columns, strict=True))
    return "\n".join([*([header] if header else []), *rows]) + "\n"


def estimates(kind, data, folder, **options):
    return kind.fit(saved(folder, data) if isinstance(data, str) else data, **options).fitted.estimates


def european(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


PLAIN = table("Date,Price", MONTHS.date, VALUES)
MONTHLY = {
    "plain": PLAIN,
    "no header": table("", MONTHS.date, VALUES),
    "described": '"Series","A price"\n"Multiplier:","1"\n"Currency:","NA"\n'
    + table("Period,P1", MONTHS.strftime("%Y-%m"), VALUES),
    "with units and a total": PLAIN.replace("Price\n", "Price\n,(EUR)\n") + "Total,8969.75\n",
    "dates last, newest first": table("Price,Date", VALUES[::-1], MONTHS.strftime("%b %Y")[::-1]),
    "month ends": table("Date,Price", (MONTHS + pd.offsets.MonthEnd()).strftime("%m/%d/%y"), VALUES),
    "dollars": table("Date,Price", MONTHS.strftime('"%B %d, %Y"'), map('"${:,}"'.format, VALUES)),
    "European": table("Datum;Kurs", MONTHS.strftime("%d.%m.%Y"), map(european, VALUES), separator=";"),
    "spaces": table("", MONTHS.date, VALUES, separator="   "),
    "year and month": table("year,month,index", MONTHS.year, MONTHS.strftime("%b"), VALUES),
    "decimal years": table('"","time","x"', range(1, 9), 2023 + np.arange(8) / 12, VALUES),
    "a row twice": PLAIN + PLAIN.splitlines()[3],
    "constant columns": table("area,date,base,obs", ["NO"] * 8, MONTHS.date, [2015] * 8, VALUES),
    "a Series": pd.Series(VALUES, MONTHS),
    "a Series of periods": pd.Series(VALUES, MONTHS.to_period("M")),
    "a Series of texts": pd.Series(VALUES, MONTHS.strftime("%Y-%m-%d"), name="price"),
    "a Series of years": pd.Series(VALUES, np.arange(8) / 12),
    "a frame": pd.DataFrame({"price": VALUES}, MONTHS),
    "times and values": (MONTHS, VALUES),
    "rows of two": np.column_stack([np.arange(8) / 12, VALUES]),
}


@pytest.fixture(params=["by the csv module", "by the scanner"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(sheet, "SCANNED_FROM", 0 if "scanner" in request.param else 10**9)


@pytest.mark.parametrize("form", MONTHLY)
def test_a_monthly_series(form, tmp_path, either_way):
    assert estimates(Brownian, MONTHLY[form], tmp_path) == by_hand(VALUES, 1 / 12)


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        (table("Date,Price", MONTHS.strftime("%d/%m/%Y"), VALUES), "day-first"),
        (table("Date,Price", MONTHS.strftime("%Y%m%d"), VALUES), "the date 2023-09-01"),
        (table(",Price", MONTHS.strftime("%Y%m"), VALUES), "the date 2023-09-01"),
        (table("Date,Price", (MONTHS - pd.Timestamp("1899-12-30")).days, VALUES), "the date 2023-09-01"),
        (table("timestamp,Price", (MONTHS - pd.Timestamp(0)).total_seconds(), VALUES), "the date 2023-09-01"),
        (table("Date,Open,Close,Adj Close", MONTHS.date, VALUES[::-1], VALUES * 2, VALUES), '"Adj Close" was used'),
        (PLAIN + "Source: a ledger\n", "line 10"),
    ],
)
def test_an_inference_comes_with_a_note(text, hint, tmp_path):
    with notes() as said:
        assert estimates(Brownian, text, tmp_path) == by_hand(VALUES, 1 / 12)
    assert len(said) == 1 and hint in said[0]


def test_a_row_for_each_year(tmp_path):
    values = np.resize(VALUES, 24)
    text = table("Year,Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec", [2001, 2002], *values.reshape(2, 12).T)
    assert estimates(Brownian, text, tmp_path) == by_hand(values, 1 / 12)


def test_uneven_days_units_and_steps(tmp_path):
    text, gaps = table("Date,Price", DAYS.date, VALUES), np.diff(DAYS.day)
    assert estimates(Brownian, text, tmp_path) == by_hand(VALUES, gaps / 365.25)
    assert estimates(Brownian, text, tmp_path, unit="days") == by_hand(VALUES, gaps)
    assert estimates(Brownian, text, tmp_path, dt="1/252") == by_hand(VALUES, 1 / 252)
    assert estimates(Brownian, pd.Series(VALUES, DAYS.day)[::-1], tmp_path) == by_hand(VALUES, gaps)
    assert estimates(Brownian, VALUES, tmp_path, times=DAYS.day) == by_hand(VALUES, gaps)
    assert estimates(Brownian, table("Kurs", map(european, VALUES)), tmp_path) == by_hand(VALUES, 1)
    assert estimates(Brownian, [VALUES, VALUES], tmp_path, dt=0.5) == by_hand(VALUES, 0.5)


@pytest.mark.parametrize(("code", "options"), [("", {}), (".", {}), ("#N/A", {}), ("-999.0", {"missing": -999})])
def test_a_missing_value_makes_a_longer_step(code, options, tmp_path):
    with notes() as said:
        found = estimates(Brownian, PLAIN.replace("1240.75", code), tmp_path, **options)
    assert found == by_hand(np.delete(VALUES, 2), np.array([1, 2, 1, 1, 1, 1]) / 12) and "line 4" in said[0]


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (PLAIN.replace("1210.5", "about 1210"), {}, "line 2, column \"Price\": 'about 1210'"),
        (PLAIN.replace("2023-11-01", "2023-11-31"), {}, 'line 4, column "Date": there is no date'),
        (PLAIN.replace("2023-11-01", "2023-10-01"), {}, "line 4.* the same time"),
        (table("Date,Gold,Tin", MONTHS.date, VALUES, VALUES[::-1]), {}, '"Gold", "Tin". Choose with column='),
        (table("Date;Price", MONTHS.date, [f"1,{k}23" for k in range(8)], separator=";"), {}, "decimals or thousands"),
        ("Date,Price\n", {}, "data.csv"),
        (VALUES, {"dt": 0}, "dt must be"),
        (VALUES, {"unit": "days"}, "unit= is for dates"),
        (PLAIN, {"unit": "eons"}, "no unit"),
        ([1, 2, np.inf, 3], {}, "item 3"),
        (["a", "b", "a", "b"], {}, "item 1"),
    ],
)
def test_a_series_that_cannot_be_read(data, options, cause, tmp_path):
    with pytest.raises(DataError, match=cause):
        estimates(Brownian, data, tmp_path, **options)


TIMES = np.array([10.5, 11, 11, 14.25, 15, 18.5])
MOMENTS = pd.Timestamp("2024-03-01") + pd.to_timedelta(TIMES, "D")
GAPS = np.diff(TIMES)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (TIMES, {}),
        (list(TIMES[::-1]), {}),
        (TIMES[[3, 0, 5, 1, 4, 2]], {"gaps": False}),
        (GAPS, {"gaps": True}),
        (pd.Series(TIMES, range(0, 12, 2)), {}),
        (MOMENTS, {"unit": "days"}),
        (list(MOMENTS.to_pydatetime()), {"unit": "days"}),
        (pd.Series(MOMENTS).diff().dropna(), {"unit": "days", "gaps": True}),
        (pd.Series([4.1, 5, 4.4, 6, 4, 4.2], MOMENTS), {"unit": "days"}),
        (table("", map("   {:e}".format, TIMES)), {}),
        (table("", *TIMES[:, None]), {}),
        (table("Zeit", map(european, TIMES)), {}),
        (table('"","date"', range(1, 7), TIMES), {}),
        (table("", map(european, TIMES + 0.55)), {}),
        (table("interarrival", GAPS), {}),
        (
            table("id,time,updated,size", "abcdef", MOMENTS.strftime("%FT%TZ"), MOMENTS.date[::-1], TIMES % 3),
            {"unit": "days"},
        ),
        (table("Date,Time", MOMENTS.strftime("%d/%m/%Y"), MOMENTS.strftime("%I:%M %p")), {"unit": "days"}),
        (table("", MOMENTS.strftime("%d %b %Y %H:%M")), {"unit": "days"}),
        (table("machine,hours", [1] * 6 + [2] * 6, [*TIMES, *TIMES]), {}),
        ([TIMES[:4], TIMES[3:]], {}),
    ],
)
def test_events(data, options, tmp_path, either_way):
    assert estimates(PoissonProcess, data, tmp_path, **options)["rate"] == pytest.approx(5 / 8)


def test_events_with_marks_and_no_header(tmp_path):
    with notes() as said:
        assert estimates(PoissonProcess, table("", TIMES, VALUES[:6]), tmp_path)["rate"] == 5 / 8
    assert "column 1" in said[0]


def test_the_watch(tmp_path):
    assert estimates(PoissonProcess, TIMES, tmp_path, since=0, until=20)["rate"] == 6 / 20
    assert estimates(PoissonProcess, TIMES, tmp_path, since=12, until=16)["rate"] == 2 / 4
    assert estimates(PoissonProcess, TIMES, tmp_path, until=20.5)["rate"] == 5 / 10
    assert estimates(PoissonProcess, [TIMES, []], tmp_path, since=0, until=20)["rate"] == 6 / 40
    assert estimates(PoissonProcess, MOMENTS, tmp_path, since=2024, until="2025-01-01", unit="days")[
        "rate"
    ] == pytest.approx(6 / 366)


def test_counts_for_each_period(tmp_path):
    counts = [3, 0, 1, 4, 0, 2, 2, 4]
    text = table("month,storms", MONTHS.strftime("%Y-%m"), counts)
    assert estimates(PoissonProcess, text, tmp_path)["rate"] == pytest.approx(24)
    assert estimates(PoissonProcess, text, tmp_path, since="2024-01")["rate"] == pytest.approx(24)
    assert estimates(PoissonProcess, text, tmp_path, until="2023-11")["rate"] == pytest.approx(18)
    assert estimates(PoissonProcess, counts, tmp_path, counts=True)["rate"] == 2
    with pytest.raises(DataError, match="needs their times"):
        estimates(Hawkes, text, tmp_path)


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (GAPS, {}, "gaps=True"),
        ([1, -2, 3], {"gaps": True}, "item 2: .*negative"),
        (MOMENTS, {"gaps": True}, "dates"),
        (MOMENTS, {"since": "soon"}, "must be a date"),
        (TIMES, {"since": 5, "until": 5}, "before"),
        (TIMES, {"since": 100}, "no event"),
        ([3.5], {}, "two events"),
        (TIMES, {"dt": 1}, "takes no dt="),
    ],
)
def test_events_that_cannot_be_read(data, options, cause):
    with pytest.raises(DataError, match=cause):
        PoissonProcess.fit(data, **options)
