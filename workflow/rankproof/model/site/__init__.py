"""Facts about machines and their libraries."""
