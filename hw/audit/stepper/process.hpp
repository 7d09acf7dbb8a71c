// What the threads of the audited process share.
#pragma once

#include "allocations.hpp"
#include "fence_traps.hpp"
#include "journal.hpp"
#include "sampler.hpp"
#include "watched_queue.hpp"

#include <csignal>
#include <map>
#include <mutex>

namespace aqlsim::stepper {

using QueueRef = std::shared_ptr<WatchedQueue>;

/// What one audit watches: a whole program, or one call.
struct Process {
  explicit Process(capture::Log& log) : journal(log) {}

  /// The queue that `address` belongs to, and the place in it. Null for other memory.
  [[nodiscard]] std::pair<const QueueRef*, Place> locate(Address address) const;
  void add_queue(const hsa_queue_s& queue, MemoryType ring);
  void remove_queue(const hsa_queue_s& queue);

  Journal journal;
  std::pmr::vector<QueueRef> queues;
  Allocations allocations;
  /// By kernel object, for the kernels that the program took from ROCr's loader.
  std::pmr::map<Address, Bytes> kernarg_sizes;
  Sampler sampler;
  FenceTraps fence_traps;
  /// Set for the capture of a call, which is stepped from end to end and needs no decoys.
  std::optional<CallOptions> call;
};

/// Guards every Process and the heap of the std::pmr containers. That heap is our own, since the interrupted code may
/// be inside malloc.
std::unique_lock<std::mutex> lock_process();

/// The same lock for code outside the signal handlers, which must be neither stepped nor interrupted while it holds it.
class Exclusive {
public:
  Exclusive();
  Exclusive(const Exclusive&) = delete;
  Exclusive& operator=(const Exclusive&) = delete;
  ~Exclusive();

private:
  bool was_stepping_;
  sigset_t signals_{};
  std::unique_lock<std::mutex> lock_;
};

/// Null until the runtime starts, and in a process that only captures calls.
extern std::atomic<Process*> audited_program;

} // namespace aqlsim::stepper
