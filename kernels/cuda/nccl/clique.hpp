// What the ranks of one nccl-local communicator share. They are threads, and the last to arrive acts for all.
#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>
#include <vector>

#include "nccl/enqueue.hpp"

namespace rankproof::gpu {

class Clique {
 public:
  using Devices = std::vector<std::shared_ptr<const Device>>;

  Clique(Devices devices, double timeout_s);
  ~Clique();

  // Returns once the calls of all ranks are in their streams, between the marks kStarted and kFinished if `timed`.
  // The result is how long this rank waited for the last one, in microseconds.
  double submit(int rank, const rp_call& call, bool timed);

  // Waits for one rank's stream. If that fails or takes too long, all ranks' communicators are aborted.
  void finish(int rank);

 private:
  using Clock = std::chrono::steady_clock;

  struct Seat {
    const rp_call* call = nullptr;  // null until the rank arrives
    bool timed = false;
  };

  // These three need the lock.
  void launch_all();
  [[noreturn]] void abort_and_rethrow();
  void require_alive() const;

  const Devices devices_;  // held here too, so that no stream goes before NCCL has
  const std::chrono::duration<double> timeout_;
  std::vector<ncclComm_t> comms_;
  std::vector<Seat> seats_;
  std::mutex mutex_;
  std::condition_variable released_;
  uint64_t round_ = 0;
  Clock::time_point last_arrival_;
  std::exception_ptr failure_;  // once set, the communicators are gone
};

}  // namespace rankproof::gpu
