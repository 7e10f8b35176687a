"""Running a case's program on one rank, and saying what came of it."""
