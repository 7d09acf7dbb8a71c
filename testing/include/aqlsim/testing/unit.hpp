// Checks code that has no port: plain callables that submit through raw pointers. This header needs only C++17.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace aqlsim {

class Scenario;

namespace unit {

/// Where a queue lies in this process. Its indices and its doorbell are 64 bits wide.
struct QueueMemory {
  const volatile void* ring = nullptr;
  std::uint32_t slots = 0;
  const volatile void* write_index = nullptr;
  const volatile void* read_index = nullptr;
  const volatile void* doorbell = nullptr;
  bool ring_is_write_combining = false;
  /// The weaker choice. Otherwise it is uncached.
  bool doorbell_is_write_combining = true;
};

/// Of an `hsa_queue_t` that ROCr has made for a GPU.
QueueMemory rocr_queue(const void* hsa_queue);

/// A queue in ordinary memory, for a test that needs no ROCm. Only a check gives it a packet processor.
class PlainQueue {
public:
  struct alignas(64) Slot {
    /// The low byte is the packet's type, of which 1 means INVALID.
    std::atomic<std::uint32_t> header{1};
    std::uint32_t body[15]{};
  };

  /// `slots` is a power of two.
  explicit PlainQueue(std::uint32_t slots = 4) : ring_(slots) {}

  [[nodiscard]] std::uint32_t size() const { return static_cast<std::uint32_t>(ring_.size()); }
  Slot& slot(std::uint64_t id) { return ring_[id & (ring_.size() - 1)]; }
  operator QueueMemory() const { return {ring_.data(), size(), &write_index, &read_index, &doorbell}; }

  std::atomic<std::uint64_t> write_index{0};
  std::atomic<std::uint64_t> read_index{0};
  std::atomic<std::uint64_t> doorbell{0};

private:
  std::vector<Slot> ring_;
};

/// Queues, and threads that use them. All that it refers to must outlive its checks, which leave that memory as it is.
class Program {
public:
  explicit Program(std::string name = "program") : name_(std::move(name)) {}

  /// The queue must be idle whenever it is checked.
  Program& add_queue(QueueMemory queue) {
    queues_.push_back(queue);
    return *this;
  }
  /// Memory that dispatches take their arguments from. Each reads up to the next multiple of `block`.
  Program& add_kernargs(const volatile void* start, std::size_t size, std::size_t block) {
    kernargs_.push_back({start, size, block});
    return *this;
  }
  /// The handle of an `hsa_signal_t`, or the address of two 64-bit words whose second is the value.
  Program& add_signal(std::uint64_t handle) {
    signals_.push_back(handle);
    return *this;
  }
  Program& add_threads(std::string name, std::uint32_t count, std::function<void()> body) {
    threads_.push_back({std::move(name), count, std::move(body)});
    return *this;
  }
  Program& add_thread(std::string name, std::function<void()> body) {
    return add_threads(std::move(name), 1, std::move(body));
  }

  /// For all that takes a scenario, from C++20. Throws InputError if a queue is not idle.
  [[nodiscard]] Scenario scenario() const;
  [[nodiscard]] const std::string& name() const { return name_; }

private:
  struct Kernargs {
    const volatile void* start;
    std::size_t size;
    std::size_t block;
  };
  struct Threads {
    std::string name;
    std::uint32_t count;
    std::function<void()> body;
  };

  std::string name_;
  std::vector<QueueMemory> queues_;
  std::vector<Kernargs> kernargs_;
  std::vector<std::uint64_t> signals_;
  std::vector<Threads> threads_;
};

struct Options {
  /// By the names that `aqlsim check --processor` takes. Empty means all.
  std::vector<std::string> processors;
  /// For each processor.
  std::chrono::milliseconds time_budget{60'000};
  bool all_findings = false;
};

struct Result {
  /// "clean", "violation" or "inconclusive".
  std::string verdict;
  /// The kind of the first finding, such as "torn-packet". Empty if there is none.
  std::string finding;
  std::string report;
};

// These two throw a std::runtime_error if the program or the options are malformed.
Result check(const Program& program, const Options& options = {});
/// The fences to add, or those that can go, in words.
std::string advise(const Program& program, const Options& options = {});

} // namespace unit

/// As for a scenario. With this, the ready assertions take a program too.
[[nodiscard]] std::optional<std::string> why_not_clean(const unit::Program& program, const unit::Options& options = {});

} // namespace aqlsim
