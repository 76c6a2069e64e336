"""Which column has which role (user, item, rating, time or session), and what its values mean."""
