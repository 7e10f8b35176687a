"""A search for faults with random, legal calls."""

TABLES = ("findings",)
