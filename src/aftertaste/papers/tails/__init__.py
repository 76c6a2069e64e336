"""Fitting and testing power laws."""
