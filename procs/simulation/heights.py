"""What a kernel does with a sampler's target."""

from __future__ import annotations

import attrs
import sympy
from sympy import oo

from procs.compiling.emitter import indented
from procs.compiling.loops import ListEmitter
from procs.formulas.logarithms import Exp
from procs.formulas.nodes import Maximum, Minimum, Select
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import find, mentions, rewriter, substitute
from procs.laws.continuous import Uniform
from procs.laws.draw import Draw
from procs.laws.sampling import Accept, Conditional, inside_support
from procs.simulation.program import Program

_FIRST_REACH, _MOST_VALUES = 64, 2**16


def with_heights_kept(program: Program) -> Program:
    """The logarithm of the target at the present point becomes a state, so a step evaluates the target once."""
    for accept in find(Accept, *program.step.values()):
        new, old = accept.logarithms
        if mentions(old, [TIME]) or not find(State, old):
            continue
        kept, at_start = State.new("log target"), substitute(old, program.begin)
        program = attrs.evolve(
            program,
            begin={**program.begin, kept: at_start},
            step={**program.step, kept: Select(accept, kept, new)},
            begin_checks=(*program.begin_checks, inside_support(at_start)),
            step_checks=tuple(check for check in program.step_checks if check.value != old),
        )
        quicker = Accept(accept.identity, accept.parameters[0], Exp(kept), accept.parameters[2])
        program = program.rewritten(rewriter({accept: quicker}.get))
    return program


def searched(emitter: ListEmitter, draw: Conditional) -> str:
    """A draw among the values near the present one. The window widens until its open ends hold no mass."""
    (low, high), present = draw.support(), draw.parameters[2]
    for earlier in find(Draw, draw.parameters[0], skip=Draw):  # these must not be drawn again as the window widens
        emitter.number(earlier)
    uniform, result = emitter.number(Uniform.fresh(0, 1)), emitter.named("-1.0")
    reach = emitter.named(emitter.number(sympy.Integer(_FIRST_REACH) if high - low >= _MOST_VALUES else oo))
    inner, width = emitter.block(f"{result}w"), sympy.Dummy(integer=True)
    inner.knowing({width: reach})
    first, last = Maximum(low, present - width), Minimum(high, present + width)
    count, weights = (
        inner.named(f"np.int64({inner.number(last)} - {inner.number(first)} + 1)"),
        emitter.inputs.reserve(_MOST_VALUES),
    )
    inner.lines.append(f"if not 0 < {count} <= {_MOST_VALUES}: {result} = np.nan; break")
    turn, value = inner.block(f"{result}k"), sympy.Dummy(integer=True)
    turn.knowing({value: turn.named(f"{inner.number(first)} + {result}k")})
    stored = f"store({weights}, {result}k, {turn.number(draw.log_weight(value))})"
    inner.lines += [f"for {result}k in range({count}):", *indented([*turn.lines, stored])]
    is_open = ", ".join(f"{inner.number(end)} != {inner.number(bound)}" for end, bound in ((first, low), (last, high)))
    position = inner.named(f"picked({weights}, {count}, {uniform}, {is_open})")
    found = f"if {position} != -1.0: {result} = {inner.number(first)} + {position}; break"
    emitter.lines += ["while True:", *indented([*inner.lines, found, f"{reach} *= 2.0"])]
    emitter.extra_cost += float(min(high - low + 1, 4 * _FIRST_REACH)) * (turn.cost + 1.5)
    return result
