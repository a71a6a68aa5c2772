"""Exact answers. Each method reads the structure of a question, and solves it or declines with a reason."""
