"""A process, however it was built: what can be read from it, made of it, and asked of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self, overload

import sympy
from sympy import Expr, S, oo

from procs.display.expressions import process_markdown, process_repr
from procs.errors import ModelError, UsageError
from procs.formulas.nodes import (
    AllOf,
    AtMost,
    Condition,
    Equal,
    Extreme,
    Less,
    Not,
    Point,
    Where,
    components,
    is_condition,
    is_whole,
    opposite,
    truth,
)
from procs.formulas.operations import is_list
from procs.formulas.requirements import Requirement, whole
from procs.formulas.symbols import TIME, State
from procs.formulas.trees import contains, find, split_sum
from procs.language import martingales, questions, rules, starts
from procs.language.expressions import Expression, expression, resolved
from procs.language.martingales import Stopping
from procs.language.variables import RandomVariable, StoppingTime, Valued, variable
from procs.laws.draw import Draw
from procs.model import monitors
from procs.model.dynamics import World
from procs.model.monitors import First, Monitor, Observation, Previous, Stopped, at, is_random, is_stopping, latest

if TYPE_CHECKING:
    from procs.language.answers import Answer
    from procs.language.paths import Paths

PLOT_ITS_PATHS = "only a chain with few states has a diagram. For paths, use X.sample(until=...).plot()."


class Process(Valued):
    """A value at every time. Two processes are independent unless they were built from the same instance."""

    _rank = 4
    _noun = "a process"
    _members: ClassVar[tuple[str, ...]] = (
        *("time", "stop", "expect", "map", "running_max", "running_min", "integral", "sums", "means", "previous"),
        *("starting_at", "hits", "exits", "returns", "sees"),
        *("drift", "is_martingale", "compensated", "martingales", "optional_stopping"),
    )

    @classmethod
    def _of(
        cls, formula: Expr, world: World, labels: tuple[Any, ...] | None = None, fields: tuple[str, ...] = ()
    ) -> Any:
        if world.is_mixed:
            raise ModelError(
                "one of these processes moves in discrete time and another in continuous time; they do not mix."
            )
        return Process._bare(formula, world, labels, fields)

    def __repr__(self) -> str:
        return process_repr(type(self).__name__, self.formula, self.world)

    def _repr_latex_(self) -> None:
        """A rule takes more than one formula, so a notebook is to use the Markdown."""

    def _repr_markdown_(self) -> str:
        return process_markdown(type(self).__name__, self.formula, self.world)

    def _as_constant(self) -> Expression:
        raise ModelError("a process has a value at each time. Say which, as in X[3] or X[T].")

    def _each(
        self, change: Callable[[Expr], Expr], world: World | None = None, kind: type[Expression] | None = None
    ) -> Any:
        """The change applied to each coordinate, with labels and names kept."""
        parts = [change(part) for part in components(self.formula)]
        formula = Point(*parts) if isinstance(self.formula, Point) else parts[0]
        return (kind or Process)._of(formula, world or self.world, self.labels, self.fields)

    def _numeric(self, method: str) -> Process:
        if self.labels is not None:
            raise ModelError(
                f"{method}() needs numbers, and these states are labels. Use map(), or a condition such as X == 'a'."
            )
        return self

    @property
    def _begins(self) -> Expr:
        """1 for draws, which have no value at time 0, and for their means. Their sums start from 0."""
        late = {
            x for source in self.world.behind(self.formula).sources if source.begins_late for x in source.coordinates
        }
        is_a_mean = any(power.exp.is_negative and power.base.has(TIME) for power in find(sympy.Pow, self.formula))
        is_bare = not late.isdisjoint(find(State, self.formula, skip=monitors.Summed))
        return sympy.Integer(is_bare or (bool(late) and is_a_mean))

    @property
    def _own_stop(self) -> Expr:
        """The time at which all of it stops, or oo."""
        parts = find(State | Monitor, self.formula, skip=Stopped)
        times = {part.args[1] if isinstance(part, Stopped) else oo for part in parts if not _only_watches(part)}
        return latest(*times) if times else oo

    def _time(self, name: str, value: Any) -> tuple[Expr, World]:
        """An argument that is a time of this process, and the world with that time's sources and requirements."""
        value = resolved(value)
        time = first(value) if isinstance(value, Process) else variable(name, value)
        world, when = World.join([self.world, time.world]), time.formula
        for part in when.args if isinstance(when, Extreme) else (when,):
            if part is not oo and not contains(part, Observation):
                world = world.requiring(self._requirements_of_time(name, part))
        if is_random(when) and not self.world.is_continuous:
            _require_whole(name, when, world)
            delay = split_sum(when, find(Observation | Draw, when))[0]
            world = world.requiring([whole(f"what is added to {name}", delay)])
        return when, world

    def _requirements_of_time(self, name: str, time: Expr) -> list[Requirement]:
        need = "be at least 1, since the first draw is X[1]" if self._begins else "not be negative"
        requirements = [Requirement(name, time, AtMost(self._begins, time), need)]
        if not self.world.is_continuous:
            requirements.append(Requirement(name, time, is_whole(time), "be a whole number of steps"))
        return requirements

    @overload
    def __getitem__(self, time: list[Any] | tuple[Any, ...] | range) -> list[RandomVariable]: ...

    @overload
    def __getitem__(self, time: float | str | Expression) -> RandomVariable: ...

    @overload
    def __getitem__(self, time: Any) -> Any: ...

    def __getitem__(self, time: Any) -> Any:
        """The value at a number, a symbol, a stopping time, an independent random time or `oo`; or a list of values."""
        if isinstance(time, slice):
            raise ModelError("give a list of times, as in X[range(1, 5)], not a slice.")
        time = resolved(time)
        if is_list(time):
            return [self[one] for one in time]
        when, world = self._time("the time", time)
        return self._each(lambda part: at(part, when), world, RandomVariable)

    @property
    def time(self) -> Process:
        """The clock, as a process."""
        return Process._of(TIME, self.world)

    def stop(self, when: Any) -> Process:
        """The process that stays where it is from a stopping time, a condition such as `X >= 10`, or a number."""
        time, world = self._time("the time to stop", when)
        if not is_stopping(time):
            raise ModelError(
                "a process can stop only at a stopping time that is made of numbers and first times, by sums, minima "
                "and maxima. This one needs to know the future, or has another form."
            )
        return self._each(lambda part: part if time is oo else Stopped(part, time), world)

    def expect(self, f: Any = None, at: Any = None) -> Answer:
        """The mean of f of the process at a time, which for a stopped process is by default its own."""
        return self._expectation(f, at).solve()

    def _expectation(self, f: Any = None, at: Any = None) -> questions.Question:
        if at is None:
            if self._own_stop is oo:
                raise ModelError("expect() needs at=, unless the process has been stopped.")
            at = RandomVariable._of(self._own_stop, self.world)
        return questions.E((self if f is None else self.map(f))[at])

    def _member(self, name: str) -> Any:
        # In a formula the question is left unanswered, so that a spec can choose the method and check it.
        return self._expectation if name == "expect" else super()._member(name)

    def sample(
        self,
        until: Any = None,
        paths: int = 1,
        seed: int | None = None,
        times: Sequence[float] | None = None,
        dt: Any = None,
        workers: int | None = None,
        on: Any = None,
    ) -> Paths:
        """Simulated paths. A stopped process needs no `until`. `on` is a Dask client or "gpu"."""
        from procs.language.sampling import sample_process

        return sample_process(self, until, paths, seed, times, dt, workers, on)

    def plot(self, ax: Any = None) -> Any:
        """Only a chain has a picture of its own."""
        raise UsageError(PLOT_ITS_PATHS)

    def map(self, f: Any) -> Process:
        """f of the process: a formula in `x` (or the coordinates' names) and `t`, or a callable."""
        return rules.mapped(self, f)

    def _counted(self, part: Expr, missing: Expr) -> Expr:
        return Where(AtMost(1, TIME), part, missing) if self._begins else part

    def running_max(self) -> Process:
        """The greatest value so far, as a process."""
        return self._numeric("running_max")._each(lambda part: monitors.RunningMax(self._counted(part, -oo)))

    def running_min(self) -> Process:
        """The least value so far, as a process."""
        return self._numeric("running_min")._each(lambda part: -monitors.RunningMax(self._counted(-part, -oo)))

    def integral(self) -> Process:
        """The integral from 0. In discrete time, `X.integral()[n]` is X[0] + … + X[n − 1]."""
        if self._begins and not is_condition(self.formula):
            raise ModelError("a sequence of draws has no X[0], which integral() begins with. Use sums().")
        return self._numeric("integral")._each(monitors.Accumulated)

    def sums(self) -> Process:
        """X[1] + … + X[n]."""
        if self.world.is_continuous:
            raise ModelError("sums() is for discrete time. Use integral().")
        return self._numeric("sums")._each(monitors.Summed)

    def means(self) -> Process:
        """(X[1] + … + X[n]) / n."""
        return self.sums() / self.time

    def previous(self) -> Process:
        """The value before the latest step or jump; at first, the start."""
        return self._each(lambda part: Previous(part, part))

    def starting_at(self, start: Any) -> Self:
        """An independent copy from another start."""
        return starts.restarted(self, start)

    def hits(self, *values: Any, after: Any = 0) -> StoppingTime:
        """The first time at which the process equals one of the values."""
        if len(values) == 1 and is_list(values[0]) and not isinstance(self.formula, Point):
            values = tuple(values[0])
        if not values:
            raise ModelError("hits() needs at least one value.")
        return first(self.isin(values), after)

    def exits(self, low: Any, high: Any, after: Any = 0) -> StoppingTime:
        """The first time at which the process is at most `low` or at least `high`."""
        ends = [expression(end).formula for end in (low, high)]
        condition = (self._numeric("exits") <= low) | (self >= high)
        if not any(map(is_random, ends)):
            ordered = Requirement("in exits(low, high), high − low", ends[1] - ends[0], Less(*ends), "be above 0")
            condition = Process._of(condition.formula, condition.world.requiring([ordered]))
        return first(condition, after)

    def returns(self, after: Any = 0) -> StoppingTime:
        """The first time, after a step or a jump, at which the process is back at its start."""
        if self._begins:
            raise ModelError("a sequence of draws has no start to return to. Use hits().")
        home = AllOf(*(Equal(part, at(part, S.Zero)) for part in components(self.formula)))
        away = First(opposite(home), 0) if self.world.is_continuous else S.One
        time, world = self._time("after", after) if not _is_zero(after) else (S.Zero, self.world)
        return RandomVariable._of(First(home, latest(time, away)), world)

    def sees(self, pattern: Any, after: Any = 0) -> StoppingTime:
        """The first time at which a pattern of states is complete: a list, or a string of one-letter states."""
        if isinstance(pattern, str):
            letters = [letter for letter in pattern if not letter.isspace()]
            pattern = [pattern] if pattern in (self.labels or ()) else letters
        if not is_list(pattern) or not 0 < len(pattern) <= 100:
            raise ModelError("a pattern is a list of 1 to 100 states, or a string of one-letter states.")
        tests = [self == state for state in pattern]
        if any(map(is_list, tests)):
            raise ModelError("an item of this pattern is a list, and the states of this process are not.")
        matched = tests[0].formula
        for test in tests[1:]:
            matched = AllOf(test.formula, Previous(matched, 0))
        matched = truth(matched)
        return first(Process._of(matched, World.join(test.world for test in tests)), after)

    def drift(self) -> Expr:
        """The mean change in a step, or the mean rate of change, as a formula in the underlying state and `t`."""
        return martingales.drift(self)

    def is_martingale(self) -> bool:
        """Proved or disproved, with respect to the history of the underlying processes. An error if neither."""
        return martingales.verdict(self).holds

    def compensated(self) -> Process:
        """The process less its accumulated drift."""
        return martingales.compensated(self)

    def martingales(self) -> list[Process]:
        """The linear, quadratic and exponential martingales that can be made of it."""
        return martingales.classical(self)

    def optional_stopping(self, time: Any) -> Stopping:
        """Whether a hypothesis of the optional stopping theorem can be proved at this time, and which."""
        return martingales.optional_stopping(self, *self._time("the time", time))


def _require_whole(name: str, time: Expr, world: World) -> None:
    """For a random time of a process in discrete time."""
    bare = find(First, time, skip=sympy.floor | sympy.ceiling | Condition | Observation)
    if any(world.behind(part).is_continuous for part in bare):
        raise ModelError(f"{name} must be a whole number of steps, but it is continuous. Take its floor() or ceil().")


def _only_watches(part: Expr) -> bool:
    """A running maximum stops when what it watches does."""
    return isinstance(part, monitors.RunningMax)


def _is_zero(value: Any) -> bool:
    return isinstance(value, int | sympy.Integer) and value == 0


def first(condition: Any, after: Any = 0) -> StoppingTime:
    """The first time, at or after `after`, at which a condition on processes holds; `oo` if it never does."""
    condition = resolved(condition)
    if not isinstance(condition, Process) or not is_condition(condition.formula):
        raise ModelError("first() needs a condition on a process, such as X >= 10.")
    time, world = (S.Zero, condition.world) if _is_zero(after) else condition._time("after", after)
    if not is_stopping(time):
        raise ModelError("after= must be a number or a stopping time.")
    # With no value at time 0, a comparison is false there by itself. Only its negation needs holding back.
    begins = condition._begins if contains(condition.formula, Not) else S.Zero
    return StoppingTime._bare(First(condition.formula, latest(time, begins)), world)
