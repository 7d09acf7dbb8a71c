#include "record/recorded_process.hpp"

#include <aqlsim/core/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <system_error>

namespace aqlsim {
namespace {

/// A program with a stray pointer can write anything to its channel.
struct DamagedChannel {};

template <class T> T take_from(std::string_view& content) {
  if (content.size() < sizeof(T)) {
    throw DamagedChannel{};
  }
  T value;
  std::memcpy(static_cast<void*>(&value), content.data(), sizeof value);
  content.remove_prefix(sizeof value);
  return value;
}

} // namespace

RecordedProcess::RecordedProcess(Recording& recording, ProcessId id, int channel_file)
    : recording_(recording), channel_(channel_file), record_{.origin = {.process = id}} {
  if (!channel_.usable()) {
    throw std::system_error(errno, std::generic_category(), "cannot share memory with the recorded program");
  }
  ++recording_.summary.processes;
}

bool RecordedProcess::collect() {
  const std::uint64_t written = channel_.control().written.load(std::memory_order_acquire);
  const std::uint64_t waiting = written - collected_;
  try {
    if (waiting > channel::ring_size && !damaged_) {
      throw DamagedChannel{};
    }
    for (std::string_view rest{channel_.at(collected_), damaged_ ? 0 : waiting}; !rest.empty();) {
      std::string_view entry = rest;
      const auto head = take_from<channel::Head>(entry);
      if (head.entry_size() > rest.size()) {
        throw DamagedChannel{};
      }
      record_.origin.thread = head.thread;
      record_.origin.time = head.time;
      translate(head.kind, entry.substr(0, head.size));
      rest.remove_prefix(head.entry_size());
    }
  } catch (const DamagedChannel&) {
    damaged_ = true;
    add_gap("the program overwrote the recorder's memory");
  }
  collected_ = written;
  channel_.control().collected.store(written, std::memory_order_release);
  return waiting > channel::ring_size / 2;
}

void RecordedProcess::finish(bool exited_by_itself) {
  // As no thread's records, so that they end no wait.
  record_.origin.thread = {};
  const channel::Control& control = channel_.control();
  for (const channel::Indices& indices : control.indices) {
    if (indices.in_use && indices.queue.value < queues_.size()) {
      emit(trace::QueueSeen{queue_of(indices.queue), PacketId{indices.reserved}, indices.rung_until});
    }
  }
  if (control.interrupted) {
    add_gap("a signal handler called ROCr or exit in the middle of a recorded call");
  }
  if (exited_by_itself || control.ended) {
    emit(trace::Ended{});
  }
}

void RecordedProcess::translate(channel::Kind kind, std::string_view content) {
  using enum channel::Kind;
  switch (kind) {
  case queue_created: return add_queue(take_from<trace::QueueCreated>(content));
  case queue_destroyed: return emit(trace::QueueDestroyed{queue_of(take_from<trace::QueueDestroyed>(content).queue)});
  case kernel_loaded: {
    const auto object = take_from<Address>(content);
    kernels_[object.value] = {std::string{content}};
    return;
  }
  case submitted:
  case rung:
  case stuck: return add_packet(kind, take_from<channel::Slot>(content));
  case signal_changed: return emit(take_from<trace::SignalChanged>(content));
  case copy_submitted: return add_copy(content);
  case host_waited: return emit(take_from<trace::HostWaited>(content));
  case signal_seen: return emit(take_from<trace::SignalSeen>(content));
  case queue_seen: {
    auto seen = take_from<trace::QueueSeen>(content);
    seen.queue = queue_of(seen.queue);
    return emit(seen);
  }
  case handler_changed: return emit(take_from<trace::HandlerChanged>(content));
  case faulted: return emit(trace::Faulted{content});
  case gap: return add_gap(content);
  }
  throw DamagedChannel{};
}

void RecordedProcess::add_queue(trace::QueueCreated created) {
  if (recording_.summary.queues == limits::trace_queues) {
    throw InputError(fmt::format("the program created more than the {} queues that a trace may have", //
                                 limits::trace_queues));
  }
  created.queue = queues_.emplace_back(recording_.summary.queues++);
  emit(created);
}

void RecordedProcess::add_packet(channel::Kind kind, const channel::Slot& slot) {
  Packet packet;
  packet.words = slot.words;
  const QueueId queue = queue_of(slot.queue);
  if (kind == channel::Kind::stuck) {
    emit(trace::Snapshot{packet, queue, kernel_of(packet), slot.read_index, slot.id});
    return;
  }
  ++recording_.summary.packets.value;
  emit(trace::Submitted{packet, queue, slot.id, kernel_of(packet), slot.read_index});
  if (kind == channel::Kind::rung) {
    emit(trace::Doorbell{queue, slot.id});
  }
}

void RecordedProcess::add_copy(std::string_view content) {
  const auto completion = take_from<Signal>(content);
  std::array<Signal, limits::copy_dependencies> dependencies;
  std::size_t count = 0;
  while (!content.empty() && count < dependencies.size()) {
    dependencies.at(count++) = take_from<Signal>(content);
  }
  ++recording_.summary.copies;
  emit(trace::CopySubmitted{{dependencies.data(), count}, completion});
  if (!content.empty()) {
    add_gap(fmt::format("a copy waits for more than {} signals", limits::copy_dependencies));
  }
}

void RecordedProcess::add_gap(std::string_view reason) {
  if (std::vector<std::string>& gaps = recording_.summary.gaps; std::ranges::find(gaps, reason) == gaps.end()) {
    gaps.emplace_back(reason);
    emit(trace::Gap{reason});
  }
}

std::optional<KernelId> RecordedProcess::kernel_of(const Packet& packet) {
  const auto found =
      runs_kernel(kind_of(packet)) ? kernels_.find(packet.as<KernelDispatch>().kernel_object.value) : kernels_.end();
  if (found == kernels_.end()) {
    return std::nullopt;
  }
  Kernel& kernel = found->second;
  if (!kernel.id) {
    kernel.id = recording_.kernels.id_of(kernel.name, record_.origin, recording_.sink);
  }
  return kernel.id;
}

QueueId RecordedProcess::queue_of(QueueId local) const {
  if (local.value >= queues_.size()) {
    throw DamagedChannel{};
  }
  return queues_[local.value];
}

} // namespace aqlsim
