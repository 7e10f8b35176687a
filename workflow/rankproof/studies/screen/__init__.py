"""A search for bad nodes, by running them in pairs."""

BAD_NODES = "bad-nodes.txt"

TABLES = ("nodes",)
FILES = (BAD_NODES,)
