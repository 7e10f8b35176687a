/* A PMPI layer that makes the call, and then touches what it must not. The count of an all_gather of shorts
 * chooses the fault, which strikes on rank 1. */
#include <mpi.h>

enum {
  SOUND = 200,
  PAST_OUTPUT,
  BEFORE_OUTPUT,
  PAST_INPUT,
  INPUT,
  GAP,
  GAP_FROM_INPUT,
  INPUT_GAP,
  READ_PAST,
  READ_BEFORE,
  FAR_WRITE,
  READ_PADDING,
  WRONG
};

int MPI_Allgather(const void* sent, int count, MPI_Datatype send_type, void* received, int recv_count,
                  MPI_Datatype recv_type, MPI_Comm comm) {
  const int status = PMPI_Allgather(sent, count, send_type, received, recv_count, recv_type, comm);
  int rank, ranks;
  MPI_Aint lower, send_extent, recv_extent;
  PMPI_Comm_rank(comm, &rank);
  PMPI_Comm_size(comm, &ranks);
  if (rank != 1) return status;
  PMPI_Type_get_extent(send_type, &lower, &send_extent);
  PMPI_Type_get_extent(recv_type, &lower, &recv_extent);
  volatile char *send = (char*)sent, *recv = received;
  volatile char *send_end = send + count * send_extent, *recv_end = recv + ranks * recv_count * recv_extent;
  switch (count) {
    case PAST_OUTPUT: recv_end[0] ^= 1; break;
    case BEFORE_OUTPUT: recv[-1] ^= 1; break;
    case PAST_INPUT: send_end[0] ^= 1; break;
    case INPUT: send[0] ^= 1; break;
    /* In a resized type, a gap follows each element. */
    case GAP: recv_end[-1] ^= 1; break;
    case GAP_FROM_INPUT: recv[2] = send[2], recv[3] = send[3]; break;
    case INPUT_GAP: send[2] ^= 1; break;
    case READ_PAST: (void)send_end[0]; break;
    case READ_BEFORE: (void)recv[-1]; break;
    case FAR_WRITE: recv_end[699] = 1; break;
    case READ_PADDING: (void)send_end[-1]; break;
    case WRONG: recv[0] ^= 1; break;
  }
  return status;
}
