"""From scores to ranks and lists."""
