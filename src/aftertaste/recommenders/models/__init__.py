"""The recommenders that have a name."""
