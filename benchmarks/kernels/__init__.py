"""The host kernels against MPICH, Open MPI and Intel MPI: `python -m benchmarks.kernels`."""
