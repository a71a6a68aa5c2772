"""Formulas as machine code, through Numba. Importing any module here imports Numba, so callers do it on first use."""

from procs import interrupts

with interrupts.held():  # an import of Numba that is cut short cannot be repeated
    import numba  # noqa: F401
