"""What runs in a rank: fill, run, check, time and record."""
