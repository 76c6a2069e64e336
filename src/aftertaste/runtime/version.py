"""The package's version, kept apart so that the lowest layers can stamp what they store."""

VERSION = "0.3.0.dev0"
