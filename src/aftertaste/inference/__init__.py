"""Drawing from nulls, estimating, and giving verdicts."""
