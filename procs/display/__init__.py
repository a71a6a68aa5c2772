"""Answers, derivations and paths, as text and as pictures."""
