#include "import/profile.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/traces/trace_file.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <limits>

namespace aqlsim::trace {
namespace {

/// Older profilers print the product of a grid's sizes, which may not fit one axis.
template <class T> T clamped(std::uint64_t value) {
  return static_cast<T>(std::min<std::uint64_t>(value, std::numeric_limits<T>::max()));
}

template <class T> std::array<T, 3> clamped(const std::array<std::uint64_t, 3>& sizes) {
  return {clamped<T>(sizes[0]), clamped<T>(sizes[1]), clamped<T>(sizes[2])};
}

std::chrono::nanoseconds profile_time(std::uint64_t time) {
  return std::chrono::nanoseconds{clamped<std::int64_t>(time)};
}

} // namespace

ProfileRows::ProfileRows(Sink& sink, std::function<void(ProfileRow&)> complete)
    : sink_(&sink), complete_(std::move(complete)) {
  sink.accept({{}, Started{Source::profile}});
}

void ProfileRows::add(const ProfileRow& row) {
  if (rows_.size() == limits::profile_disorder) {
    emit_first();
  }
  rows_.emplace_hint(rows_.end(), row.dispatch, row);
}

void ProfileRows::flush() {
  while (!rows_.empty()) {
    emit_first();
  }
  queues_.clear();
}

void ProfileRows::emit_first() {
  ProfileRow row = rows_.begin()->second;
  rows_.erase(rows_.begin());
  if (complete_) {
    complete_(row);
  }
  const Origin origin{ProcessId{clamped<std::uint32_t>(row.process)}, NativeThreadId{row.thread},
                      profile_time(row.submitted != 0 ? row.submitted : row.start), row.line};
  const auto [entry, added] = queues_.try_emplace({row.process, row.agent, row.queue});
  ProfiledQueue& queue = entry->second;
  if (added) {
    if (queue_count_ == limits::trace_queues) {
      throw InputError(fmt::format("a trace may have {} queues", limits::trace_queues));
    }
    queue.id = QueueId{queue_count_++};
    const GpuId gpu = gpus_.try_emplace(row.agent, static_cast<std::uint32_t>(gpus_.size())).first->second;
    sink_->accept(
        {origin, QueueCreated{.queue = queue.id, .address = Address{row.queue}, .gpu = gpu, .already_running = true}});
  }
  // Profiles hold no addresses. These stand for "some kernel" and "some kernargs".
  constexpr Address unknown{0x1000};
  Submitted submitted{KernelDispatch{.setup = 3,
                                     .workgroup_size = clamped<std::uint16_t>(row.workgroup),
                                     .grid_size = clamped<std::uint32_t>(row.grid),
                                     .private_segment_size = clamped<std::uint32_t>(row.private_size),
                                     .group_segment_size = clamped<std::uint32_t>(row.group_size),
                                     .kernel_object = unknown,
                                     .kernarg_address = unknown},
                      queue.id, PacketId{queue.next.value++}, row.kernel};
  if (row.start != 0 && row.end >= row.start) {
    submitted.ran = Interval{profile_time(row.start), profile_time(row.end)};
  }
  sink_->accept({origin, submitted});
  sink_->accept({origin, Doorbell{queue.id, submitted.id}});
}

} // namespace aqlsim::trace
