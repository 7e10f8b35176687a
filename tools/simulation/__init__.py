"""Stand-ins for clusters, launchers and measurements, which both the tests and the benchmarks use."""
