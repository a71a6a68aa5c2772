"""rebop, one path a call. The calls go to its compiled core, as wrapping each path in a dataset would cost more."""

import rebop
from jobs import GENE_START
from racing import mean_of


def mean_count(reactions, start, species, until, paths, seed):
    system = rebop.Gillespie()
    for rate, reactants, products in reactions:
        system.add_reaction(rate, list(reactants), list(products))
    core = system.gillespie
    core.set_init(start)
    runs = (core.run(until, 1, params={}, seed=seed * paths + path, var_names=[species]) for path in range(paths))
    return mean_of([counts[species][-1] for _, counts in runs])


def epidemic(seed):
    return mean_count([(0.003, "SI", "II"), (1, "I", "R")], {"S": 995, "I": 5}, "R", 30, 12_000, seed)


def gene_network(seed):
    """rebop counts ordered pairs, so the rate of pairing is halved."""
    reactions = [
        (4, "G", "GM"),
        (0.2, "B", "BM"),
        (0.5, "M", ""),
        (5, "M", "MA"),
        (0.2, "A", ""),
        (0.01, "AA", "D"),
        (0.5, "D", "AA"),
        (0.05, "D", ""),
        (0.1, "GD", "B"),
        (1, "B", "GD"),
    ]
    return mean_count(reactions, GENE_START, "A", 20, 8000, seed)
