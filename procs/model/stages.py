"""A system as a graph to explore: the form that the exact and the numeric finite-state methods share.

A node is a value of the steering states together with a monomial in the rewards. Its mass at any time is the mean of
that monomial on the paths that are then in that state, and a move carries mass between nodes linearly.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import attrs
import sympy
from sympy import Expr, S

from procs.errors import Declined, ModelError
from procs.formulas.nodes import TRUE, AtMost, Equal, Less, Where
from procs.formulas.requirements import Requirement
from procs.formulas.sizes import written_size
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, linear_parts, mentions, rewrite, substitute
from procs.laws.averaging import Averager
from procs.laws.draw import Draw
from procs.laws.guards import Guarded, draw_requirements, guarded_draws
from procs.laws.lattice import Binomial
from procs.model.dynamics import Flow, Formulas, Stepping, World
from procs.model.lowering import lower_processes
from procs.model.monitors import Previous
from procs.model.phases import NoLater, Phase, numerically, phases, with_switches
from procs.model.rewards import Monomial, Shrink, coefficient, degree, monomials, reward_states
from procs.model.system import JUMPED, Slot, System

Transfer = Mapping[tuple[int, int], Expr]  # from one monomial to another, by their numbers
_MOST_MONOMIALS, _LARGEST_RULE = 60, 10**6


class Move(NamedTuple):
    rate: Expr  # 1 in discrete time
    draws: Sequence[Guarded]
    to: Formulas
    transfer: Transfer
    checks: Sequence[Requirement]  # over the state and the draws

    def checks_after(self, count: int) -> list[Requirement]:
        """Those that can be made once this many of the draws are, and no sooner."""
        draws = [guarded.draw for guarded in self.draws]

        def needs(check: Requirement) -> int:
            return max((draws.index(draw) + 1 for draw in find(Draw, check.holds, check.value)), default=0)

        return [check for check in self.checks if needs(check) == count]


class Stage(NamedTuple):
    length: Expr
    entry: Move | None  # made once, as the stage begins
    moves: Sequence[Move]
    growth: Transfer  # in continuous time: the rate at which mass passes between the monomials of one state
    done: Expr
    ended: Expr  # done, or never to be
    payoff: Formulas  # the output's coefficient for each monomial


@attrs.frozen
class Staged:
    system: System
    states: tuple[State, ...]
    rewards: tuple[State, ...]
    monomials: tuple[Monomial, ...]
    begin: Move
    stages: tuple[Stage, ...]
    clock: State | None  # the time, if it is one of the states and the rates change with it between jumps


def staged(
    system: System, no_later: NoLater, with_rewards: bool = True, whole_state: bool = False, with_clock: bool = False
) -> Staged:
    """`system` has one output. `whole_state` keeps the coordinates that nothing reads, and `with_clock` allows rates
    that follow the time.
    """
    if isinstance(system.dynamics, Flow) and system.dynamics.noise:
        raise Declined("")
    if sum(map(written_size, system.dynamics.formulas)) > _LARGEST_RULE:
        raise Declined("each draw of its step depends on so many earlier ones that its outcomes cannot be listed")
    system = with_switches(_with_discounts(system, no_later) if with_rewards else system)
    system = attrs.evolve(system, dynamics=_coarsened(system.dynamics))
    (output,) = system.outputs
    steps = _steps(system)
    speeds = _speeds(system)
    steering = [system.settled, *(rate for rate, _ in steps)]
    steering += [parameter for _, new in steps for draw in find(Draw, *new.values()) for parameter in draw.parameters]
    changes = [*([new for _, new in steps] or [_at_rest(system)]), speeds]
    read = (
        [s for s in system.states if s not in system.meanings]
        if whole_state
        else _read(system, [output, *steering], changes)
    )
    kept = [{state: new[state] for state in read if state in new} for new in changes]
    # A value that is missing at first has no moments.
    lagged = [state for state in read if isinstance(system.meanings.get(state), Previous)]
    steering += [state for state in lagged if system.initial()[state] is S.NaN]
    rewards = reward_states(read, kept, steering, output) if with_rewards else []
    states = tuple(state for state in read if state not in rewards)
    clock = next((s for s in states if with_clock and s in system.moving and system.meanings.get(s) == TIME), None)
    landings = [value for new in kept[:-1] for state, value in new.items() if state != clock and state in states]
    if clock is not None and mentions(sympy.Tuple(output, system.settled, *landings), [clock]):
        clock = None
    if (system.deadlines and system.is_continuous) or any(
        state in system.moving and (state in states or state not in speeds) for state in read if state != clock
    ):
        raise Declined("a quantity that it depends on changes continuously")
    if any(mentions(speeds[state], [state]) for state in rewards if state in speeds):
        raise Declined("a quantity that it depends on grows geometrically")
    powers = monomials(len(rewards), degree(output, rewards, set()))
    if len(powers) > _MOST_MONOMIALS:
        raise Declined("it needs too many joint moments")
    builder = _Builder(states, rewards, powers)
    begin = builder.move(S.One, system.initial(), draw_requirements(system.initial().values()))
    return Staged(
        system, states, tuple(rewards), tuple(powers), begin, tuple(map(builder.stage, phases(system, no_later))), clock
    )


def staged_whole(world: World) -> Staged:
    """A world's one source by itself, for ever, with every coordinate kept."""
    (source,) = world.sources
    system = lower_processes([sympy.Add(*source.coordinates)], world)
    if mentions(sympy.Tuple(*system.dynamics.formulas), [TIME, *system.meanings]):
        raise ModelError(
            "this chain's rule depends on the time or on a random parameter, so it has no single transition matrix."
        )
    return staged(system, numerically, with_rewards=False, whole_state=True)


def _coarsened(dynamics: Stepping | Flow) -> Stepping | Flow:
    """A continuous draw that is only compared, once, with a threshold is a coin with the chance that its cdf gives."""
    coins: dict[Expr, Expr] = {}
    for test in find(Less | AtMost, *dynamics.formulas):
        for draw in (one for one in find(Draw, test) if one.is_fresh and not one.is_lattice):
            line = linear_parts(test.gap, [draw])
            elsewhere = any(
                mentions(substitute(formula, {test: sympy.Dummy()}), [draw]) for formula in dynamics.formulas
            )
            if line and not elsewhere and (slope := line[0][draw]).is_number and not contains(line[1], Draw):
                below = draw.cdf(-line[1] / slope)
                coins |= {} if below is None else {test: Equal(Binomial.fresh(1, below), int(bool(slope > 0)))}
    return dynamics.rewritten(lambda formula: substitute(formula, coins))


def _steps(system: System) -> list[tuple[Expr, dict[State, Expr]]]:
    if isinstance(system.dynamics, Flow):
        return [(jump.rate, system.after_move(jump.to)) for jump in system.dynamics.jumps]
    return [(S.One, system.after_move(system.dynamics.following))]


def _at_rest(system: System) -> dict[State, Expr]:
    """Each state after an instant at which nothing jumps."""
    return system.updated({state: state for state in (*system.coordinates, TIME)}, {JUMPED: S.Zero})


def _speeds(system: System) -> dict[State, Expr]:
    if not isinstance(system.dynamics, Flow):
        return {}
    return {
        state: speed
        for state, speed in zip(system.coordinates, system.dynamics.drift, strict=True)
        if state in system.moving
    }


def _read(system: System, formulas: Sequence[Expr], moves: Sequence[Mapping[State, Expr]]) -> list[State]:
    """The states whose values are ever needed."""
    needed: set[State] = set()
    while found := set(find(State, *formulas)) - needed - {TIME}:
        needed |= found
        formulas = [move[state] for move in moves for state in found if state in move]
    return [state for state in system.states if state in needed]


def _with_discounts(system: System, no_later: NoLater) -> System:
    """z**(a sum along the path), for z up to 1, is a reward of its own: the product of z**(each term)."""
    gains = {slot.symbol: slot.update - slot.symbol for slot in system.slots if slot.start == 0}
    added: list[Slot] = []

    def rule(node: Expr) -> Expr | None:
        base, exponent = node.as_base_exp()
        scale, rest = exponent.as_independent(*find(State, exponent), as_Add=False)
        total = rest.args[1] if isinstance(rest, Where) else rest
        if total not in gains or contains(base, State):
            return None
        factor = base**scale
        if mentions(gains[total], [total]) or not gains[total].is_nonnegative:
            return None
        if not (no_later(S.Zero, factor) and not no_later(S.One, factor)):
            return None
        product = State.new(str(node))
        added.append(Slot(product, S.One, product * Shrink(factor ** gains[total])))
        if not isinstance(rest, Where):
            return product
        return Where(rest.args[0], product, S.Zero if rest.args[2] is S.Infinity else factor ** rest.args[2])

    outputs = tuple(rewrite(output, rule) for output in system.outputs)
    return attrs.evolve(system, outputs=outputs, slots=(*system.slots, *added))


@attrs.frozen
class _Builder:
    states: tuple[State, ...]
    rewards: list[State]
    powers: list[Monomial]

    def transfer(self, images: Sequence[Expr]) -> dict[tuple[int, int], Expr]:
        """`images` is what each monomial becomes, as a polynomial in the old rewards."""
        pairs = (
            ((old, new), coefficient(image, self.rewards, source))
            for new, image in enumerate(images)
            for old, source in enumerate(self.powers)
            if sum(source) <= sum(self.powers[new])
        )
        return {key: value for key, value in pairs if value != 0}

    def monomial(self, powers: Monomial, values: Mapping[State, Expr]) -> Expr:
        return sympy.Mul(
            *(values.get(state, state) ** power for state, power in zip(self.rewards, powers, strict=True) if power)
        )

    def move(self, rate: Expr, new: Mapping[State, Expr], checks: Sequence[Requirement]) -> Move:
        new = {state: value.replace(Shrink, lambda factor: factor) for state, value in new.items()}
        to = tuple(new[state] for state in self.states)
        steering = set(find(Draw, *to))
        # A draw that only adds to a reward is averaged by its moments, so it may be continuous.
        transfer = {
            key: Averager()(value, lambda draw: draw not in steering and draw.finite_values(2) is None)
            for key, value in self.transfer([self.monomial(powers, new) for powers in self.powers]).items()
        }
        draws = guarded_draws([*to, *transfer.values()])
        known = {*self.states, *(guarded.draw for guarded in draws)}
        testable = [
            one
            for one in checks
            if one.holds is not TRUE and known.issuperset(find(State | Draw, one.holds, one.value))
        ]
        return Move(rate, draws, to, transfer, testable)

    def stage(self, phase: Phase) -> Stage:
        system = phase.system
        checks = system.requirements()
        on_draws = [one for one in checks if find(Draw, one.holds, one.value)]  # the others are made once in a state
        moves = [self.move(rate, new, on_draws if k else checks) for k, (rate, new) in enumerate(_steps(system))]
        entry = None
        if phase.entry is not system:
            entry = self.move(S.One, _at_rest(phase.entry), ())
        speeds = {state: speed for state, speed in _speeds(system).items() if state in self.rewards}
        own = [self.monomial(powers, {}) for powers in self.powers]
        growth = self.transfer([sympy.Add(*(m.diff(state) * speed for state, speed in speeds.items())) for m in own])
        payoff = tuple(coefficient(system.outputs[0], self.rewards, powers) for powers in self.powers)
        return Stage(phase.length, entry, moves, growth, system.done, system.settled, payoff)
