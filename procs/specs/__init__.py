"""Spec files: the language as TOML. A spec is data, and reading one runs no code."""
