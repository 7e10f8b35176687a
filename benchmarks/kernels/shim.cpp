// Times an MPI call, our kernel and a plain copy in turn, through one loop. Built once for each MPI.
// Usage: shim COLLECTIVE,... BYTES,... MILLISECONDS_A_TURN kept|read PREFIX=LIBRARY...
// Each library of kernels gives two contenders, named PREFIXordinary and PREFIXregistered.
// Rank 0 prints CSV rows of collective, bytes, contender, microseconds. With `read`, each rank reads its output
// after every call, and so takes it into its own cache; with `kept`, only after the last call of a turn.
#include <dlfcn.h>
#include <mpi.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <list>
#include <sstream>
#include <string>
#include <vector>

#include "workload.hpp"

namespace {

using Clock = std::chrono::steady_clock;

constexpr int kTurns = 3;
constexpr int kFewestCalls = 2, kMostCalls = 2000;  // in a turn

[[noreturn]] void die(const std::string& message) {
  std::fprintf(stderr, "%s\n", message.c_str());
  MPI_Abort(MPI_COMM_WORLD, 1);
  std::abort();
}

double microseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::nth_element(values.begin(), values.begin() + values.size() / 2, values.end());
  return values[values.size() / 2];
}

std::vector<std::string> split(const std::string& list) {
  std::vector<std::string> items;
  std::istringstream stream(list);
  for (std::string item; std::getline(stream, item, ',');) items.push_back(item);
  return items;
}

// Lines the ranks up with flags of its own, which favours neither MPI nor the kernels.
class StartingLine {
 public:
  StartingLine(int rank, int ranks, bool crowded) : rank_(rank), ranks_(ranks), crowded_(crowded) {
    MPI_Aint bytes = rank == 0 ? (ranks + 1) * sizeof(Flag) : 0;
    void* memory;
    int unit;
    MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window_);
    MPI_Win_shared_query(window_, 0, &bytes, &unit, &memory);
    flags_ = reinterpret_cast<Flag*>((uintptr_t(memory) + sizeof(Flag) - 1) / sizeof(Flag) * sizeof(Flag));
    flags_[rank].round = 0;
    MPI_Barrier(MPI_COMM_WORLD);
  }
  ~StartingLine() { MPI_Win_free(&window_); }

  void cross() {
    signal();
    for (int peer = 0; peer < ranks_; ++peer) await(peer, round_);
  }

  // Microseconds for a flag to reach the other of two ranks, and its answer to come back.
  double round_trip() {
    constexpr int kTrips = 100;
    std::vector<double> times(200);
    for (double& time : times) {
      const auto start = Clock::now();
      for (int trip = 0; trip < kTrips; ++trip) {
        if (rank_ == 1) await(0, round_ + 1);
        signal();
        if (rank_ == 0) await(1, round_);
      }
      time = microseconds_since(start) / kTrips;
    }
    return median(times);
  }

 private:
  struct alignas(128) Flag {
    std::atomic<uint64_t> round;
  };

  void signal() { flags_[rank_].round.store(++round_, std::memory_order_release); }
  void await(int peer, uint64_t round) {
    while (flags_[peer].round.load(std::memory_order_acquire) < round) {
      if (crowded_) sched_yield();
    }
  }

  int rank_, ranks_;
  bool crowded_;
  MPI_Win window_;
  Flag* flags_;
  uint64_t round_ = 0;
};

struct Contender {
  std::string name;
  Buffers buffers;
  std::function<void()> call;
  bool is_floor = false;  // a copy, whose output is no collective's
  int calls_a_turn = kFewestCalls;
  std::vector<double> times = {};
};

struct Race {
  StartingLine& line;
  double turn_us;
  bool reads_outputs;
  uint32_t iteration = 0;

  // Returns the slowest rank's time for each call, and sets the length of the contender's next turn.
  std::vector<double> take_turn(const Workload& workload, Contender& contender) {
    std::vector<double> times(contender.calls_a_turn);
    const auto turn_start = Clock::now();
    for (double& time : times) {
      workload.rewrite(contender.buffers, ++iteration);
      line.cross();
      const auto start = Clock::now();
      contender.call();
      time = microseconds_since(start);
      MPI_Barrier(MPI_COMM_WORLD);  // MPI may owe a peer progress, and the next rewrite must not slow a peer down
      const bool checks = !contender.is_floor && (reads_outputs || &time == &times.back());
      if (checks && !workload.is_right(contender.buffers, iteration)) die(contender.name + " gave a wrong result");
    }
    times.push_back(microseconds_since(turn_start) / times.size());
    MPI_Allreduce(MPI_IN_PLACE, times.data(), times.size(), MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    contender.calls_a_turn = std::clamp<double>(turn_us / times.back(), kFewestCalls, kMostCalls);
    times.pop_back();
    return times;
  }

  void run(const Workload& workload, std::vector<Contender>& contenders) {
    for (Contender& contender : contenders) take_turn(workload, contender);
    for (int turn = 0; turn < kTurns; ++turn) {
      for (Contender& contender : contenders) {
        const auto times = take_turn(workload, contender);  // its first call finds another contender's cache
        contender.times.insert(contender.times.end(), times.begin() + 1, times.end());
      }
    }
  }
};

int32_t all_gather_bytes(void*, const void* send, void* recv, uint64_t bytes) {
  return MPI_Allgather(send, bytes, MPI_BYTE, recv, bytes, MPI_BYTE, MPI_COMM_WORLD);
}

// Two cores for any number of ranks, whichever launcher started them. Returns whether ranks share them.
bool pin(int rank, int ranks) {
  const auto cores = split(std::getenv("BENCHMARK_CORES"));
  const bool crowded = size_t(ranks) > cores.size();
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(std::stoi(cores[rank % cores.size()]), &set);
  if (sched_setaffinity(0, sizeof set, &set) != 0) die("cannot pin a rank to its core");
  return crowded;
}

Buffers halves(void* memory, uint64_t room) {
  std::memset(memory, 0, 2 * room);
  return {static_cast<float*>(memory), static_cast<float*>(memory) + room / sizeof(float)};
}

#define FIND(function) reinterpret_cast<decltype(&function)>(dlsym(library_, #function))

// One build of our kernels. It is opened by path, so that several can race in one launch.
class Kernels {
 public:
  Kernels(const std::string& argument, const rp_bootstrap& bootstrap, const rp_options& options, uint64_t room)
      : prefix_(argument.substr(0, argument.find('='))), library_(dlopen(&argument[prefix_.size() + 1], RTLD_NOW)) {
    if (!library_) die(dlerror());
    run_ = FIND(rp_run);
    check(FIND(rp_comm_create)(&bootstrap, &options, &comm_));
    void* shared;
    check(FIND(rp_alloc)(comm_, 2 * room, &shared));
    registered = halves(shared, room);
  }
  ~Kernels() { check(FIND(rp_comm_destroy)(comm_)); }

  Contender on(const std::string& kind, Buffers buffers, const rp_call& call) const {
    return {prefix_ + kind, buffers, [this, call] { check(run_(comm_, &call)); }};
  }

  Buffers registered;

 private:
  void check(int32_t status) const {
    if (status != RP_OK) die(FIND(rp_last_error)());
  }

  std::string prefix_;
  void* library_;
  decltype(&rp_run) run_;
  rp_comm* comm_;
};

void measure(char** arguments) {
  int rank, ranks;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const bool crowded = pin(rank, ranks);
  const rp_bootstrap bootstrap{rank, ranks, nullptr, all_gather_bytes, nullptr};
  const rp_options options{60, rank, crowded ? 0 : 1, 0};

  std::vector<uint64_t> sizes;
  for (const std::string& size : split(arguments[2])) sizes.push_back(std::stoull(size));
  const uint64_t room = (*std::max_element(sizes.begin(), sizes.end()) + 4095) / 4096 * 4096;
  void* const heap = std::aligned_alloc(4096, 2 * room);
  const Buffers ordinary = halves(heap, room);
  std::list<Kernels> builds;
  for (char** argument = arguments + 5; *argument; ++argument) builds.emplace_back(*argument, bootstrap, options, room);
  const Buffers registered = builds.front().registered;

  StartingLine line(rank, ranks, crowded);
  Race race{line, 1000 * std::stod(arguments[3]), std::string(arguments[4]) == "read"};
  for (const std::string& collective : split(arguments[1])) {
    if (const double time = ranks == 2 ? line.round_trip() : 0; time && rank == 0) {
      std::printf("%s,0,round_trip,%.4f\n", collective.c_str(), time);
    }
    for (const uint64_t bytes : sizes) {
      const Workload workload(collective, bytes, rank, ranks);
      std::vector<Contender> contenders{{"mpi", ordinary, [&] { workload.call_mpi(ordinary); }}};
      for (const Kernels& build : builds) {
        contenders.push_back(build.on("ordinary", ordinary, workload.call(ordinary, 0)));
        contenders.push_back(build.on("registered", build.registered, workload.call(build.registered, RP_REGISTERED)));
      }
      if (!crowded) contenders.push_back({"copy", registered, [&] { workload.copy_floor(registered); }, true});
      race.run(workload, contenders);
      for (const Contender& done : contenders) {
        if (rank == 0)
          std::printf("%s,%lu,%s,%.4f\n", collective.c_str(), bytes, done.name.c_str(), median(done.times));
      }
    }
  }
  std::free(heap);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  if (argc < 6 || !std::getenv("BENCHMARK_CORES")) die("run this through `python -m benchmarks.kernels`");
  measure(argv);
  MPI_Finalize();
}
