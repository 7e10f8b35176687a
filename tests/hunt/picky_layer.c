// A PMPI layer for MPICH with faults that only some calls meet. The hunt is told nothing of them.
#include <mpi.h>
#include <stdlib.h>

// Wrong data, but only for the maximum of shorts.
int MPI_Allreduce(const void* send, void* recv, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  int status = PMPI_Allreduce(send, recv, count, type, op, comm);
  if (type == MPI_SHORT && op == MPI_MAX && count > 0) *(short*)recv ^= 1;
  return status;
}

// A crash, but only in the non-blocking form, and in place.
int MPI_Iallreduce(const void* send, void* recv, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm,
                   MPI_Request* request) {
  if (send == MPI_IN_PLACE) abort();
  return PMPI_Iallreduce(send, recv, count, type, op, comm, request);
}
