// What monitors have to say about a run.
#pragma once

#include "memory/op.hpp"

#include <aqlsim/core/finding.hpp>

#include <functional>
#include <set>

namespace aqlsim::sim {

class Account;

/// One thing that a monitor objects to. Each is a constant in its monitor's file.
struct FaultKind {
  enum class Sequel : std::uint8_t {
    /// The run can go on, to show further faults.
    goes_on,
    /// The same, and it is no fault where the outcomes of races are asked for.
    goes_on_racing,
    stops,
    /// The run has ended, with threads that wait for ever.
    stuck,
  };

  Finding (*explain)(Account&);
  Sequel sequel = Sequel::goes_on;
};

/// Cheap to make. Only a run that is repeated with a journal turns it into a Finding.
struct Fault {
  const FaultKind* kind = nullptr;
  QueueId queue;
  PacketId id;
  ThreadId thread;
  /// The event at fault, and one that it clashed with. Either may be null.
  const Op* op = nullptr;
  const Op* other = nullptr;
  /// Whatever else the monitor needs for its account.
  Range range;
  std::array<std::uint64_t, 2> details{};
};

/// Faults are the same if they are of one kind, at the same places in the code, and about the same objects.
struct FaultIdentity {
  struct Place {
    std::string file;
    std::string function;
    std::uint32_t line = 0;
    std::string text;
    Address object;

    friend bool operator==(const Place&, const Place&) = default;
  };

  explicit FaultIdentity(const Fault& fault) : kind(fault.kind), op(place_of(fault.op)), other(place_of(fault.other)) {}
  friend bool operator==(const FaultIdentity&, const FaultIdentity&) = default;

  const FaultKind* kind;
  Place op;
  Place other;

private:
  static Place place_of(const Op* at) {
    return at == nullptr ? Place{}
                         : Place{at->event.site.file, at->event.site.function, at->event.site.line, at->event.text,
                                 at->region != nullptr ? at->region->base : Address{}};
  }
};

class Faults {
public:
  /// Whether the run goes on past a fault. Without it, none does.
  std::function<bool(const Fault&)> passes;
  /// Whether the run so far can really happen. If not, it is dropped, and its fault does not count.
  std::function<bool()> is_real;

  void raise(const Fault& fault) {
    if (halted_) {
      return;
    }
    if (is_real && !is_real()) {
      drop_run();
    } else if (!passes || !passes(fault)) {
      halted_ = true;
      fault_ = fault;
    }
  }
  void drop_run() { halted_ = has_dropped_ = true; }
  /// Over all runs so far.
  [[nodiscard]] bool has_dropped_a_run() const { return has_dropped_; }
  void clear() {
    halted_ = false;
    fault_.reset();
  }

  [[nodiscard]] bool halted() const { return halted_; }
  /// What halted the run, unless it was dropped.
  [[nodiscard]] const std::optional<Fault>& fault() const { return fault_; }

  /// Something that a clean verdict will rest on.
  void assume(std::string_view what) {
    if (!assumptions_.contains(what)) {
      assumptions_.emplace(what);
    }
  }
  /// Over all runs so far.
  [[nodiscard]] const std::set<std::string, std::less<>>& assumptions() const { return assumptions_; }

private:
  std::set<std::string, std::less<>> assumptions_;
  bool halted_ = false;
  bool has_dropped_ = false;
  std::optional<Fault> fault_;
};

} // namespace aqlsim::sim
