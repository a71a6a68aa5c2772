"""What users hold: processes, variables, questions and their answers."""
