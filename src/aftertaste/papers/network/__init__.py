"""Patterns in who chose what: taste diversity and inter-similarity."""
