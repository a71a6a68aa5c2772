"""The plain facts about a process, as tables: its classes, its period, its stationary law, and so on."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from sympy import Expr

from procs.display.expressions import written
from procs.display.formulas import as_text
from procs.display.numbers import decimal
from procs.errors import Declined, ProcsError
from procs.exact import chains
from procs.exact.methods import birth_death
from procs.exact.setting import Effort
from procs.formulas.numbers import number
from procs.formulas.printing import brief
from procs.formulas.trees import find
from procs.language.chain import Chain
from procs.language.process import Process
from procs.laws.lattice import Row
from procs.model.derivation import Note, Step, Table
from procs.model.describing import is_sampler
from procs.model.naming import table_in

_MOST_LISTED, _MOST_ROWS, _LARGE = 12, 40, 500  # states
_A_GLANCE = Effort(1e5, 2)  # nobody asked for these facts one by one, so none is worth a long search

Asks = dict[str, Callable[[], Any]]


def facts(process: Process) -> list[Step]:
    """Whatever does not apply, or cannot be found, is left out."""
    chain = process if isinstance(process, Chain) and state_count(process) else None
    asks = {} if chain is None else _about_states(chain)
    is_large = chain is not None and chain._table.size > _LARGE
    if not is_large and not is_sampler(process.world):  # a sampler's rule already states its limit law
        asks = (asks or _about_the_endless(process)) | {"martingale": process.is_martingale}
    rows = tuple((label, _said(value)) for label, ask in asks.items() for value in _if_found(ask))
    return [*[Table((), rows)] * bool(rows), *(() if chain is None else _stationary_laws(chain))]


def state_count(chain: Chain) -> int | None:
    """None unless the chain has a matrix, or a rule whose states are soon listed."""
    try:
        return (table_in(chain.world.sources[0]) or chain._exactly(chains.tabulated, _A_GLANCE)[0]).size
    except Declined:
        return None


def listed(items: Sequence[Any]) -> str:
    more = f", … ({len(items):,} in all)" * (len(items) > _MOST_LISTED)
    return ", ".join(map(brief, items[:_MOST_LISTED])) + more


def _about_the_endless(process: Any) -> Asks:
    def stationary() -> str:
        law = process._stationary_on_a_ladder() if isinstance(process, Chain) else process.stationary()
        return written(law.formula, law.world)

    asks: Asks = {"stationary law": stationary} if hasattr(process, "stationary") else {}
    if isinstance(process, Chain):
        asks["recurrent"] = lambda: process._exactly(birth_death.is_recurrent, _A_GLANCE)[0]
    return asks


def _about_states(chain: Chain) -> Asks:
    size = chain._table.size
    asks: Asks = {"states": lambda: listed(chain.states()), "irreducible": chain.is_irreducible}
    if not chain.is_irreducible():
        asks["classes"] = lambda: listed([f"{{{listed(members)}}}" for members in chain.classes()])
        asks["transient"] = lambda: listed(chain.transient_states()) or "none"
        asks["absorbing"] = lambda: listed(chain.absorbing_states()) or "none"
    if not chain.world.is_continuous:
        asks["period"] = chain.period
    if size <= _LARGE and chain.is_irreducible():
        asks |= {
            "reversible": chain.is_reversible,
            "spectral gap": chain.spectral_gap,
            "mixing time": chain.mixing_time,
        }
    return asks


def _stationary_laws(chain: Chain) -> Iterator[Step]:
    """One for each closed class of more than one state."""
    closed = (chain._classes.members[k] for k in np.flatnonzero(chain._classes.is_closed))
    for members in [members for members in closed if len(members) > 1][:_MOST_LISTED]:
        for law in _if_found(functools.partial(chain._stationary_on, members)):
            table = find(Row, law.formula)[0].table
            shown = zip(table.columns[:_MOST_ROWS], table.weights[:_MOST_ROWS].tolist(), strict=True)
            yield Note("")
            yield Table(("state", "stationary"), tuple((table.name(k), _said(number(share))) for k, share in shown))
            if len(members) > _MOST_ROWS:
                yield Note(f"and {len(members) - _MOST_ROWS:,} more states")


def _if_found(ask: Callable[[], Any]) -> Iterator[Any]:
    with contextlib.suppress(ProcsError):
        yield ask()


def _said(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    is_a_number = isinstance(value, float) or (isinstance(value, Expr) and value.is_number)
    return decimal(value) if is_a_number else as_text(value)
