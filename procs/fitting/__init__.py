"""Estimators by maximum likelihood. Each takes arrays, and returns a plain record."""
