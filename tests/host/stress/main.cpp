// Runs random collectives back to back, with no barrier between them, and checks every byte of both buffers.
// Usage: stress threads|processes RANKS CALLS MAX_COUNT SEED tiny|default THREADS_A_RANK
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <sstream>
#include <string>
#include <thread>
#include <utility>

#include "communicator.hpp"
#include "trial.hpp"

namespace {

struct Settings {
  int ranks;
  uint64_t calls, max_count, seed;
  bool tiny;  // shrink every threshold, so that small inputs are cut up, streamed and spread over threads
  int threads;
};

struct Meeting {
  pthread_barrier_t barrier;
  char table[64 * 512];
};

struct Seat {
  Meeting* meeting;
  int rank, ranks;
};

int32_t all_gather(void* context, const void* send, void* recv, uint64_t bytes) {
  const auto [meeting, rank, ranks] = *static_cast<Seat*>(context);
  if (bytes * ranks > sizeof meeting->table) return 1;
  std::memcpy(meeting->table + rank * bytes, send, bytes);
  pthread_barrier_wait(&meeting->barrier);
  std::memcpy(recv, meeting->table, bytes * ranks);
  pthread_barrier_wait(&meeting->barrier);
  return 0;
}

[[noreturn]] void die(const std::string& message) {
  std::fprintf(stderr, "%s\n", message.c_str());
  _exit(1);
}

void check(int32_t status) {
  if (status != RP_OK) die(rp_last_error());
}

void delay(Random& random) {
  const uint64_t draw = random.below(4096);
  if (draw == 0) usleep(random.below(3000));  // long enough for peers to fall asleep
  const auto until = rankproof::Clock::now() + std::chrono::nanoseconds(draw < 256 ? random.below(8000) : 0);
  while (rankproof::Clock::now() < until) continue;
}

constexpr uint64_t kMargin = 16;  // elements round each buffer, in which it slides off alignment

// Both buffers lie in one arena, which must end up equal to a model of it.
void run_trial(rp_comm* comm, Trial& trial, std::byte* registered, Random& local) {
  const uint64_t element = trial.element, in_place = trial.call.flags & RP_IN_PLACE;
  const uint64_t first = 1 + local.below(kMargin), second = first + trial.send_count + 1 + local.below(kMargin);
  const uint64_t send_at = in_place ? first + trial.send_start : first;
  const uint64_t recv_at = in_place ? first + trial.recv_start : second;
  const uint64_t bytes = (std::max(send_at + trial.send_count, recv_at + trial.recv_count) + 1) * element;

  std::vector<std::byte> model(bytes, std::byte(trial.seed));
  const auto write = [&](uint64_t at, const Run& run) {
    for (uint64_t i = 0; i < run.count; ++i) {
      const uint64_t bits = trial.value(run.source, run.first + i);
      std::memcpy(&model[(at + i) * element], &bits, element);
    }
  };
  write(send_at, {trial.rank, 0, trial.send_count});
  std::vector<std::byte> ordinary = model;
  std::byte* arena = ordinary.data();
  if (trial.call.flags & RP_REGISTERED) arena = std::copy(model.begin(), model.end(), registered) - bytes;
  uint64_t at = recv_at;
  for (const Run& run : trial.runs) write(std::exchange(at, at + run.count), run);

  const bool may_be_null = !(trial.call.flags & RP_REGISTERED);
  trial.call.send = may_be_null && !trial.send_count ? nullptr : arena + send_at * element;
  trial.call.recv = may_be_null && !trial.recv_count ? nullptr : arena + recv_at * element;
  delay(local);
  check(rp_run(comm, &trial.call));
  if (std::memcmp(arena, model.data(), bytes) != 0) {
    const rp_call& call = trial.call;
    std::ostringstream text;
    text << "rank " << trial.rank << " is wrong at byte "
         << std::mismatch(arena, arena + bytes, &model[0]).first - arena << ": seed " << trial.seed << ", collective "
         << call.collective << ", algorithm " << call.algorithm << ", dtype " << call.dtype << ", op " << call.op
         << ", flags " << call.flags << ", count " << call.count;
    die(text.str());
  }
  std::memset(arena, 0xee, bytes);  // a peer that is still reading will notice
}

void run_rank(const Settings& settings, Seat seat) {
  const rp_bootstrap bootstrap{seat.rank, seat.ranks, &seat, all_gather, nullptr};
  const rp_options options{120, seat.rank, settings.threads, settings.tiny ? 1u : 0u};
  rp_comm* comm;
  check(rp_comm_create(&bootstrap, &options, &comm));
  if (settings.tiny) {
    rankproof::Tuning& tuning = comm->tuning;
    tuning.direct_from = tuning.smallest_piece = 64;
    tuning.two_shot_from = tuning.thread_from = 1024;
    tuning.stream_from = 2048 * seat.ranks;
    tuning.prefetch_from = 512;
  }
  void* registered[2];
  for (void*& memory : registered) check(rp_alloc(comm, 16 * (settings.max_count * seat.ranks + 2 * kMargin), &memory));

  Random local{scramble(settings.seed + seat.rank)};
  for (uint64_t call = 0; call < settings.calls; ++call) {
    // Every processor's methods, whichever this one is.
    comm->tuning.write_prefetch = call % 5 < 3;
    comm->tuning.answer_in_lanes = call % 5 < 2;
    const uint64_t soon = settings.tiny ? 64 : 4096;
    comm->tuning.fuse_from = call % 7 < 4 ? 8 * soon : UINT64_MAX;
    comm->tuning.trade_from = comm->tuning.probe_from = call % 11 < 6 ? soon : UINT64_MAX;
    Trial trial(settings.seed << 24 | call, seat.rank, seat.ranks, settings.max_count);
    run_trial(comm, trial, static_cast<std::byte*>(registered[call / 3 % 2]), local);
  }
  if (seat.rank == 0) std::printf("%lu calls right on %s\n", settings.calls, rp_describe(comm));
  check(rp_free(comm, registered[0]));
  check(rp_comm_destroy(comm));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 8) die("usage: stress threads|processes RANKS CALLS MAX_COUNT SEED tiny|default THREADS_A_RANK");
  const std::vector<std::string> words(argv, argv + argc);
  const Settings settings{std::stoi(words[2]),   std::stoull(words[3]), std::stoull(words[4]),
                          std::stoull(words[5]), words[6] == "tiny",    std::stoi(words[7])};
  auto* meeting =
      static_cast<Meeting*>(mmap(nullptr, sizeof(Meeting), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  pthread_barrierattr_t shared;
  pthread_barrierattr_init(&shared);
  pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
  pthread_barrier_init(&meeting->barrier, &shared, settings.ranks);

  std::vector<std::thread> threads;
  for (int rank = 0; rank < settings.ranks; ++rank) {
    const Seat seat{meeting, rank, settings.ranks};
    if (words[1] == "threads") {
      threads.emplace_back(run_rank, settings, seat);
    } else if (fork() == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      run_rank(settings, seat);
      return 0;
    }
  }
  for (std::thread& thread : threads) thread.join();
  for (int status; wait(&status) > 0;) {
    if (status != 0) die("a rank failed");
  }
}
