#pragma once

#include "engine.hpp"
#include "events.hpp"

#include <aqlsim/core/packet.hpp>

#include <optional>

namespace aqlsim::emulator {

/// The packet processor of one AQL queue. Each packet completes before the next is fetched.
class AqlEngine final : public Engine {
public:
  AqlEngine(const Ring& ring, Events& events) : Engine(ring), events_(events) {}

  bool step() override;

private:
  [[nodiscard]] Address slot() const;
  [[nodiscard]] Address runtime_queue() const;
  void fetch();
  void suffer_fault();
  void raise_error(std::int64_t code);
  void retire(const Packet& packet);
  void interrupt(Signal signal);

  Events& events_;
  PacketId next_;
  std::optional<Packet> fetched_;
  bool stopped_ = false;
};

} // namespace aqlsim::emulator
