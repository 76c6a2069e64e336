"""Null models: logs with one kind of behaviour destroyed. Start at `null.py`."""
