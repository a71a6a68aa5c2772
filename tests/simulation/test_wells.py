"""A limit is refused if the rule has another resting place, however far away, and only then."""

import numpy as np
import pytest

from procs import BirthDeath, ContinuousMarkovChain, Diffusion, E, MarkovChain, NoSimulatedAnswer, ReactionNetwork, oo
from procs.simulation.wells import Field

SWITCH = [({"a": "a + 1"}, "5000/(1 + (b/100)**2)"), ({"b": "b + 1"}, "6000/(1 + (a/100)**2)")]
DECAY = [({"a": "a - 1"}, "a"), ({"b": "b - 1"}, "b")]
TANDEM = [({"a": "a + 1"}, 1), ({"a": "a - 1", "b": "b + 1"}, "3*(a > 0)"), ({"b": "b - 1"}, "2*(b > 0)")]


def wells_of(process, settled):
    (source,) = process.world.sources
    return Field.of(source, source.coordinates).wells(np.array(settled, float)).T


@pytest.mark.parametrize(
    ("process", "settled", "well"),
    [
        (
            MarkovChain(moves=[("x + 1", "0.7 if 10**4 < x < 10**5 else 0.3"), ("max(x - 1, 0)", "rest")], start=0),
            [[9, 0]],
            [1e5],
        ),
        (MarkovChain(update="x/2 + (2000 if x > 1000 else 0) + Normal(0, 1)", start=0), [[-4, 4]], [4000]),
        (BirthDeath("2*x", "x + x*x/5000", start=5000), [[4600, 5400]], [0]),
        (ContinuousMarkovChain(moves=SWITCH + DECAY, start={"a": 0, "b": 0}), [[4700, 5300], [9, 2]], [1, 5999]),
    ],
)
def test_a_far_well_is_found(process, settled, well):
    wells = wells_of(process, settled)
    assert len(wells) and np.abs(wells - well).max() <= 1


@pytest.mark.parametrize(
    ("process", "settled"),
    [
        (Diffusion("1/x - x", 1, 1), [[0.1, 3]]),  # the drift has another root beyond its pole
        (ContinuousMarkovChain(moves=TANDEM, start={"a": 0, "b": 0}), [[9, 0], [12, 0]]),
        (ReactionNetwork({"2 A -> B": 0.01, "B -> 2 A": 1}, start={"A": 100, "B": 0}), [[80, 44], [10, 28]]),
    ],
)
def test_one_well_is_not_taken_for_two(process, settled):
    assert not len(wells_of(process, settled))


def test_a_simulation_names_the_well_that_it_cannot_reach():
    with pytest.raises(NoSimulatedAnswer, match="came to x = 3000 "):
        E(Diffusion("-x*(x - 1000)*(x - 3000)/3e6", 1, 0)[oo]).simulate(paths=64, seed=1)
