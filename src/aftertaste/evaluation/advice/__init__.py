"""What to build: the gain from each kind of behaviour, measured on later events."""
