"""From the times of an MPI library's own algorithms to settings that ranks have checked."""
