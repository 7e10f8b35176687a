"""Starting ranks, and seeing them to an end."""
