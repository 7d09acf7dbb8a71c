// What agents tell monitors. Writes that reach memory are told by AddressSpace.
#pragma once

#include "memory/hook.hpp"
#include "program/programs.hpp"

#include <aqlsim/core/witness.hpp>

namespace aqlsim::sim {

/// A packet that a processor has taken.
struct TakenPacket {
  QueueId queue;
  PacketId id;
  const Packet& packet;
};

struct LoadResult {
  std::uint64_t value = 0;
  /// It may have come from a cache's old copy.
  bool outdated = false;
  /// It was served after a later write of its wavefront, and met a value that was not there at its issue.
  bool overtaken = false;
  /// A workgroup fence had followed it before it was served.
  bool fenced = false;
  /// Where the thread was before it.
  Position at;
};

/// Wavefronts are numbered after host threads.
struct Observers {
  /// Before each single step, except a drain, which is HostMemory::on_landing.
  Hook<Step> on_step;

  /// Before anyone, the thread included, can see them.
  Hook<ThreadId, const Writes&> on_issue;
  /// After a load, a wait that ends, or a locked operation. The thread has moved on.
  Hook<ThreadId, const Op&, LoadResult> on_load;
  /// An event that only says something, such as the size of kernargs.
  Hook<ThreadId, const Op&> on_remark;
  /// A failed assertion or a bad address, past which the thread cannot go.
  Hook<ThreadId, const Op&> on_failure;

  /// With the slot's first cell.
  Hook<const TakenPacket&, WordId> on_fetch;
  Hook<const TakenPacket&> on_launch;
  /// Before the signal changes.
  Hook<const TakenPacket&> on_completion;
  /// With the slot's first cell.
  Hook<WordId> on_header_reset;

  /// Nothing more has to happen.
  Hook<> on_end;

  void step(Action action, std::uint32_t agent, std::uint64_t index = 0) const {
    on_step({action, agent, static_cast<std::uint32_t>(index)});
  }
};

} // namespace aqlsim::sim
