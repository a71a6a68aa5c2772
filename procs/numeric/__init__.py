"""Deterministic answers in floating point, each with a bound on its error.

Importing a module here imports Numba and SciPy.
"""
