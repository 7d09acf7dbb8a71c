#pragma once

#include "engine.hpp"
#include "events.hpp"

#include <aqlsim/core/native_ring.hpp>

namespace aqlsim::emulator {

/// The packet processor of one AQL queue. Each packet completes before the next is fetched.
class AqlEngine final : public Engine, public NativeRing {
public:
  AqlEngine(const Ring& ring, Events& events);

  bool step() override;

  /// The steps of the life cycle that differ from NativeRing's.
  bool run(const FetchedPacket& fetched);
  void complete(const FetchedPacket& fetched);

private:
  [[nodiscard]] Address runtime_queue() const;
  void fetch();
  void suffer_fault();
  void raise_error(std::int64_t code);
  void interrupt(Signal signal);

  Events& events_;
  QueueLifeCycle<FetchedPacket> packets_;
  bool stopped_ = false;
};

} // namespace aqlsim::emulator
