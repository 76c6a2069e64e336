"""Which pairs of items, or of users, go together beyond chance: a validated projection."""
