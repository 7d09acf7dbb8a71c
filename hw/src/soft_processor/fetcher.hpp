#pragma once

#include "soft_processor/cpu_bus.hpp"

#include <optional>

namespace aqlsim {

/// The processor's end of a Mailbox.
class Fetcher {
public:
  /// Unless a device serves the mailbox, this thread does, whenever it looks for an answer.
  Fetcher(Mailbox& mailbox, bool served_by_device);

  [[nodiscard]] bool busy() const { return busy_; }
  void order(const FetchOrder& order);
  /// Until the unit is watching the slot. This and `withdraw` throw Unavailable if a device stays silent.
  void await_acceptance();
  /// Null until a packet has been taken.
  const Mailbox* poll();
  /// The answer after one more try.
  const Mailbox& withdraw();

private:
  void await(const std::uint64_t& field);

  Mailbox* mailbox_;
  std::optional<FetchUnit<CpuBus>> own_unit_;
  std::uint64_t serial_ = 0;
  bool busy_ = false;
};

} // namespace aqlsim
