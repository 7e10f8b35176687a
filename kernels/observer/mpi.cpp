// Notes around the start of MPI, whichever binary interface it has. Fortran's bindings call the PMPI_ names.
#include <dlfcn.h>
#include <stdint.h>

#include "notes.hpp"

namespace observer {
namespace {

constexpr uintptr_t kMpichWorld = 0x44000000, kStandardWorld = 0x101;

bool is_starting = false;  // a profiling layer's MPI_Init comes back through PMPI_Init

template <typename... Arguments>
int call(const char* name, Arguments... arguments) {
  void* function = find_symbol(name);
  return function ? reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) : -1;
}

uintptr_t world_handle() {
  int major = 0, minor = 0;
  if (!call("PMPI_Abi_get_version", &major, &minor) && major > 0) return kStandardWorld;
  void* world = dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world");  // the program may hold the copy that is in use
  if (world || (world = find_symbol("ompi_mpi_comm_world"))) return reinterpret_cast<uintptr_t>(world);
  return find_symbol("MPIR_Dup_fn") ? kMpichWorld : 0;
}

int world_size() {
  int size = 0;
  if (uintptr_t world = world_handle()) call("PMPI_Comm_size", world, &size);
  return size;
}

template <typename... Arguments>
int start(const char* name, Arguments... arguments) {
  if (is_starting) return call(name, arguments...);
  is_starting = true;
  send_note("starting", 0);
  int error = call(name, arguments...);
  if (!error) send_note("started", world_size());
  is_starting = false;
  return error;
}

}  // namespace
}  // namespace observer

RP_EXPORT int MPI_Init(int* count, char*** words) { return observer::start("MPI_Init", count, words); }

RP_EXPORT int PMPI_Init(int* count, char*** words) { return observer::start("PMPI_Init", count, words); }

RP_EXPORT int MPI_Init_thread(int* count, char*** words, int wanted, int* granted) {
  return observer::start("MPI_Init_thread", count, words, wanted, granted);
}

RP_EXPORT int PMPI_Init_thread(int* count, char*** words, int wanted, int* granted) {
  return observer::start("PMPI_Init_thread", count, words, wanted, granted);
}
