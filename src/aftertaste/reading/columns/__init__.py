"""Which column plays which part, and what its values mean."""
