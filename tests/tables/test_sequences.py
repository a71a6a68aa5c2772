"""Sequences of states in every layout, held against counts that are made here by hand."""

import collections
import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from procs import ContinuousMarkovChain, DataError, MarkovChain, P
from procs.tables import sheet
from tests.saved import notes, saved

ONE = ["sun", "sun", "fog", "NE", "sun", "fog", "fog", "sun", "NE", "NE", "fog", "sun", "sun", "NE"]
MANY = [ONE[:5], ONE[5:10], ONE[9:]]
DAYS = pd.date_range("2024-01-25", periods=len(ONE))
LONG = [(who, step, state) for who, path in enumerate(MANY, 101) for step, state in enumerate(path)]
CODES = {"NE": 1, "fog": 2, "sun": 3}


def shares(*paths):
    counts = collections.Counter(pair for path in paths for pair in itertools.pairwise(path))
    visits = collections.Counter(state for path in paths for state in path[:-1])
    return {pair: count / visits[pair[0]] for pair, count in counts.items()}


def lines(rows, header=None):
    return "\n".join([*([header] if header else []), *(",".join(map(str, row)) for row in rows)]) + "\n"


def estimates(data, **options):
    return dict(MarkovChain.fit(data, **options).fitted.estimates)


SINGLE = {
    "a column": lines(zip(ONE), "state"),
    "no header": lines(zip(ONE)),
    "under a title": "A fortnight\n\n" + lines(zip(ONE), "weather"),
    "a row": lines([ONE]),
    "a row with spaces": " ".join(ONE),
    "from pandas": lines(enumerate(ONE), ",0"),
    "from R": lines(((f'"{k}"', CODES[state], f'"{state}"') for k, state in enumerate(ONE, 1)), '"","V1","sky"'),
    "from R, with no corner": lines(enumerate(ONE, 1), "sky"),
    "numbered, with spaces": lines(enumerate(ONE, 1)).replace(",", " "),
    "dated": lines(zip(DAYS.date, ONE, strict=True), "Date,Sky"),
    "newest first": lines(list(zip(DAYS.strftime("%d/%m/%Y"), ONE, strict=True))[::-1], "Date,Sky"),
    "dates in three columns": lines(zip(DAYS.year, DAYS.month, DAYS.day, ONE, strict=True), "Year,Month,Day,Sky"),
    "with other columns": lines(((k, k * 1.5 % 4, state, "ok") for k, state in enumerate(ONE)), "day,heat,sky,remark"),
    "pairs": lines(itertools.pairwise(ONE), "from,to"),
    "each with the next": lines(itertools.pairwise(ONE), "sky,next_sky"),
    "counted pairs": lines(
        ((*pair, n) for pair, n in collections.Counter(itertools.pairwise(ONE)).items()), "from,to,n"
    ),
    "a matrix of counts": pd.crosstab(np.array(ONE[:-1]), np.array(ONE[1:])).to_csv(),
}
SEVERAL = {
    "long": lines(LONG, "patient_id,visit,state"),
    "long, by time": lines(sorted(LONG, key=lambda row: -row[1]), "id,time,state"),
    "long, with no times": lines(((who, state) for who, _, state in LONG), "session,page"),
    "long, named once": lines(((who if step == 0 else "", state) for who, step, state in LONG), "id,state"),
    "wide": lines(([k, *path] for k, path in enumerate(MANY)), "id,t1,t2,t3,t4,t5"),
    "wide, last first": lines(([*path[::-1], f"p{k}"] for k, path in enumerate(MANY)), "t5,t4,t3,t2,t1,id"),
    "wide, by years": lines(
        ([name, *path] for name, path in zip("xyz", MANY, strict=True)), "name,2001,2002,2003,2004,2005"
    ),
    "a column each": lines(zip(range(5), *MANY, strict=True), "step,run1,run2,run3"),
    "arrows": lines(([" > ".join(path)] for path in MANY), "path"),
}


@pytest.fixture(params=["by the csv module", "by the scanner"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(sheet, "SCANNED_FROM", 0 if "scanner" in request.param else 10**9)


@pytest.mark.parametrize("form", SINGLE)
def test_one_sequence_in_a_file(form, tmp_path, either_way):
    assert estimates(saved(tmp_path, SINGLE[form])) == shares(ONE)


@pytest.mark.parametrize("form", SEVERAL)
def test_several_in_a_file(form, tmp_path, either_way):
    assert estimates(saved(tmp_path, SEVERAL[form])) == shares(*MANY)


def test_rows_of_different_lengths(tmp_path):
    paths = [ONE[:3], ONE[3:10], ONE[10:]]
    assert estimates(saved(tmp_path, lines(paths))) == shares(*paths)


@pytest.mark.parametrize(
    ("text", "options", "hint"),
    [
        (lines(MANY), {"layout": "rows"}, "each row"),
        (pd.DataFrame(MANY).to_csv(), {"layout": "rows"}, "each row"),
        (lines(zip(*MANY, strict=True), "Oslo,Rome,Bern"), {"layout": "columns"}, "each column"),
        (lines(LONG), {"by": 1}, "column 1"),
        (lines(((who, state) for who, _, state in LONG), "pupil,mood"), {"by": "pupil"}, '"pupil"'),
        (lines(LONG, "town,day,sky"), {"by": "TOWN"}, '"town"'),
    ],
)
def test_a_guess_comes_with_a_note_that_an_option_removes(text, options, hint, tmp_path):
    with notes() as said:
        assert estimates(saved(tmp_path, text)) == shares(*MANY)
    assert len(said) == 1 and hint in said[0]
    assert estimates(saved(tmp_path, text), **options) == shares(*MANY)


def test_a_first_state_that_never_returns(tmp_path):
    path = saved(tmp_path, lines(zip(["door", *ONE])))
    with notes() as said:
        assert estimates(path) == shares(ONE)
    assert "header=False" in said[0]
    assert estimates(path, header=False) == shares(["door", *ONE])


def test_numbers_as_states(tmp_path):
    coded = [CODES[state] for state in ONE]
    assert estimates(saved(tmp_path, lines(zip(map(float, coded)), "x"))) == shares(coded)
    wide = [[CODES[state] for state in path] for path in MANY]
    assert estimates(
        saved(tmp_path, lines(([k, *path] for k, path in enumerate(wide)), "id,t1,t2,t3,t4,t5"))
    ) == shares(*wide)
    mixed = ["D" if state == 1 else str(state) for state in coded[3:]]
    assert estimates(saved(tmp_path, lines(zip(mixed), "rating"))) == shares(mixed)


def test_letters(tmp_path):
    strand = "ACGTTGCAACGGTACCATGGAACT"
    assert estimates(strand) == estimates(saved(tmp_path, f">a gene\n{strand}\n")) == shares(strand)
    assert estimates([strand, strand[::-1]]) == shares(strand, strand[::-1])


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (lines(enumerate([*ONE[:7], "", *ONE[7:]]), "day,sky"), {}),
        (lines(zip([*ONE[:7], "?", *ONE[7:]]), "state"), {"missing": "?"}),
        (lines(zip([*map('"{}"'.format, ONE[:7]), "NA", *map('"{}"'.format, ONE[7:])]), "state"), {}),
    ],
)
def test_no_step_is_counted_across_a_missing_value(text, options, tmp_path):
    with notes() as said:
        assert estimates(saved(tmp_path, text), **options) == shares(ONE[:7], ONE[7:])
    assert "line 9" in said[0]


def test_na_among_plain_words_is_a_label(tmp_path):
    regions = [state.replace("NE", "NA") for state in ONE]
    with notes() as said:
        assert estimates(saved(tmp_path, lines(zip(regions), "state"))) == shares(regions)
    assert 'missing="NA"' in said[0]


@pytest.mark.parametrize(
    "data",
    [
        ONE,
        iter(ONE),
        np.array(ONE),
        np.array(ONE, object)[:, None],
        pd.Series(ONE),
        pd.Series(ONE, dtype="category"),
        pd.Series(ONE, DAYS)[::-1],
        pd.Series(ONE, range(len(ONE), 0, -1)),
        pd.DataFrame({"when": DAYS.tz_localize("Europe/Oslo"), "sky": ONE}).sample(frac=1, random_state=1),
        pd.crosstab(np.array(ONE[:-1]), np.array(ONE[1:])),
        {"day": range(len(ONE)), "sky": ONE},
    ],
    ids=lambda data: type(data).__name__,
)
def test_one_sequence_in_memory(data):
    assert estimates(data) == shares(ONE)


@pytest.mark.parametrize(
    "data",
    [
        MANY,
        np.array(MANY),
        [pd.Series(path) for path in MANY],
        pd.Series(MANY, list("xyz")),
        [[*path, None] for path in MANY],
        pd.DataFrame(LONG, columns=["id", "time", "state"]),
        pd.DataFrame(LONG, columns=["id", "time", "state"]).set_index(["id", "time"]).state,
        pd.DataFrame(MANY, columns=[f"week{k}" for k in range(5)]),
    ],
    ids=lambda data: type(data).__name__,
)
def test_several_in_memory(data):
    assert estimates(data) == shares(*MANY)


def test_sparse_counts():
    assert estimates(sparse.csr_array([[1, 3], [2, 0]])) == {(0, 0): 0.25, (0, 1): 0.75, (1, 0): 1}


def test_where_a_fitted_chain_starts():
    assert P(MarkovChain.fit(ONE)[0] == "NE").exact() == 1
    assert P(MarkovChain.fit(ONE, start="fog")[0] == "fog").exact() == 1
    assert P(MarkovChain.fit([*MANY, ONE])[0] == "sun").exact() * 2 == 1


TIMES, STATES = [0, 2, 3, 7, 8], ["up", "down", "up", "down", "down"]
RATES = {("down", "up"): 1 / 2, ("up", "down"): 2 / 6}


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (STATES, {"times": TIMES}),
        ((TIMES, STATES), {}),
        (list(zip(TIMES, STATES, strict=True)), {}),
        (dict(zip(TIMES, STATES, strict=True)), {}),
        ([(TIMES[:3], STATES[:3]), (TIMES[2:], STATES[2:])], {}),
        (pd.Series(STATES, TIMES), {}),
        (pd.Series(STATES, pd.Timestamp("2024-01-01") + pd.to_timedelta(TIMES, "h")), {"unit": "hours"}),
        (lines(zip(TIMES, STATES, strict=True), "time,state"), {}),
        (lines(zip(TIMES, STATES, strict=True)), {}),
        (
            lines(((f"2024-01-01,{t}:00", state) for t, state in zip(TIMES, STATES, strict=True)), "Date,Time,Status"),
            {"unit": "hour"},
        ),
        (lines(zip(STATES, np.diff(TIMES), strict=False), "state,duration"), {}),
        (lines(zip(TIMES, ["up", *STATES], STATES, strict=False), "Time,From,To"), {}),
    ],
)
def test_states_with_times(data, options, tmp_path):
    data = saved(tmp_path, data) if isinstance(data, str) else data
    assert dict(ContinuousMarkovChain.fit(data, **options).fitted.estimates) == pytest.approx(RATES)


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (
            lines(zip(DAYS.date, ONE, ONE[::-1], strict=True), "date,here,there"),
            {},
            '"here", "there". Choose with column=',
        ),
        (SINGLE["dated"], {"column": "skye"}, "Did you mean 'Sky'"),
        (SINGLE["dated"].replace("2024-01-27", ""), {}, 'line 4, column "Date": there is no time'),
        (lines(((k // 7, state) for k, state in enumerate(ONE)), "week,sky"), {}, "times=False"),
        (",a,b\na,.5,.5\nb,.1,.9\n", {}, "not of counts"),
        (np.arange(50) / 7, {}, "too many"),
        (["a"], {}, "nothing to fit"),
        ([], {}, "empty"),
        (3, {}, "not int"),
        ([["a", "b"], "a"], {}, "mixes"),
        (ONE, {"colum": "x"}, "Did you mean 'column'"),
        (ONE, {"column": "x"}, "no named columns"),
        (ONE, {"times": [1, 2]}, "a time for each"),
    ],
)
def test_what_cannot_be_read_is_explained(data, options, cause, tmp_path):
    with pytest.raises(DataError, match=cause):
        MarkovChain.fit(saved(tmp_path, data) if isinstance(data, str) else data, **options)
