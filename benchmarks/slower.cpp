// A PMPI layer that makes the all_reduce of SLOW_COUNT elements take a tenth longer. It needs no mpi.h.
#include <dlfcn.h>

#include <chrono>
#include <cstdlib>

extern "C" int MPI_Allreduce(void* send, void* recv, int count, void* type, void* op, void* comm) {
  using Clock = std::chrono::steady_clock;
  static const auto real = reinterpret_cast<decltype(&MPI_Allreduce)>(
      dlsym(dlopen(std::getenv("MPI4PY_LIBMPI"), RTLD_LAZY), "PMPI_Allreduce"));
  static const int slow_count = std::atoi(std::getenv("SLOW_COUNT"));
  if (count != slow_count) return real(send, recv, count, type, op, comm);
  const auto start = Clock::now();
  const int status = real(send, recv, count, type, op, comm);
  const auto until = start + (Clock::now() - start) * 11 / 10;
  while (Clock::now() < until) {
  }
  return status;
}
