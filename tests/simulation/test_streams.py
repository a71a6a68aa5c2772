import numpy as np
import pytest
from scipy import stats

from procs.simulation.compiled import streams
from procs.simulation.compiled.streams import BATCH, EXPONENTIAL, NORMAL, STREAMS, UNIFORM
from tests.tolerances import FALSE_ALARM, assert_counts, assert_fits, assert_mean, assert_share

# The first outputs of Blackman and Vigna's xoshiro256plusplus.c from the state 1, 2, 3, 4.
REFERENCE = [
    41943041,
    58720359,
    3588806011781223,
    3591011842654386,
    9228616714210784205,
    9973669472204895162,
    14011001112246962877,
    12406186145184390807,
    15849039046786891736,
    10450023813501588000,
]


def xoshiro(state, count):
    s, mask = [int(word) for word in state], 2**64 - 1

    def rotated(word, by):
        return (word << by | word >> 64 - by) & mask

    for _ in range(count):
        yield rotated(s[0] + s[3] & mask, 23) + s[0] & mask
        shifted = s[1] << 17 & mask
        s[2] ^= s[0]
        s[3] ^= s[1]
        s[1] ^= s[2]
        s[0] ^= s[3]
        s[2] ^= shifted
        s[3] = rotated(s[3], 45)


def drawn(kind, count, *key, seed=1):
    numbers = np.empty(count)
    state = streams.seeded(seed, *key)
    streams.fill(kind, state.ctypes.data, numbers.ctypes.data, count)
    return numbers


def assert_independent(one, other):
    counts, _, _ = np.histogram2d(one, other, bins=8, range=[[0, 1], [0, 1]])
    assert_counts(counts.ravel(), np.full(64, 1 / 64))


def test_reference_sequence():
    state, outputs = [1, 2, 3, 4], []
    for _ in REFERENCE:
        output, *state = streams.advance(*map(np.uint64, state))
        outputs.append(output)
    assert outputs == REFERENCE == list(xoshiro([1, 2, 3, 4], len(REFERENCE)))


def test_each_stream_is_xoshiro_and_goes_on_where_it_stopped():
    state = streams.seeded(7, 3)
    begun, numbers = state[: 4 * STREAMS].reshape(4, STREAMS).copy(), np.empty((2, 3 * BATCH))
    for part in numbers:
        streams.fill(UNIFORM, state.ctypes.data, part.ctypes.data, len(part))
    for stream, column in enumerate(numbers.reshape(-1, STREAMS).T):
        assert column.tolist() == [((word >> 12) + 0.5) / 2**52 for word in xoshiro(begun[:, stream], len(column))]


def test_a_uniform_is_never_zero_or_one():
    assert 0 < streams.as_uniform(np.uint64(0)) < 1e-15
    assert 1 - 1e-15 < streams.as_uniform(np.uint64(2**64 - 1)) < 1


@pytest.mark.parametrize(("kind", "law"), [(UNIFORM, stats.uniform), (NORMAL, stats.norm), (EXPONENTIAL, stats.expon)])
def test_goodness_of_fit(kind, law):
    numbers = drawn(kind, 2**20)
    assert_fits(numbers, law())
    assert stats.kstest(numbers, law.cdf).pvalue > FALSE_ALARM


def test_normal_tails():
    numbers = drawn(NORMAL, 2**23)
    for level in (3, 4, 4.5):
        assert_share(numbers > level, stats.norm.sf(level))
        assert_share(numbers < -level, stats.norm.sf(level))
    assert_mean(numbers**4, 3)


@pytest.mark.parametrize("lag", [1, STREAMS, BATCH // 2, BATCH])
@pytest.mark.parametrize("kind", [UNIFORM, NORMAL])
def test_neighbours_are_independent(kind, lag):
    """The lags pair two streams, two turns of one stream, the two halves of Box–Muller, and two batches."""
    numbers = drawn(kind, 2**18)
    pairs = (numbers if kind == UNIFORM else stats.norm.cdf(numbers)).reshape(-1, 2, lag)
    assert_independent(pairs[:, 0].ravel(), pairs[:, 1].ravel())


def test_neighbouring_seeds_and_chunks_are_independent():
    numbers = drawn(UNIFORM, 2**16, 0)
    for other in (drawn(UNIFORM, 2**16, 1), drawn(UNIFORM, 2**16, 0, seed=2), drawn(UNIFORM, 2**16, 0, 0)):
        assert_independent(numbers, other)
        assert not np.intersect1d(numbers, other).size
