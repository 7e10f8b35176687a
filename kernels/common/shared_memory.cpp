#include "shared_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>

#include "bootstrap.hpp"

namespace rankproof {
namespace {

constexpr uint64_t kHugePage = 2 << 20;
constexpr int kCollapse = 25;  // MADV_COLLAPSE, from Linux 6.1; older headers lack the name

uint64_t round_up(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit * unit; }

[[noreturn]] void fail_system(const std::string& action) {
  const int code = errno;
  const bool no_room = code == ENOMEM || code == ENOSPC || code == EFBIG;
  fail(no_room ? RP_OUT_OF_MEMORY : RP_SYSTEM_ERROR, "cannot ", action, ": ", std::strerror(code));
}

struct File {
  int descriptor = -1;
  ~File() {
    if (descriptor >= 0) close(descriptor);
  }
};

// What a rank tells the others. Rank 0 owns the file, which they open through /proc.
struct Member {
  char host[64];
  char boot_id[40];
  uint64_t pid_namespace;
  uint64_t bytes;
  int32_t pid;
  int32_t descriptor;
};

Member describe_self(uint64_t bytes, int descriptor) {
  Member self{};
  gethostname(self.host, sizeof self.host - 1);
  std::ifstream("/proc/sys/kernel/random/boot_id").read(self.boot_id, sizeof self.boot_id - 1);
  struct stat status{};
  stat("/proc/self/ns/pid", &status);
  self.pid_namespace = status.st_ino;
  self.bytes = bytes;
  self.pid = getpid();
  self.descriptor = descriptor;
  return self;
}

void require_one_host(const std::vector<Member>& members) {
  const Member& first = members[0];
  for (size_t rank = 1; rank < members.size(); ++rank) {
    const Member& other = members[rank];
    if (std::strcmp(first.boot_id, other.boot_id) != 0 || first.pid_namespace != other.pid_namespace) {
      fail(RP_UNSUPPORTED, "shared memory needs all ranks on one host and in one container, but rank 0 is on ",
           first.host, " and rank ", rank, " on ", other.host);
    }
    if (first.bytes != other.bytes) {
      fail(RP_INVALID_ARGUMENT, "rank 0 asked for ", first.bytes, " bytes of shared memory and rank ", rank, " for ",
           other.bytes);
    }
  }
}

// The number after `key` in a file with a key and a number on each line, or `otherwise`.
uint64_t read_field(const std::string& path, const std::string& key, uint64_t otherwise) {
  std::ifstream file(path);
  for (std::string word; file >> word;) {
    if (uint64_t value; word == key && file >> value) return value;
  }
  return otherwise;
}

// What a control group and those above it have left, counting the file cache as free.
uint64_t room_in_group(const std::string& root, std::string group, const char* limit_file, const char* anonymous,
                       const char* shared) {
  uint64_t room = UINT64_MAX;
  for (group += '/'; !group.empty();) {
    group.erase(group.rfind('/'));
    if (uint64_t limit; std::ifstream(root + group + '/' + limit_file) >> limit) {
      const std::string statistics = root + group + "/memory.stat";
      const uint64_t used = read_field(statistics, anonymous, 0) + read_field(statistics, shared, 0);
      room = std::min(room, limit - std::min(limit, used));
    }
  }
  return room;
}

// A memfd has no quota: going past this would wake the out-of-memory killer instead of failing.
uint64_t available_bytes() {
  uint64_t available = read_field("/proc/meminfo", "MemAvailable:", UINT64_MAX >> 11) << 10;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string id, controller, group;
       std::getline(groups, id, ':') && std::getline(groups, controller, ':') && std::getline(groups, group);) {
    if (controller.empty()) {
      available = std::min(available, room_in_group("/sys/fs/cgroup", group, "memory.max", "anon", "shmem"));
    } else if (controller == "memory") {  // version 1
      available = std::min(available, room_in_group("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes",
                                                    "total_rss", "total_shmem"));
    }
  }
  return available;
}

// Aligned, so that the kernel can back it with huge pages.
std::byte* map_aligned(int descriptor, uint64_t bytes) {
  void* area = mmap(nullptr, bytes + kHugePage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (area == MAP_FAILED) fail_system("reserve addresses for shared memory");
  const uint64_t lead = -reinterpret_cast<uintptr_t>(area) % kHugePage;
  std::byte* start = static_cast<std::byte*>(area) + lead;
  if (mmap(start, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, descriptor, 0) == MAP_FAILED) {
    munmap(area, bytes + kHugePage);
    fail_system("map shared memory");
  }
  if (lead) munmap(area, lead);
  munmap(start + bytes, kHugePage - lead);
  return start;
}

std::shared_ptr<std::byte> map_once_per_process(int descriptor, uint64_t bytes) {
  static std::mutex mutex;
  static std::map<ino_t, std::weak_ptr<std::byte>> mappings;
  struct stat status{};
  if (fstat(descriptor, &status) != 0) fail_system("identify shared memory");
  const std::lock_guard lock(mutex);
  for (auto entry = mappings.begin(); entry != mappings.end();) {
    entry = entry->second.expired() ? mappings.erase(entry) : std::next(entry);
  }
  auto mapping = mappings[status.st_ino].lock();
  if (!mapping) {
    mapping.reset(map_aligned(descriptor, bytes), [bytes](std::byte* start) { munmap(start, bytes); });
    mappings[status.st_ino] = mapping;
  }
  return mapping;
}

// Each rank commits its own part, so that it lies on that rank's NUMA node and a shortage is an error, not SIGBUS.
void commit(int descriptor, std::byte* part, uint64_t offset, uint64_t bytes) {
  if (bytes % kHugePage == 0) {
    // Collapsing needs one page of each huge page to exist. Where it is refused, small pages do as well, but slower.
    for (uint64_t at = 0; at < bytes; at += kHugePage) fallocate(descriptor, 0, offset + at, 1);
    madvise(part, bytes, kCollapse);
  }
  constexpr uint64_t kPiece = 8 * kHugePage;  // a signal undoes the whole call, so keep calls short
  for (uint64_t at = 0; at < bytes; at += kPiece) {
    while (fallocate(descriptor, 0, offset + at, std::min(kPiece, bytes - at)) != 0) {
      if (errno != EINTR) fail_system("commit " + std::to_string(bytes) + " bytes of shared memory");
    }
  }
}

}  // namespace

SharedMemory::SharedMemory(const rp_bootstrap& bootstrap, uint64_t bytes_per_rank) {
  const uint64_t page = bytes_per_rank >= kHugePage / 2 ? kHugePage : sysconf(_SC_PAGESIZE);
  stride_ = round_up(std::max<uint64_t>(bytes_per_rank, 1), page);
  const uint64_t total = stride_ * bootstrap.size;

  File file;
  all_or_none(bootstrap, [&] {
    if (bootstrap.rank != 0) return;
    if (const uint64_t available = available_bytes(); bytes_per_rank > available / bootstrap.size) {
      fail(RP_OUT_OF_MEMORY, bootstrap.size, " ranks need ", bytes_per_rank, " bytes of shared memory each, and ",
           available, " are available in all");
    }
    file.descriptor = memfd_create("rankproof", MFD_CLOEXEC);
    if (file.descriptor < 0 || ftruncate(file.descriptor, total) != 0) fail_system("create shared memory");
  });

  const auto members = exchange(bootstrap, describe_self(bytes_per_rank, file.descriptor));
  require_one_host(members);

  all_or_none(bootstrap, [&] {
    if (bootstrap.rank != 0) {
      const auto path = "/proc/" + std::to_string(members[0].pid) + "/fd/" + std::to_string(members[0].descriptor);
      file.descriptor = open(path.c_str(), O_RDWR | O_CLOEXEC);
      if (file.descriptor < 0) fail_system("open rank 0's shared memory at " + path);
    }
    mapping_ = map_once_per_process(file.descriptor, total);
    commit(file.descriptor, of(bootstrap.rank), bootstrap.rank * stride_, stride_);
  });
}

}  // namespace rankproof
