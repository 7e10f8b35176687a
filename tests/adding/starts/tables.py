from rankproof.analysis.tables import TEXT

STARTS = {"mpi": TEXT, "environment": TEXT, "failure": TEXT}
