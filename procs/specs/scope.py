"""What the names in a spec mean, for one set of parameter values."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Mapping
from decimal import Decimal
from typing import Any

import sympy

from procs import montecarlo
from procs.errors import FormulaError, ProcsError, SpecError, exhaustion_as, suggestion
from procs.formulas.numbers import number
from procs.formulas.reading import Text, read
from procs.formulas.sizes import require_few_items
from procs.language.expressions import VOCABULARY, Expression
from procs.processes import catalogue
from procs.specs.format import Spec

_DEEPEST = 50
PUBLIC = catalogue.PUBLIC | montecarlo.PUBLIC


class Scope:
    """Each name is evaluated once, when it is first used."""

    def __init__(self, spec: Spec, settings: Mapping[str, Any], symbolic: Collection[str] = ()) -> None:
        known = [*spec.parameters, *spec.unknowns]
        for name in (*settings, *symbolic):
            if name not in known:
                raise SpecError(f"there is no parameter {name!r}.{suggestion(str(name), known)}")
        self.spec, self.parameters = spec, {**spec.parameters, **settings}
        symbols = [*symbolic, *(name for name in spec.unknowns if name not in settings)]
        self.values: dict[str, Any] = {name: sympy.Symbol(name) for name in symbols}
        self.open: list[str] = []
        self.placed: ProcsError | None = None  # the latest error that has been told where in the spec it arose
        self.folder = spec.path.parent  # where the files that it names are

    def defines(self, name: str) -> bool:
        return any(name in names for names in (self.parameters, self.spec.models, self.spec.definitions, self.values))

    def function(self, name: str) -> Callable[..., Any]:
        functions = VOCABULARY | PUBLIC
        if name not in functions:
            mix_up = (
                f" {name} is not a function; a value at a time is written {name}[...]." if self.defines(name) else ""
            )
            raise FormulaError(f"there is no function {name}().{mix_up or suggestion(name, functions)}")
        return functions[name]

    def value(self, name: str) -> Any:
        if name in self.values:
            return self.values[name]
        if not self.defines(name):
            if name in VOCABULARY | PUBLIC:
                raise FormulaError(
                    f"{name} has no value here. Give it one under [parameters], or call it: {name}(...)."
                )
            raise FormulaError(
                f"nothing is called {name!r}.{suggestion(name, self.spec.names)} (A label goes in quotes.)"
            )
        if name in self.open:
            raise SpecError(
                f"these depend on each other in a circle: {' → '.join([*self.open[self.open.index(name) :], name])}."
            )
        if len(self.open) > _DEEPEST:
            raise SpecError(f"definitions can build on each other at most {_DEEPEST} deep.")
        self.open.append(name)
        try:
            with exhaustion_as():
                self.values[name] = self._evaluate(name)
        except ProcsError as error:
            if error is not self.placed:  # the innermost name is the one to mend
                self.placed = type(error)(f"in {self._place_of(name)}: {error}")
            raise self.placed from None
        finally:
            self.open.pop()
        return self.values[name]

    def _place_of(self, name: str) -> str:
        if name in self.spec.models:
            return f"[model.{name}]"
        return f"[define] {name}" if name in self.spec.definitions else f"[parameters] {name}"

    def _evaluate(self, name: str) -> Any:
        if name in self.spec.models:
            return self._model(self.spec.models[name])
        return self.evaluated(self.parameters[name] if name in self.parameters else self.spec.definitions[name])

    def evaluated(self, value: Any) -> Any:
        """A TOML value in which every string is a formula."""
        if isinstance(value, str):
            return read(value, self)
        if not isinstance(value, list | dict):
            return value if isinstance(value, bool) else number(self.argument(value))
        stated = list(value.values()) if isinstance(value, dict) else value
        items = list(map(self.evaluated, stated))
        require_few_items([item for item, one in zip(items, stated, strict=True) if _is_built(item, one)])
        return items if isinstance(value, list) else dict(zip((Text(key, self) for key in value), items, strict=True))

    def argument(self, value: Any) -> Any:
        """A TOML value as Python would have passed it. Whoever takes a string decides if it is a label or a formula."""
        if isinstance(value, list):
            return [self.argument(item) for item in value]
        if isinstance(value, dict):
            return {Text(key, self): self.argument(item) for key, item in value.items()}
        if isinstance(value, Decimal) and (not value.is_finite() or abs(value.adjusted()) < 300):
            return float(value)
        return Text(value, self) if isinstance(value, str) else value

    def _model(self, table: Mapping[str, Any]) -> Any:
        kinds = {
            name: kind
            for name, kind in (VOCABULARY | PUBLIC).items()
            if inspect.isclass(kind) and issubclass(kind, Expression)
        }
        name, arguments = table["type"], {key: self.argument(value) for key, value in table.items() if key != "type"}
        if name not in kinds:
            raise SpecError(f"there is no type {name!r}.{suggestion(name, kinds)}")
        accepted = inspect.signature(kinds[name]).parameters
        for key in arguments:
            if key not in accepted:
                raise SpecError(f"{name} has no key {key!r}.{suggestion(key, accepted)}")
        if missing := [key for key, one in accepted.items() if one.default is one.empty and key not in arguments]:
            raise SpecError(f"{name} needs {' and '.join(missing)}.")
        return kinds[name](**arguments)


def _is_built(value: Any, stated: Any) -> bool:
    """Whether this is a list or a table that a formula gave, and so may be far longer than its text."""
    return isinstance(stated, str) and isinstance(value, list | dict)
