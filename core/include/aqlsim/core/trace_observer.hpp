// What the replay of a trace tells those who look on, such as the timeline and the timed model.
#pragma once

#include <aqlsim/core/trace.hpp>

namespace aqlsim::trace {

/// Numbers a trace's packets and copies, from 1.
using Serial = Strong<struct SerialTag, std::uint64_t>;

struct Completion {
  const Origin& origin;
  /// A copy appears as barrier-AND packets, whose queue and id mean nothing.
  const Submitted& submitted;
  bool copy = false;
  Serial serial;
  /// The packets whose completion it waited for. Each was reported before it.
  std::span<const Serial> waited_for;
};

/// Sees each record, and each packet that can complete, in an order that keeps all dependencies.
class Observer : public Sink {
public:
  virtual void completed(const Completion&) {}
  /// A thread's wait ended at `until`. `setter` is zero if no packet ended it.
  virtual void waited(const Origin& /*since*/, std::chrono::nanoseconds /*until*/, Signal, Serial /*setter*/) {}
};

} // namespace aqlsim::trace
