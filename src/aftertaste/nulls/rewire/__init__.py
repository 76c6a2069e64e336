"""Exchanging links' items at random, so that degrees stay and taste goes.

A swap turns the links (u, a) and (v, b) into (u, b) and (v, a), unless either exists already.
`events` rewires a log, and `links` a network, by the chain in `swaps` or that in `group_swaps`.
"""
