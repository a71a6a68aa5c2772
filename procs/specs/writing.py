"""A fitted process as the text of a spec."""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, cast

from procs.display.numbers import with_error
from procs.formulas.numbers import number
from procs.formulas.printing import brief
from procs.language.chain import Chain
from procs.processes.counting import Counting, Hawkes
from procs.processes.fitted import ByMove, Fit

_MOST_STATES_ASKED_ABOUT = 12


def spec_of(process: Any, source: str) -> str:
    """`source` names the data. The questions are only a beginning, for the user to change."""
    fit, kind = process.fitted, type(process).__name__
    about = f"Fitted to {fit.basis}. Log-likelihood {fit.log_likelihood:.3f}, AIC {fit.aic:.3f}."
    lines = [f"title = {_value(f'{kind} fitted to {source}')}", f"about = {_value(about)}", ""]
    lines += _chain(kind, fit) if isinstance(process, Chain) else _parametric(kind, fit)
    for text, ask in _questions(process):
        lines += ["", "[[question]]", f"text = {_value(text)}", f"ask = {_value(ask)}"]
    return "\n".join(lines) + "\n"


def _value(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, Fraction):
        return _value(str(value) if value else 0)
    if isinstance(value, str):  # JSON's escapes are TOML's too; it leaves only DEL, and bytes that were no text
        return json.dumps(value.encode(errors="replace").decode(), ensure_ascii=False).replace("\x7f", "\\u007f")
    return json.dumps(value)


def _parametric(kind: str, fit: Fit) -> Iterator[str]:
    yield "[parameters]"
    for name, error in fit.standard_errors.items():
        estimate = fit.estimates[name]
        yield f"{name} = {_value(estimate)}  # " + (
            "not settled" if math.isnan(error) else f"standard error {error:.3g}"
        )
    yield from ("", "[model.X]", f"type = {_value(kind)}")
    for name, value in fit.arguments.items():
        if name == "gap":
            value = f"{value.partition('(')[0]}({', '.join(fit.estimates)})"
        yield f"{name} = {_value(name if name in fit.estimates else value)}"


def _chain(kind: str, fit: Fit) -> Iterator[str]:
    key = "rates" if "rates" in fit.arguments else "transitions"
    yield from ("[model.X]", f"type = {_value(kind)}")
    yield from (f"{name} = {_value(value)}" for name, value in fit.arguments.items() if name != key)
    yield from ("", f"[model.X.{key}]" + ("  # counts" if key == "transitions" else ""))
    moves, states = cast(ByMove, fit.estimates), [_value(_name(state)) for state in fit.arguments["states"]]
    weights, errors = fit.arguments[key][moves.rows, moves.columns], cast(ByMove, fit.standard_errors).numbers
    cells = zip(*(part.tolist() for part in (moves.rows, moves.columns, weights, moves.numbers, errors)), strict=True)
    for origin, group in itertools.groupby(cells, lambda cell: cell[0]):
        row = list(group)
        yield f"# {', '.join(with_error(value, error) for *_, value, error in row)}"
        yield f"{states[origin]} = {{ {', '.join(f'{states[to]} = {weight:.15g}' for _, to, weight, *_ in row)} }}"


def _questions(process: Any) -> Iterator[tuple[str, str]]:
    if isinstance(process, Chain):
        yield from _about_a_chain(process)
    elif isinstance(process, Hawkes):
        horizon = f"{10 / process.fitted.estimates['baseline']:.1g}"
        yield f"The mean number of events by the time {horizon}.", f"E(X[{horizon}])"
    elif isinstance(process, Counting):
        yield "The mean time to the first event.", "E(X.arrival(1))"
    else:
        yield "The mean, one unit of time on.", "E(X[1])"
        yield "The standard deviation then.", "sqrt(Var(X[1]))"


def _about_a_chain(chain: Any) -> Iterator[tuple[str, str]]:
    yield "Is every state reached from every other?", "X.is_irreducible()"
    states = chain.fitted.arguments["states"]
    if len(states) > _MOST_STATES_ASKED_ABOUT:
        return
    if chain.is_irreducible():
        for state in filter(_literal, states):
            yield f"The long-run share of {_name(state)}.", f"X.stationary().pmf({_literal(state)})"
    elif "start" in chain.fitted.arguments:
        for state in filter(_literal, chain.absorbing_states()):
            yield f"The chance of ending in {_name(state)}.", f"P(X.hits({_literal(state)}) < oo)"


def _name(state: Any) -> str:
    return state if isinstance(state, str) else brief(number(state))


def _literal(state: Any) -> str | None:
    """A state as a formula writes it. A label with both kinds of quote cannot be written."""
    if not isinstance(state, str):
        return _name(state)
    return next((f"{quote}{state}{quote}" for quote in "'\"" if quote not in state and state.isprintable()), None)
