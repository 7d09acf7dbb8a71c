// Fetching, sleeping and launching are each worst at the first moment at which they can happen, and nothing can take
// that chance away again. So a reduced search does them at once.
#pragma once

#include "agents/machine.hpp"

namespace aqlsim::sim {

class EagerProcessors {
public:
  explicit EagerProcessors(Machine& machine);
  EagerProcessors(const EagerProcessors&) = delete;
  EagerProcessors& operator=(const EagerProcessors&) = delete;
  ~EagerProcessors() = default;

  /// Something may have changed for the processor. Writes that reach memory are noticed without this.
  void unsettle(QueueId queue) { unsettled_ |= std::uint64_t{1} << queue.value; }
  void settle();
  /// Reads as much of the slot as the processor may.
  void look_at(PacketProcessor& processor, PacketId id);
  void launch(PacketProcessor& processor);

private:
  void settle(PacketProcessor& processor);

  Machine* machine_;
  /// For each queue: slots before this id have been looked at since they were covered.
  std::vector<WordId> examined_;
  // These do not outlast a move.
  std::uint64_t unsettled_ = 0;
  std::vector<const Op*> landed_headers_;
};

} // namespace aqlsim::sim
