"""Asking the nodes that will run the ranks what they have."""
