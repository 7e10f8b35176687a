"""The files of a results folder, and what may be in them."""
