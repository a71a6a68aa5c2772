"""Whether a random time needs foresight, for more forms than the engines can stop at."""

from __future__ import annotations

import sympy
from sympy import Expr

from procs.formulas.nodes import Extreme, Where
from procs.formulas.trees import contains, find
from procs.model.monitors import At, First, Observation, is_stopping, no_later


def needs_no_foresight(time: Expr, in_steps: bool) -> bool:
    """It is made from stopping times, and comes no earlier than those that decide it."""
    if is_stopping(time):
        return True
    if isinstance(time, Where):
        test, *options = time.args
        read = [seen.args[1] if isinstance(seen, At) else seen for seen in find(Observation, test, skip=Observation)]
        is_decided = all(no_later(when, option) for when in read for option in options)
        return is_decided and all(needs_no_foresight(part, in_steps) for part in (*read, *options))
    if time.is_Pow:  # among whole numbers, T**2 and 2**T are at least T
        base, exponent = time.args
        grows = (exponent.is_number and exponent >= 1) or (base.is_number and base >= 2)
        return bool(in_steps and grows) and needs_no_foresight(exponent if base.is_number else base, in_steps)
    is_product = time.is_Mul and in_steps and all(contains(part, First) or part.is_Integer for part in time.args)
    is_later = is_product or time.is_Add or isinstance(time, Extreme | sympy.ceiling)
    return is_later and all(needs_no_foresight(part, in_steps) for part in time.args)
