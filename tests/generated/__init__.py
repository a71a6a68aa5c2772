"""Random models and questions, each answered by procs's three routes and by an oracle that does not use procs."""
