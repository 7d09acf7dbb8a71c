// The fields of each record, stated once for the encoder, the decoder and the JSON dump.
#pragma once

#include <aqlsim/core/layout.hpp>
#include <aqlsim/core/trace.hpp>

#include <type_traits>

namespace aqlsim::trace {

/// In the order of Body's alternatives.
inline constexpr auto record_names =
    name_list("started", "queue-created", "queue-destroyed", "kernel-named", "submitted", "doorbell", "snapshot",
              "signal-changed", "copy-submitted", "host-waited", "signal-seen", "faulted", "gap", "ended", "queue-seen",
              "handler-changed");
static_assert(record_names.size() == std::variant_size_v<Body>);

template <class Actual, class Wanted> inline constexpr bool is_a = std::is_same_v<std::remove_const_t<Actual>, Wanted>;

/// Calls `field(name, member)` in the order of the file format. `of` may be const.
template <class Field, class Part> [[gnu::always_inline]] inline void visit_fields(Field& field, Part& of) {
  if constexpr (is_a<Part, Started>) {
    field("source", of.source);
  } else if constexpr (is_a<Part, QueueCreated>) {
    field("queue", of.queue);
    field("slots", of.slots);
    field("address", of.address);
    field("gpu", of.gpu);
    field("ring", of.ring);
    field("already_running", of.already_running);
  } else if constexpr (is_a<Part, QueueDestroyed>) {
    field("queue", of.queue);
  } else if constexpr (is_a<Part, KernelNamed>) {
    field("kernel", of.kernel);
    field("name", of.name);
  } else if constexpr (is_a<Part, Submitted>) {
    field("queue", of.queue);
    field("id", of.id);
    field("kernel", of.kernel);
    field("read_index", of.read_index);
    field("ran", of.ran);
    field("packet", of.packet);
  } else if constexpr (is_a<Part, Doorbell>) {
    field("queue", of.queue);
    field("last", of.last);
  } else if constexpr (is_a<Part, Snapshot>) {
    field("queue", of.queue);
    field("kernel", of.kernel);
    field("read_index", of.read_index);
    field("write_index", of.write_index);
    field("packet", of.packet);
  } else if constexpr (is_a<Part, SignalChanged>) {
    field("signal", of.signal);
    field("change", of.change);
    field("value", of.value);
  } else if constexpr (is_a<Part, CopySubmitted>) {
    field("dependencies", of.dependencies);
    field("completion", of.completion);
  } else if constexpr (is_a<Part, HostWaited>) {
    field("signal", of.signal);
    field("comparison", of.condition.comparison);
    field("operand", of.condition.operand);
    field("mask", of.condition.mask);
  } else if constexpr (is_a<Part, SignalSeen>) {
    field("signal", of.signal);
    field("value", of.value);
  } else if constexpr (is_a<Part, Faulted>) {
    field("message", of.message);
  } else if constexpr (is_a<Part, Gap>) {
    field("reason", of.reason);
  } else if constexpr (is_a<Part, QueueSeen>) {
    field("queue", of.queue);
    field("write_index", of.write_index);
    field("rung_until", of.rung_until);
    field("read_index", of.read_index);
  } else if constexpr (is_a<Part, HandlerChanged>) {
    field("signal", of.signal);
    field("registered", of.registered);
  } else {
    static_assert(is_a<Part, Ended>);
  }
}

} // namespace aqlsim::trace
