import numpy as np

from procs.formulas.columns import column


def test_long_arrays_that_differ_in_one_place_are_told_apart():
    values = np.arange(100_000.0)
    for place in (0, 1, 77_777, 99_999):
        other = values.copy()
        other[place] += 1
        assert column(other) != column(values)
        assert column(other).compare(column(values)) == -column(values).compare(column(other)) != 0
    assert {column(values), column(values.copy())} == {column(values)}
