"""A process in which chance has no part, as a walk has at p = 1 and a diffusion at volatility 0."""

from __future__ import annotations

import sympy
from sympy import Expr, S, oo

from procs.errors import Undefined
from procs.exact.facts import DrawnValue
from procs.exact.field import simplified
from procs.exact.integrals import at_end
from procs.exact.methods.first_times import on_one_branch
from procs.exact.solver import NotMine, Solver
from procs.exact.thresholds import isolated
from procs.formulas.nodes import FALSE, AllOf, AnyOf, AtMost, Comparison, Equal, Less, Maximum, Node
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, linear_parts, mentions, rewrite, spell_out, substitute
from procs.laws.averaging import outcomes
from procs.laws.draw import Draw
from procs.model.dynamics import Flow, Source, World
from procs.model.messages import MAY_NEVER_COME
from procs.model.monitors import Accumulated, At, First, InTheLimit, Monitor, Observation, RunningMax
from procs.model.normal_form import Before


def along_a_known_path(solver: Solver, value: Expr, world: World) -> Expr:
    """The path is a formula in the time, so a first time is the root of an equation."""
    wanted = First | RunningMax | InTheLimit if world.is_continuous else First | RunningMax
    if not contains(value, wanted) or not all(map(_is_certain, world.sources)) or world.is_mixed:
        raise NotMine
    if any(contains(seen, Draw) for seen in find(Observation, value)):
        raise NotMine
    solver.note("Chance has no part in the path, so it is a formula in the time.")
    result = solver.facts.at_infinity(_Path(solver, world).read(value))
    if result is S.NaN:
        raise Undefined(MAY_NEVER_COME)
    return solver.mean(result, world)


def _is_certain(source: Source) -> bool:
    flow = source.dynamics
    if isinstance(flow, Flow):
        chances = [*(jump.rate for jump in flow.jumps), *(loading for row in flow.noise for loading in row)]
        start = dict(zip(source.coordinates, source.start or (), strict=False))
        is_still = all(substitute(formula, start) == 0 for formula in (*flow.drift, *chances))
        is_smooth = not flow.scheduled and (is_still or all(chance == 0 for chance in chances))
        return is_smooth and not find(Draw, *flow.drift, *(source.start or ()))
    ways = outcomes(source.formulas, 64)
    return len(ways) == 1 and not find(Draw, *ways[0][1])


class _Path:
    def __init__(self, solver: Solver, world: World) -> None:
        self.solver, self.world = solver, world
        self.time = DrawnValue("t", nonnegative=True, integer=not world.is_continuous or None)

    def read(self, value: Expr) -> Expr:
        def rule(node: Expr) -> Expr | None:
            if isinstance(node, Before):
                return Less(*map(self.read, node.args))
            if isinstance(node, First):
                return self.first(self.in_time(node.args[0]), self.read(node.args[1]))
            if isinstance(node, InTheLimit):
                return self.at_last(node.args[0])
            if isinstance(node, At):
                moment = on_one_branch(self.solver, spell_out(self.read(node.args[1]), lambda _: True))
                return S.NaN if moment is oo else substitute(self.in_time(node.args[0]), {self.time: moment})
            return None

        return rewrite(value, rule)

    def in_time(self, process: Expr) -> Expr:
        def rule(node: Expr) -> Expr | None:
            if isinstance(node, RunningMax):
                inner = self.one_way(node.args[0])
                return Maximum(substitute(inner, {self.time: S.Zero}), inner)
            if node == TIME:
                return self.time
            if isinstance(node, State) or (isinstance(node, Accumulated) and not contains(node, First | RunningMax)):
                path = self.solver.mean(At(node, self.time), self.world)
                self.solver.forget(self.time)
                return path
            if isinstance(node, Monitor | Observation):
                raise NotMine
            return None

        return rewrite(process, rule)

    def one_way(self, process: Expr) -> Expr:
        """The path of a process that never turns back."""
        path = self.in_time(process)
        slope = sympy.factor_terms(sympy.expand(path.diff(self.time)))
        signs = self.solver.facts.signs
        if contains(path, Node | sympy.tan) or signs(slope.as_independent(self.time, as_Add=False)[1]) >= {-1, 1}:
            raise NotMine
        powers = (power.args for power in find(sympy.Pow, path) if power.base.has(self.time))
        if any(signs(base) not in ({1}, {-1}) and -1 in signs(exponent) for base, exponent in powers):
            raise NotMine  # at a pole it leaps back, though its slope keeps one sign
        return path

    def at_last(self, process: Expr) -> Expr:
        if isinstance(process, RunningMax):
            path = self.one_way(process.args[0])
            return Maximum(substitute(path, {self.time: S.Zero}), at_end(self.solver, path, self.time, oo, -1))
        for source in self.world.sources:
            flow = source.dynamics
            if source.coordinates == (process,) and isinstance(flow, Flow) and not mentions(flow.drift[0], [TIME]):
                return self.resting_place(process, self.solver.mean(At(process, 0), self.world), flow.drift[0])
        if (limit := at_end(self.solver, self.one_way(process), self.time, oo, -1)).is_infinite:
            raise NotMine
        return limit

    def resting_place(self, x: Expr, start: Expr, drift: Expr) -> Expr:
        """A flow on a line goes to the first zero of its drift that lies ahead."""
        facts = self.solver.facts
        if (way := facts.sign(substitute(drift, {x: start}))) == 0:
            return start
        lines = [linear_parts(one.as_base_exp()[0], [x]) for one in sympy.Mul.make_args(simplified(drift))]
        if None in lines or not drift.is_polynomial(x):
            raise NotMine
        self.solver.nonzero(*(line[0][x] for line in lines if line and line[0]))
        zeros = (-line[1] / line[0][x] for line in lines if line and line[0])
        if not (ahead := [zero for zero in zeros if facts.holds(Less(0, way * (zero - start)))]):
            raise NotMine
        return (min if way > 0 else max)(ahead, key=facts.order)

    def first(self, condition: Expr, after: Expr) -> Expr:
        """The least of the moments at which a comparison can change, and at or just after which the condition holds."""
        facts, time = self.solver.facts, self.time
        tests = [test for test in find(Comparison, condition) if test.has(time)]
        if any(part.has(time) for test in tests for part in find(Node, *test.args)):
            raise NotMine
        condition = substitute(condition, {test: self.solved(test) for test in tests})
        levels = {test: test.args[test.args[0] == time] for test in find(Comparison, condition) if time in test.args}
        if self.world.is_continuous:
            moments = [after, *levels.values()]
            soon = {
                test: FALSE if isinstance(test, Equal) else (Less if test.args[0] == time else AtMost)(*test.args)
                for test in levels
            }
            condition = AnyOf(condition, substitute(condition, soon))
        else:
            moments = [after, *(sympy.floor(level) + extra for level in levels.values() for extra in (0, 1))]
        best = oo
        for moment in dict.fromkeys(moments) if after is not oo else ():
            if facts.holds(AllOf(AtMost(after, moment), Less(moment, best), substitute(condition, {time: moment}))):
                best = moment
        return best

    def solved(self, test: Comparison) -> Expr:
        """With the time alone on one side, and each choice that the parameters make already made."""
        solution = isolated(test, self.time, self.solver.facts)
        while choices := [one for one in find(Comparison, solution) if not one.has(self.time)]:
            solution = substitute(solution, {choices[0]: sympy.Integer(self.solver.facts.holds(choices[0]))})
        return solution
