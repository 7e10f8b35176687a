"""What a run of an MPI library's own algorithms shows, and the settings that follow from it."""
