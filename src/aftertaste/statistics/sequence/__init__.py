"""Patterns in the order of choices: memory, durations and gaps."""
