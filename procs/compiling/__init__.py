"""Formulas as machine code, through Numba. Importing any module here imports Numba, so callers do it on first use."""
