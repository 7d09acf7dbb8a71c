#pragma once

#include "agents/observers.hpp"
#include "memory/host_memory.hpp"
#include "program/programs.hpp"
#include "program/thread_bodies.hpp"

#include <deque>

namespace aqlsim::sim {

/// Zero means none.
using LaunchId = Strong<struct LaunchIdTag, std::uint32_t>;

struct Launch {
  QueueId queue;
  PacketId id;
  Packet packet;
  Dependencies dependencies;

  [[nodiscard]] TakenPacket taken() const { return {queue, id, packet}; }
};

/// Every packet that has been launched in any run, so that a state holds only a number.
class Launches {
public:
  LaunchId add(const TakenPacket& taken) {
    key_.assign(taken.packet.words.begin(), taken.packet.words.end());
    key_.insert(key_.end(), {taken.queue.value, taken.id.value});
    const LaunchId id{ids_.intern(key_)};
    if (id.value > launches_.size()) {
      launches_.push_back({taken.queue, taken.id, taken.packet, dependencies_of(taken.packet)});
    }
    return id;
  }
  const Launch& operator[](LaunchId id) const { return launches_[id.value - 1]; }
  [[nodiscard]] Bytes footprint() const { return Bytes{ids_.footprint().value + launches_.size() * sizeof(Launch)}; }

private:
  Interner<std::vector<std::uint64_t>> ids_;
  std::deque<Launch> launches_;
  std::vector<std::uint64_t> key_;
};

struct MachineOptions {
  Processor processor = Processor::hsa;
  Rules rules;
  EarlyCells early_cells;
  /// Whether what threads observe is part of the state.
  bool observing = false;
  Tick tick;
};

/// What every agent acts on.
struct Surroundings {
  Surroundings(const ThreadBodies& of, const MachineOptions& options)
      : bodies(of), memory(*of.layout, *of.bindings, options.rules), thread_words(memory.words, of.host_threads()),
        caches(memory), host_memory(memory, thread_words, caches, options.early_cells),
        programs(memory, of, options.tick), has_kernels(!of.layout->kernels.empty()) {}

  [[nodiscard]] bool applies(Rule rule) const { return memory.rules(rule); }

  const ThreadBodies& bodies;
  AddressSpace memory;
  ThreadWords thread_words;
  Caches caches;
  HostMemory host_memory;
  Programs programs;
  Launches launches;
  Observers observers;
  const bool has_kernels;
};

[[noreturn]] void throw_unmodelled(std::string_view what, const Op& op);

/// Tells the observers if the thread cannot go past the event. Throws Undecided if the event is not modelled.
bool fails_at(const Observers& observers, ThreadId thread, const Op& op);

} // namespace aqlsim::sim
