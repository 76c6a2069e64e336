"""Exchanging links' items at random, so that degrees stay and taste goes."""
