from fractions import Fraction as F

import numpy as np
import pandas as pd
import pytest

from procs import ContinuousMarkovChain, DataError, E, MarkovChain, ModelError, P, ProcsWarning
from procs.tables import sheet
from tests.command_line import question, run
from tests.saved import notes, saved

TRUTH = [[F(1, 2), F(1, 4), F(1, 4)], [F(1, 5), F(4, 5), 0], [F(1, 10), F(3, 10), F(3, 5)]]
PLAIN = ",sun,NA,fog\nsun,0.5,0.25,0.25\nNA,0.2,0.8,0\nfog,0.1,0.3,0.6\n"
BARE = "0.5,0.25,0.25\n0.2,0.8,0\n0.1,0.3,0.6\n"
COUNTS = "from,sun,NA,fog\nsun,2000,1000,1000\nNA,1,4,0\nfog,1,3,6\n"

LABELLED = {
    "plain": PLAIN,
    "byte-order mark and CRLF": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "old Mac line ends": PLAIN.replace("\n", "\r"),
    "tabs": PLAIN.replace(",", "\t"),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": ',sun,NA,fog\nsun,"0,5","0,25","0,25"\nNA,"0,2","0,8",0\nfog,"0,1","0,3","0,6"',
    "spaces after commas": PLAIN.replace(",", " , "),
    "printed by R": "     sun   NA  fog\nsun  0.5 0.25 0.25\nNA   0.2 0.80 0.00\nfog  0.1 0.30 0.60\n",
    "no corner": PLAIN[1:],
    "Markdown": "| |sun|NA|fog|\n|--|--|--|--|\n|sun|0.5|0.25|0.25|\n|NA|0.2|0.8|0|\n|fog|0.1|0.3|0.6|\n",
    "captions": "Weather, by day\nYear,2020\n\n" + PLAIN + "\nSource: a garden, 2021\n",
    "sep line": "sep=;\n" + PLAIN.replace(",", ";"),
    "margins of nothing": ",,,,,\n,,sun,NA,fog,\n,sun,.5,.25,.25,\n,,,,,\n,NA,.2,.8,0,\n,fog,.1,.3,.6,\n",
    "From and To": ",,To,,\n,,sun,NA,fog\nFrom,sun,.5,.25,.25\n,NA,.2,.8,0\n,fog,.1,.3,.6\n",
    "per cent signs": ",sun,NA,fog\nsun,50%,25 %,25%\nNA,20%,80%,0\nfog,10.0%,30%,60%",
    "rows of 100": ",sun,NA,fog\nsun,50,25,25\nNA,20,80,0\nfog,10,30,60",
    "fractions and exponents": ",sun,NA,fog\nsun,1/2,1/4,2.5E-01\nNA,1/5,4 / 5,0\nfog,1e-1,3/10,.6",
    "columns in another order": ",fog,sun,NA\nsun,0.25,0.5,0.25\nNA,0,0.2,0.8\nfog,0.6,0.1,0.3",
    "labels on the right": "sun,NA,fog,from\n.5,.25,.25,sun\n.2,.8,0,NA\n.1,.3,.6,fog",
    "header in capitals": PLAIN.replace(",sun,NA,fog", ",SUN,NA,FOG"),
    "header of to": PLAIN.replace(",sun,NA,fog", ",to_sun,to_NA,to_fog"),
    "header only": "sun,NA,fog\n" + BARE,
    "header as a comment": "# sun,NA,fog\n" + BARE,
    "row labels only": PLAIN.partition("\n")[2],
    "rows numbered by pandas": ",sun,NA,fog\n0,.5,.25,.25\n1,.2,.8,0\n2,.1,.3,.6",
    "columns numbered by R": PLAIN.replace(",sun,NA,fog", '"","V1","V2","V3"'),
    "row numbers and labels": ",from,sun,NA,fog\n1,sun,.5,.25,.25\n2,NA,.2,.8,0\n3,fog,.1,.3,.6",
    "a column of totals": ",sun,NA,fog,Total\nsun,.5,.25,.25,1\nNA,.2,.8,0,1\nfog,.1,.3,.6,1",
    "sample sizes": ",sun,NA,fog,N\nsun,.5,.25,.25,40\nNA,.2,.8,0,5\nfog,.1,.3,.6,10",
    "unnamed totals": ",sun,NA,fog,\nsun,.5,.25,.25,1\nNA,.2,.8,0,1\nfog,.1,.3,.6,1",
    "a column of remarks": ",sun,NA,fog,remark\nsun,.5,.25,.25,ok\nNA,.2,.8,0,\nfog,.1,.3,.6,unsure",
    "a list of moves": "from,to,p\nsun,sun,.5\nsun,NA,.25\nsun,fog,.25\nNA,sun,.2\nNA,NA,.8\n"
    "fog,sun,.1\nfog,NA,.3\nfog,fog,.6",
}


@pytest.fixture(params=["by the csv module", "by the scanner"], autouse=True)
def either_way(request, monkeypatch):
    monkeypatch.setattr(sheet, "SCANNED_FROM", 0 if "scanner" in request.param else 10**9)


def assert_is_the_chain(chain, states=("sun", "NA", "fog")):
    assert chain.classes() == [list(states)]
    assert chain.transition_matrix().tolist() == TRUTH


@pytest.mark.parametrize("form", LABELLED)
def test_however_it_was_saved(form, tmp_path):
    assert_is_the_chain(MarkovChain(saved(tmp_path, LABELLED[form])))


@pytest.mark.parametrize(
    ("text", "states"),
    [
        (BARE, (0, 1, 2)),
        ("Three states\n" + BARE.replace(",", "  "), (0, 1, 2)),
        (BARE.replace(",", " ").replace(".", ","), (0, 1, 2)),
        ("0,1,2\n" + BARE, (0, 1, 2)),
        (",0,1,2\nE,.5,.25,.25\nS,.2,.8,0\nN,.1,.3,.6", ("E", "S", "N")),
        ("E,.5,.25,.25\nS,.2,.8,0\nN,.1,.3,.6", ("E", "S", "N")),
        ("1,2,3\n" + BARE, (1, 2, 3)),
        ("1,.5,.25,.25\n2,.2,.8,0\n3,.1,.3,.6", (1, 2, 3)),
        (",10,5,0\n10,.5,.25,.25\n5,.2,.8,0\n0,.1,.3,.6", (10, 5, 0)),
        ("state,1,2,D\n1,.5,.25,.25\n2,.2,.8,0\nD,.1,.3,.6", ("1", "2", "D")),
        (",01,02,03\n01,.5,.25,.25\n02,.2,.8,0\n03,.1,.3,.6", ("01", "02", "03")),
        (",X0.49,X50.74,X75.\n0-49,.5,.25,.25\n50-74,.2,.8,0\n75+,.1,.3,.6", ("0-49", "50-74", "75+")),
        (",d,D,e\nd,.5,.25,.25\nD,.2,.8,0\ne,.1,.3,.6", ("d", "D", "e")),
        (',"a, b",e\u0301,=1+1\n"a, b",.5,.25,.25\n\u00e9,.2,.8,0\n=1+1,.1,.3,.6', ("a, b", "é", "=1+1")),
    ],
)
def test_labels_of_every_kind(text, states, tmp_path):
    assert_is_the_chain(MarkovChain(str(saved(tmp_path, text))), states)


@pytest.mark.parametrize(
    "text",
    [
        COUNTS,
        COUNTS.replace("2000,1000,1000", '"2,000","1,000","1,000"'),
        COUNTS.replace(",", ";").replace("000", " 000"),
        "from,sun,NA,fog,All\nsun,2,1,1,4\nNA,1,4,0,5\nfog,1,3,6,10\nAll,4,8,7,19",
    ],
)
def test_counts(text, tmp_path):
    assert_is_the_chain(MarkovChain(saved(tmp_path, text), normalize=True))


@pytest.mark.parametrize("nothing", ["", "-"])
def test_a_blank_is_zero_with_a_note(nothing, tmp_path):
    with pytest.warns(ProcsWarning, match='line 3, column "fog"'):
        assert_is_the_chain(MarkovChain(saved(tmp_path, PLAIN.replace("0.8,0", f"0.8,{nothing}"))))


@pytest.mark.parametrize("header", [",sunny,NA,fog", ",s,N,f", ",sun next,NA next,fog next", ",p(sun),p(NA),p(fog)"])
def test_a_column_that_is_spelled_nearly_as_its_row(header, tmp_path):
    with pytest.warns(ProcsWarning, match='line 2: the row "sun" was taken'):
        assert_is_the_chain(MarkovChain(saved(tmp_path, PLAIN.replace(",sun,NA,fog", header))))


def test_a_header_of_numbers_over_too_few_rows(tmp_path):
    assert E(MarkovChain(saved(tmp_path, "1,2,3\n0,1,0\n0,.5,.5"), absorbing=3, start=1).hits(3)).exact() == 3


def test_states_rename_or_reorder(tmp_path):
    assert_is_the_chain(MarkovChain(saved(tmp_path, "0,1,2\n" + BARE), states=["sun", "NA", "fog"]))
    chain = MarkovChain(saved(tmp_path, PLAIN), states=["fog", "NA", "sun"], start=[1, 0, 0])
    assert P(chain[1] == "NA").exact() == F(3, 10)
    with pytest.raises(DataError, match='"fog", which is not in states='):
        MarkovChain(saved(tmp_path, PLAIN), states=["sun", "NA", "mist"])


@pytest.mark.parametrize("text", [",a,D\na,.75,.25", "a,D\n.75,.25", ",D,a\na,.25,.75", ",a,D\na,.75,.25\nD,NaN,NaN"])
def test_an_absorbing_state_needs_no_row(text, tmp_path):
    assert E(MarkovChain(saved(tmp_path, text), absorbing=["D"], start="a").hits("D")).exact() == 4
    with pytest.raises(ModelError, match=r"absorbing=|row"):
        MarkovChain(saved(tmp_path, text))


def test_a_state_that_nothing_leads_to_needs_no_column(tmp_path):
    with pytest.warns(ProcsWarning, match='no column for "door"'):
        chain = MarkovChain(saved(tmp_path, ",a,b\ndoor,1,0\na,.5,.5\nb,0,1"), start="door")
    assert E(chain.hits("b")).exact() == 3


def test_rates(tmp_path):
    for text in (",up,down\nup,−0.5,0.5\ndown,2,-2", ",up,down\nup,,0.5\ndown,2,-"):
        with notes():
            assert ContinuousMarkovChain(saved(tmp_path, text)).stationary().pmf("up") == F(4, 5)


def test_rounding_to_significant_figures(tmp_path):
    with pytest.warns(ProcsWarning, match="line 1: row 0"):
        chain = MarkovChain(saved(tmp_path, "0.999,0.000762\n0.5,0.5"), start=0)
    assert P(chain[1] == 1).exact() == F(762, 999_762)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PLAIN.replace("0.8", "0.8x"), r"line 3, column \"NA\": '0.8x'"),
        (PLAIN.replace("0.8", "#DIV/0!"), "line 3"),
        (PLAIN.replace("0.8", "inf"), "line 3"),
        (PLAIN.replace("0.8", "0.5"), 'line 3: row "NA" sums to 0.7'),
        (PLAIN.replace("0.2,0.8", "-0.2,1.2"), "line 3: .* negative"),
        (PLAIN.replace("\nfog", "\nfig"), 'line 4: the row "fig" has no column, and the column "fog"'),
        (PLAIN + "sun,1,0,0\n", 'line 5: there is a second row for "sun"'),
        (PLAIN.replace("0.6", "0.3,0.3"), "line 4: cell 5"),
        (PLAIN.replace("\nNA", '\n"NA') + "\n", "line 3: a quote"),
        (COUNTS, "line 2: .*normalize=True"),
        (COUNTS.replace(",", ";").replace("000", ".000"), "line 2, .*decimals or thousands"),
        ("2,1,0\n" + BARE, "line 1: .*out of order"),
        ("0.5,0.5,0\n1,0,0", "square"),
        ("0.9,0.3\n0.1,0.7", "transpose"),
        ("from,to,p\na,a,.5\na,a,.5", "line 3: .*twice"),
        ("sun\nfog\nsun\n", "fit"),
        ("\n \n", "empty"),
        (PLAIN.replace("sun", "été").encode("latin-1"), "UTF-8"),
        (PLAIN.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_fault_is_named_with_its_file_and_line(text, cause, tmp_path):
    with notes(), pytest.raises(ModelError, match=rf"(?s)data\.csv.*{cause}"):
        MarkovChain(saved(tmp_path, text))


def test_a_path_that_is_no_file(tmp_path):
    with pytest.raises(DataError, match=r"no file absent\.csv"):
        MarkovChain("absent.csv")
    with pytest.raises(DataError, match="not a file"):
        MarkovChain(tmp_path)


def test_a_file_past_the_limits_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sheet, "MAX_CELLS", 10)
    with pytest.raises(DataError, match="limit"):
        MarkovChain(saved(tmp_path, PLAIN))
    monkeypatch.setattr(sheet, "MAX_BYTES", 10)
    with pytest.raises(DataError, match="limit"):
        MarkovChain(saved(tmp_path, "1" * 11))


def test_a_spec_finds_its_file_beside_it(tmp_path):
    saved(tmp_path, PLAIN, "my data.CSV")
    spec = '[model.X]\ntype = "MarkovChain"\ntransitions = "my data.CSV"\nstart = "fog"\n'
    spec += "[define]\nY = \"MarkovChain('my data.CSV', start='sun')\"\n" + question(
        "P((X[1] == 'NA') & (Y[1] == 'NA'))"
    )
    assert run("solve", saved(tmp_path, spec, "spec.toml"), "--json").rows[0]["exact"] == "3/40"


def test_frames(tmp_path):
    path, labels = saved(tmp_path, PLAIN), ["sun", "NA", "fog"]
    assert_is_the_chain(MarkovChain(pd.read_csv(path, index_col=0, keep_default_na=False)[labels[::-1]]))
    assert_is_the_chain(MarkovChain(pd.read_csv(path, keep_default_na=False)))
    assert_is_the_chain(MarkovChain(pd.DataFrame(np.array(TRUTH, float), columns=labels)))
    assert_is_the_chain(MarkovChain(pd.read_csv(saved(tmp_path, "0,1,2\n" + BARE, "bare.csv"))), (0, 1, 2))
    for frame in (pd.read_csv(path, index_col=0), pd.read_csv(path)):
        with pytest.raises(DataError, match="keep_default_na"):
            MarkovChain(frame)


def test_an_accent_is_one_letter_however_it_was_stored(tmp_path):
    saved(tmp_path, PLAIN.replace("sun", "\u00e9t\u00e9"))
    spec = '[model.X]\ntype = "MarkovChain"\ntransitions = "data.csv"\nstart = "e\u0301te\u0301"\n'
    assert (
        run("solve", saved(tmp_path, spec + question("P(X[1] == 'fog')"), "a.toml"), "--json").rows[0]["exact"] == "1/4"
    )
