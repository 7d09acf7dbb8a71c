#include "import/bounded_entry.hpp"
#include "import/cursor.hpp"
#include "import/log_message.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/core/layout.hpp>
#include <aqlsim/traces/trace_file.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace aqlsim::trace {
namespace {

/// Linux's process ids have 22 bits.
constexpr unsigned restart_shift = 22;
constexpr std::size_t longest_fault = 300;

Signal signal_after(std::string_view text, std::string_view words) {
  Cursor cursor{text};
  return {Address{cursor.find(words) ? cursor.hex().value_or(0) : 0}};
}

/// Some versions print the low 32 bits of an index.
PacketId widened(PacketId printed, PacketId near) {
  const auto distance = static_cast<std::int32_t>(printed.value - near.value);
  const PacketId wide{near.value + static_cast<std::uint64_t>(std::int64_t{distance})};
  return near.value >> 31U == 0 || printed.value >> 32U != 0 ? printed : wide;
}

} // namespace

LogInterpreter::LogInterpreter(Sink& sink) : sink_(&sink) { sink.accept({{}, Started{Source::hip_log}}); }

void LogInterpreter::interpret(Message message) {
  Origin& origin = message.origin;
  if (message.kind == MessageKind::runtime_started) {
    const bool seen = restarts_.contains(origin.process) || [&] {
      const auto queue = queues_.lower_bound({origin.process, Address{}});
      return queue != queues_.end() && queue->first.first == origin.process;
    }();
    bounded_entry(restarts_, origin.process) += seen ? 1 : 0;
  }
  if (const auto restarts = restarts_.find(origin.process); restarts != restarts_.end()) {
    origin.process.value += restarts->second << restart_shift;
  }
  if (!waits_.empty()) {
    end_wait(message);
  }
  Cursor details{message.details};
  switch (message.kind) {
  case MessageKind::kernel_name: {
    const std::string_view name = trimmed(message.details.substr(0, message.details.find(", device id")));
    bounded_entry(next_kernels_, origin.actor()) = {kernels_.id_of(name, origin, *sink_), origin};
    if (!contains(name, "HWq=")) { // a name may read like a packet's label
      return;
    }
    break;
  }
  case MessageKind::queue_created: {
    details.find("HWq=");
    const auto address = details.hex();
    const std::uint64_t slots = details.take("with size") ? details.decimal().value_or(0) : 0;
    const bool sound = std::has_single_bit(slots) && slots <= limits::slots.value;
    if (address) {
      create_queue(origin, Address{*address}, SlotCount{sound ? static_cast<std::uint32_t>(slots) : 0}, false);
    }
    break;
  }
  case MessageKind::handler:
    // It may print 1: a signal with a callback starts at 2, and the host takes the rest off.
    if (const Signal signal = signal_after(message.details, "handle("); !signal.null()) {
      sink_->accept({origin, SignalSeen{signal, 0}});
    }
    break;
  case MessageKind::copy: copy(message); break;
  case MessageKind::wait:
  case MessageKind::active_wait: begin_wait(message); break;
  case MessageKind::fault:
    calls_.end_all(origin.actor());
    analysing_hang_ = analysing_hang_ || contains(message.text, "GPU HANG ANALYSIS");
    sink_->accept({origin, Faulted{message.text.substr(0, longest_fault)}});
    break;
  case MessageKind::runtime_started:
  case MessageKind::other: break;
  default: follow_calls(message);
  }
  if (const std::size_t header = find_packet(message.text); header != std::string_view::npos) {
    packets(message, header);
  } else if ((message.text.starts_with("SWq=") || message.text.starts_with("HWq=")) &&
             !contains(message.text, "Metadata")) {
    gap(origin, "a packet line is cut short");
  }
}

void LogInterpreter::finish() {
  const auto report_wait = [this](const Origin& origin, Signal signal) {
    // Without thread ids, a wait that is open may be another thread's.
    if (waits_.emplace(origin.actor(), signal).second || (origin.thread.value == 0 && !signal.null())) {
      sink_->accept({origin, HostWaited{signal, less_than(1)}});
    }
  };
  std::set<ProcessId> launching;
  for (const auto& [actor, kernel] : next_kernels_) {
    launching.insert(actor.first);
  }
  for (const auto& [key, queue] : queues_) {
    const bool full = queue.slots.value != 0 && queue.numbered &&
                      queue.next + PacketCount{1} >= queue.read_index + PacketCount{queue.slots.value};
    if (full && launching.contains(key.first)) {
      sink_->accept({{}, QueueSeen{queue.id, queue.next + PacketCount{1}, queue.next}});
    }
  }
  for (const BlockingCalls::Call& call : calls_.unfinished()) {
    report_wait(call.origin, call.signal);
  }
  for (const Origin& origin : queries_.unanswered()) {
    report_wait(origin, {});
  }
  for (const auto& [actor, kernel] : next_kernels_) {
    if (const Origin& origin = kernel.second; origin.time.count() != 0) { // a fault dump's names have no prefix
      report_wait(origin, {});
    }
  }
}

void LogInterpreter::follow_calls(const Message& message) {
  using enum MessageKind;
  using Call = BlockingCalls::Kind;
  const Origin& origin = message.origin;
  const MessageKind kind = message.kind;
  if (is_api_line(kind)) {
    next_kernels_.erase(origin.actor()); // it went into a graph
    if (origin.thread.value != 0) {
      calls_.end_all(origin.actor());
    }
  }
  if (kind == call_ended && message.text.starts_with("hipDeviceSynchronize")) {
    queries_.forget(origin.process);
  } else if (kind == call_ended) {
    queries_.forget(origin.actor());
  }
  switch (kind) {
  case call_began: return calls_.begin(Call::api, origin);
  case call_ended: return calls_.end(Call::api, origin.actor());
  case query_began: return queries_.ask(origin.actor(), message.details.substr(0, message.details.find(')')));
  case ready:
  case not_ready: return queries_.answer(origin, kind == ready);
  case finish_began: return calls_.begin(Call::finish, origin);
  case finish_ended: return calls_.end(Call::finish, origin.actor());
  case event_wait_began: return calls_.begin(Call::event, origin);
  case event_wait_ended: return calls_.end(Call::event, origin.actor());
  default: return;
  }
}

void LogInterpreter::packets(const Message& message, std::size_t header) {
  found_packet_ = true;
  const Origin& origin = message.origin;
  for (std::string_view text = message.text; header != text.npos; header = find_packet(text)) {
    std::optional<PacketLine> line = parser_.parse(text, header);
    if (!line) {
      gap(origin, "a packet line is cut short, garbled or of an unknown form");
    } else if (text.starts_with("VGPU=") || (analysing_hang_ && origin.time.count() == 0)) {
      const QueueId queue = queue_at(origin, line->queue).id;
      sink_->accept({origin, Snapshot{line->packet, queue, take_kernel(origin), line->read_index.value_or(PacketId{}),
                                      line->write_index.value_or(PacketId{})}});
    } else {
      // ROCm 5.6 to 6.1 name a queue by its ring, except on these lines.
      if (kind_of(line->packet) == PacketKind::barrier_value && !contains(text, "SWq=") &&
          queue_at(origin, line->queue).next == PacketId{}) {
        gap(origin, "this version of HIP does not say which queue a barrier-value packet is in");
      }
      // The versions that print packets only at level 5 do so before they fill in a dispatch's dimensions.
      if (message.level != 4 && kind_of(line->packet) == PacketKind::kernel_dispatch) {
        auto dispatch = line->packet.as<KernelDispatch>();
        dispatch.setup = dispatch.setup != 0 ? dispatch.setup : 3;
        line->packet = dispatch;
      }
      submit(message, *line);
    }
    text.remove_prefix(header + 1);
  }
}

void LogInterpreter::submit(const Message& message, const PacketLine& line) {
  const Origin& origin = message.origin;
  // Threads that share a queue may print out of turn. An index further back is a slot number, from a graph's batch.
  constexpr std::uint64_t out_of_turn = 32;
  queries_.forget(origin.actor());
  LoggedQueue& queue = queue_at(origin, line.queue);
  Submitted submitted{line.packet, queue.id, queue.next};
  if (line.write_index) {
    const PacketId printed = widened(*line.write_index, queue.next);
    const bool slot_number = line.read_index && widened(*line.read_index, printed) > printed + PacketCount{out_of_turn};
    if (!slot_number && (!queue.numbered || printed + PacketCount{out_of_turn} >= queue.next)) {
      submitted.id = printed;
      queue.numbered = true;
    }
  }
  // Without a printed id, ids are only counted, and cannot be compared with a read index.
  if (line.read_index && queue.numbered) {
    submitted.read_index = queue.read_index = widened(*line.read_index, submitted.id);
  }
  queue.next = std::max(queue.next, submitted.id + PacketCount{1});
  if (runs_kernel(kind_of(line.packet))) {
    submitted.kernel = take_kernel(origin);
  }
  if (!line.body_shown) {
    gap(origin, "this version of HIP does not print a barrier-value packet's signals");
  }
  // ROCr's own packets carry out a copy that HIP has logged too, so both count towards its signal.
  arm(origin, line.packet.completion_signal(),
      message.text.starts_with("[***rocr***]") ? SignalChange::added : SignalChange::stored);
  sink_->accept({origin, submitted});
  sink_->accept({origin, Doorbell{queue.id, submitted.id}});
}

void LogInterpreter::copy(const Message& message) {
  const Signal completion = signal_after(message.details, "completion_signal=");
  const Signal dependency = signal_after(message.details, "wait_event=");
  if (!completion.null()) {
    arm(message.origin, completion, SignalChange::stored);
    // A rectangle is copied in rows that share a signal, and each waits for the one before.
    const bool waits = !dependency.null() && dependency != completion;
    sink_->accept({message.origin, CopySubmitted{{&dependency, waits ? 1U : 0U}, completion}});
  }
}

void LogInterpreter::begin_wait(const Message& message) {
  const Origin& origin = message.origin;
  Cursor details{message.details};
  const Signal signal{Address{details.hex().value_or(0)}};
  calls_.note_use(origin.actor(), signal);
  if (signal.null() || (message.kind == MessageKind::active_wait && !details.take(") for -1"))) {
    return;
  }
  // One wait prints up to three lines, and in ROCm 4.5 only the first names the thread.
  const auto same = [&](NativeThreadId thread) {
    const auto wait = waits_.find({origin.process, thread});
    return wait != waits_.end() && wait->second == signal;
  };
  if (!same(origin.thread) && !(origin.thread.value == 0 && same(last_waiter_))) {
    bounded_entry(waits_, origin.actor()) = signal;
    last_waiter_ = origin.thread;
    sink_->accept({origin, HostWaited{signal, less_than(1)}});
  }
}

void LogInterpreter::end_wait(const Message& message) {
  const Origin& origin = message.origin;
  const auto wait = waits_.find(origin.actor());
  if (wait == waits_.end()) {
    return;
  }
  const bool same_wait = (message.kind == MessageKind::wait || message.kind == MessageKind::active_wait) &&
                         Cursor{message.details}.hex() == wait->second.handle.value;
  // A line without a thread id may be another thread's, so only the end of a synchronising call counts.
  const bool over = origin.thread.value != 0 || contains(message.text, "Synchronize: Returned hipSuccess") ||
                    contains(message.text, "hipMemcpy: Returned hipSuccess") ||
                    message.kind == MessageKind::finish_ended;
  if (message.kind == MessageKind::fault) {
    waits_.erase(wait);
  } else if (over && !same_wait) {
    sink_->accept({origin, SignalSeen{wait->second, 0}});
    waits_.erase(wait);
  }
}

LogInterpreter::LoggedQueue& LogInterpreter::create_queue(const Origin& origin, Address address, SlotCount slots,
                                                          bool already_running) {
  if (queue_count_ == limits::trace_queues) {
    throw InputError(fmt::format("a trace may have {} queues", limits::trace_queues));
  }
  const QueueId id{queue_count_++};
  sink_->accept(
      {origin, QueueCreated{.queue = id, .slots = slots, .address = address, .already_running = already_running}});
  return queues_[{origin.process, address}] = {.id = id, .slots = slots};
}

LogInterpreter::LoggedQueue& LogInterpreter::queue_at(const Origin& origin, Address address) {
  const auto known = queues_.find({origin.process, address});
  return known != queues_.end() ? known->second : create_queue(origin, address, SlotCount{}, true);
}

std::optional<KernelId> LogInterpreter::take_kernel(const Origin& origin) {
  auto named = next_kernels_.find(origin.actor());
  if (named == next_kernels_.end()) { // ROCm 4.5 names the thread on the packet's line only
    named = next_kernels_.find({origin.process, NativeThreadId{}});
  }
  if (named == next_kernels_.end()) {
    return std::nullopt;
  }
  const KernelId kernel = named->second.first;
  next_kernels_.erase(named);
  return kernel;
}

void LogInterpreter::arm(const Origin& origin, Signal completion, SignalChange change) {
  if (!completion.null()) {
    calls_.note_use(origin.actor(), completion);
    sink_->accept({origin, SignalChanged{completion, change, 1}});
  }
}

void LogInterpreter::gap(const Origin& origin, std::string_view what) { sink_->accept({origin, Gap{what}}); }

} // namespace aqlsim::trace
