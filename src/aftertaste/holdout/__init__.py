"""Holding events out: which ones, and the requests that must predict them."""
