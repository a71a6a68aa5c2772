"""Outcomes as JSON."""

from __future__ import annotations

import math
from typing import Any

import attrs
from sympy import Expr

from procs.display.documents import Text
from procs.display.numbers import decimal
from procs.formulas.numbers import to_float
from procs.formulas.printing import full_text
from procs.language.answers import Answer
from procs.specs.answering import Outcome, plain
from procs.specs.format import METHODS


def row(outcome: Outcome, checking: bool, explain: bool) -> dict[str, Any]:
    value, failed = plain(outcome.value), outcome.message is not None
    method = None if failed else method_of(outcome.value)
    has_formula = outcome.formula is not None
    result = {
        "file": str(outcome.spec.path),
        "ask": outcome.asked.ask,
        "method": method,
        "value": _value(value),
        "exact": _exact(plain(outcome.formula) if has_formula else value) if has_formula or method == "exact" else None,
        "error": None if failed else _error(outcome.value),
        "message": outcome.message,
    }
    simulated = outcome.check.simulated if outcome.check is not None else None
    if checking:
        result |= {
            "verdict": None if outcome.check is None else outcome.check.verdict,
            "reason": None if outcome.check is None else outcome.check.reason,
            "simulated": simulated and _value(simulated.value),
            "standard_error": simulated and simulated.error,
        }
    if (seeded := simulated or outcome.value) is not None and getattr(seeded, "seed", None) is not None:
        result["seed"] = seeded.seed
        if seeded.estimate and seeded.estimate.mixing:
            result |= {name: _value(value) for name, value in attrs.asdict(seeded.estimate.mixing).items()}
    if explain:
        result["explanation"] = derivation(outcome)
    return result


def derivation(outcome: Outcome) -> str | None:
    return Text()(outcome.derivation) or None


def method_of(value: Any) -> str:
    """The least exact that any part of a value needed."""
    if isinstance(value, list):
        return max(map(method_of, value), key=METHODS.index, default="exact")
    return value.method if isinstance(value, Answer) else "numeric" if isinstance(value, float) else "exact"


def _error(value: Any) -> float:
    if isinstance(value, list):
        return max(map(_error, value), default=0.0)
    return value.error if isinstance(value, Answer) else 0.0


def _value(value: Any) -> Any:
    if isinstance(value, list):
        return [_value(item) for item in value]
    if isinstance(value, Expr):
        if not value.is_number:
            return None
        if value.is_Integer and abs(value) < 2**53:
            return int(value)
        return to_float(value) if math.isfinite(to_float(value)) else decimal(value, 17)
    return decimal(value) if isinstance(value, float) and not math.isfinite(value) else value


def _exact(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_exact, value))}]"
    return repr(str(value)) if isinstance(value, str) else full_text(value)
