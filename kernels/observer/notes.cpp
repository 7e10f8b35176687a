#include "notes.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

namespace observer {
namespace {

char remembered_setting[128];

const char* file_of(const void* address) {
  Dl_info info{};
  return address && dladdr(address, &info) ? info.dli_fname : "";
}

const link_map* first_library() {
  link_map* program = nullptr;
  void* handle = dlopen(nullptr, RTLD_LAZY);
  dlinfo(handle, RTLD_DI_LINKMAP, &program);
  dlclose(handle);
  return program->l_next;
}

// The path may be another process's by now, or on another node, so the inode must match too.
FILE* open_pipe() {
  unsigned long long inode = 0;
  char path[sizeof remembered_setting];
  struct stat found;
  if (sscanf(pipe_setting(), "%*[^=]=%llu:%127s", &inode, path) != 2) return nullptr;
  if (stat(path, &found) || !S_ISFIFO(found.st_mode) || found.st_ino != inode) return nullptr;
  return fopen(path, "we");
}

void put(FILE* pipe, const char* kind, const char* text) { fprintf(pipe, "%s:%s%c", kind, text, '\0'); }

int put_library(dl_phdr_info* library, size_t, void* pipe) {
  put(static_cast<FILE*>(pipe), "library", library->dlpi_name);
  return 0;
}

// Now, since a program may clear its environment.
__attribute__((constructor)) void at_start() { pipe_setting(); }

__attribute__((destructor)) void at_end() { send_note("ending", 0); }

}  // namespace

const char* pipe_setting() {
  const char* value = *remembered_setting ? nullptr : getenv(kPipeVariable);
  if (value) snprintf(remembered_setting, sizeof remembered_setting, "%s=%s", kPipeVariable, value);
  return remembered_setting;
}

const char* own_file() { return file_of(remembered_setting); }

void* find_symbol(const char* name) {
  if (void* found = dlsym(RTLD_NEXT, name)) return found;
  for (const link_map* library = first_library(); library; library = library->l_next) {
    if (!strcmp(library->l_name, own_file())) continue;
    void* handle = dlopen(library->l_name, RTLD_LAZY | RTLD_NOLOAD);
    if (!handle) continue;
    void* found = dlsym(handle, name);
    dlclose(handle);
    if (found) return found;
  }
  return nullptr;
}

void send_note(const char* moment, int world) {
  FILE* pipe = open_pipe();
  if (!pipe) return;
  flock(fileno(pipe), LOCK_EX);  // a note is longer than what a pipe keeps together
  char folder[PATH_MAX];
  put(pipe, "moment", moment);
  fprintf(pipe, "world:%d%c", world, '\0');
  put(pipe, "folder", getcwd(folder, sizeof folder) ? folder : "/");
  put(pipe, "mpi", file_of(find_symbol("PMPI_Get_version")));
  dl_iterate_phdr(put_library, pipe);
  for (char** variable = environ; variable && *variable; ++variable) put(pipe, "variable", *variable);
  put(pipe, "end", "");
  fclose(pipe);
}

}  // namespace observer
