"""Many results folders as one trend."""
