"""Turning files, folders and data frames into tables of rows."""
