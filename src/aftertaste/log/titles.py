"""What a reader knows an item by."""

import re

import polars as pl

from aftertaste.log.log import Log

_TITLES = ("title", "name", "description", "type$")  # attributes' names, the likeliest first


def item_titles(log: Log) -> pl.Series | None:
    """A title for each item, if one of the item attributes holds them."""
    attributes = log.item_attributes
    named = (name for word in _TITLES for name in attributes.columns if re.search(word, name, re.I))
    return next((attributes[name].cast(pl.String) for name in named), None)
