import pytest

from tests.support import site_mpi


@pytest.fixture(scope="session")
def installation():
    """A config's entry for one of the fetched MPIs."""

    def entry(name):
        prefix = site_mpi(name)
        own = {
            "intel": {"I_MPI_ROOT": prefix, "LD_LIBRARY_PATH": prefix / "lib", "I_MPI_FABRICS": "shm"},
            "openmpi": {"OMPI_MCA_pml": "ob1"},  # trying the other networks takes a second
        }
        return {"launcher": prefix / "bin/mpiexec", "env": own.get(name, {})}

    return entry
