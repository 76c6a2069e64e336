"""The immutable log, and its histories and links."""
