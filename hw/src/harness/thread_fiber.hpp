#pragma once

#include "harness/kernarg_sizes.hpp"
#include "harness/memory_map.hpp"
#include "harness/pacing.hpp"

#include <aqlsim/core/fiber.hpp>
#include <aqlsim/core/finding.hpp>

#include <deque>
#include <exception>
#include <functional>

namespace aqlsim {

/// A store to a doorbell. Memory keeps only the last one, where a real doorbell sees them all.
struct DoorbellRing {
  QueueId queue;
  PacketId value;
  const DoorbellRing* previous;
};

/// One thread of a scenario, as a fiber, so that several can share a core and a stuck one can be stopped.
class alignas(128) ThreadFiber final : public HardwarePort {
public:
  enum class State : std::uint8_t { running, waiting, spinning, finished, stopped, failed };

  /// Keeps references to all but `thread`.
  ThreadFiber(std::string thread, const std::function<void(HardwarePort&)>& body, const Bindings& bindings,
              const MemoryMap& memory, KernargSizes& kernarg_sizes);

  void abandon_run() override;

  void begin_run();
  /// Runs until the thread ends, waits or gives way. Returns whether it did anything but wait.
  bool resume();
  /// Drops the thread if it has not ended.
  void stop();
  /// From any thread: makes a thread that only ever writes give way soon.
  void interrupt();

  [[nodiscard]] State state() const { return state_; }
  [[nodiscard]] bool ended() const { return state_ >= State::finished; }
  /// Of its first run.
  [[nodiscard]] Tick ticks() const { return length_.value_or(Tick{}); }
  [[nodiscard]] const DoorbellRing* last_ring() const { return last_ring_.load(std::memory_order_acquire); }
  /// For a failed thread. Rethrows what the body threw, if that is why. Empty if it abandoned the run.
  [[nodiscard]] std::optional<Finding> failure() const;
  /// For one that was stopped while it waited.
  [[nodiscard]] Cause wait() const;

  Pacing pacing;
  /// It runs on the caller's thread, so nobody else can call `interrupt`. It must count ticks in order to give way.
  bool unattended = false;

private:
  void on_unusual(Address at, Bytes size, Site site) override;
  void on_watched_store(Address to, std::uint64_t value) override;
  void on_tick() override;
  void on_many_reads(Address last, Site site) override;
  void on_waiting(Address on, Site site) override;
  void on_kernargs_sized(Address kernargs, Bytes size) override { kernarg_sizes_->set(kernargs, size); }
  void on_failed(const char* what, Site site) override;
  void on_impossible_direct_store(Address to, Site site) override;

  void run_body_forever();
  void give_way(State state);
  void fail(std::optional<FindingKind> kind, const char* what, Address at, Site site);

  std::string name_;
  const std::function<void(HardwarePort&)>* body_;
  const MemoryMap* memory_;
  KernargSizes* kernarg_sizes_;
  State state_ = State::stopped;
  std::atomic<bool> interrupted_{false};
  Tick next_tick_;
  std::optional<Tick> length_;
  std::size_t next_stall_ = 0;
  /// Addresses sampled from its reads since it last wrote.
  std::vector<Address> sampled_;
  /// The processor reads them while the thread may ring again, and a lock here would act as a fence.
  std::deque<DoorbellRing> rings_;
  std::atomic<const DoorbellRing*> last_ring_{nullptr};
  struct alignas(128) ColdLine {
    std::uint64_t word = 0;
  };
  std::array<ColdLine, longest_backlog> cold_lines_;

  /// Where it waits or failed.
  Address address_;
  Site site_;
  std::optional<FindingKind> failure_;
  const char* assertion_ = "";
  std::exception_ptr thrown_;

  Fiber fiber_;
};

} // namespace aqlsim
