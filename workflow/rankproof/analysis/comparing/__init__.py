"""One set of results against another."""
