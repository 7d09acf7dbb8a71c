#include <aqlsim/core/assumptions.hpp>
#include <aqlsim/core/error.hpp>
#include <aqlsim/traces/pattern.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace aqlsim::trace {

struct SubmissionPattern::Producer {
  Writer writer;
  QueueId queue_id;
  BufferId kernarg_pool;
  std::vector<std::vector<PacketShape>> batches;

  template <class Port> void operator()(Port& port) const {
    const Queue& queue = port[queue_id];
    std::array<Packet, limits::window_packets.value> packets;
    for (const std::vector<PacketShape>& batch : batches) {
      const PacketCount count{batch.size()};
      const PacketId first = reserve(port, queue, writer, count);
      for (std::size_t index = 0; index < batch.size(); ++index) {
        packets.at(index) = prepare(port, batch[index], first + PacketCount{index});
      }
      const bool kernargs = std::ranges::count(batch, PacketShape::dispatch_with_kernargs) != 0;
      publish(port, queue, writer, first, {packets.data(), batch.size()},
              kernargs ? Kernargs::written : Kernargs::none);
      commit(port, queue, writer, first, count);
    }
  }

  template <class Port> Packet prepare(Port& port, PacketShape shape, PacketId id) const {
    switch (shape) {
    case PacketShape::barrier: return BarrierAnd{};
    case PacketShape::barrier_value: return BarrierValue{};
    case PacketShape::dispatch: return port.probe(id);
    case PacketShape::dispatch_with_kernargs: break;
    }
    const Address block =
        port[kernarg_pool] + Bytes{id.value % limits::window_packets.value * probe_kernarg_size.value};
    write_kernargs(port, block, probe_kernargs(id));
    return port.probe(id, block);
  }
};

SubmissionPattern::SubmissionPattern(PatternOptions options) : options_(options) {
  // One packet would show no two producers together.
  if (options.window.value < 2 || options.window > limits::window_packets) {
    throw InputError(
        fmt::format("a window must hold 2 to {} packets, not {}", limits::window_packets.value, options.window.value));
  }
}

void SubmissionPattern::accept(const Record& record) {
  const NativeThreadId thread = record.origin.thread;
  if (const auto* created = std::get_if<QueueCreated>(&record.body)) {
    streams_.push_back({*created});
  } else if (const auto* submitted = std::get_if<Submitted>(&record.body)) {
    Stream& stream = streams_.at(submitted->queue.value);
    if (stream.recent.size() == options_.window.value) {
      note_window(stream);
      stream.recent.erase(stream.recent.begin());
    }
    const PacketKind kind = kind_of(submitted->packet);
    const bool kernargs = kernarg_address_of(submitted->packet).value != 0;
    const PacketShape shape = runs_kernel(kind)
                                  ? (kernargs ? PacketShape::dispatch_with_kernargs : PacketShape::dispatch)
                              : kind == PacketKind::barrier_value ? PacketShape::barrier_value
                                                                  : PacketShape::barrier;
    stream.recent.push_back({thread, {.packet = shape}, {submitted->queue, submitted->id, record.origin.line}});
    nameless_threads_ = nameless_threads_ || thread.value == 0;
  } else if (const auto* doorbell = std::get_if<Doorbell>(&record.body)) {
    std::vector<Recent>& recent = streams_.at(doorbell->queue.value).recent;
    if (const auto last = std::ranges::find(recent.rbegin(), recent.rend(), thread, &Recent::thread);
        last != recent.rend()) {
      last->step.rings = true;
    }
  }
}

void SubmissionPattern::finish() {
  for (const Stream& stream : streams_) {
    if (!stream.recent.empty()) {
      note_window(stream);
    }
  }
  streams_.clear();
}

void SubmissionPattern::note_window(const Stream& stream) {
  // Every ring starts as if it had wrapped, so slots that the window does not reach change nothing.
  const auto needed = static_cast<std::uint32_t>(std::bit_ceil(stream.recent.size()));
  const std::uint32_t real = stream.created.slots.value;
  Shape shape{.ring = options_.ring.value_or(stream.created.ring),
              .slots = SlotCount{real != 0 ? std::min(real, needed) : needed}};
  std::uint8_t threads = 0;
  for (const Recent& packet : stream.recent) {
    const auto first = static_cast<std::size_t>(std::ranges::find(stream.recent, packet.thread, &Recent::thread) -
                                                stream.recent.begin());
    Step& step = shape.steps.at(shape.size) = packet.step;
    step.thread = first == shape.size ? threads++ : shape.steps.at(first).thread;
    ++shape.size;
  }
  if (known_.contains(shape)) {
    return;
  }
  if (windows_.size() == limits::windows) {
    too_many_ = true;
    return;
  }
  known_.insert(shape);
  windows_.emplace_back(shape, stream.recent.front().place);
}

Scenario SubmissionPattern::scenario(std::size_t window) const {
  const auto& [shape, place] = windows_.at(window);
  Scenario scenario{fmt::format("{} writer on queue {} from packet {}", name(options_.writer.kind), place.queue.value,
                                place.first.value)};
  const Producer idle{options_.writer, scenario.add_queue({.slots = shape.slots, .ring = shape.ring}),
                      scenario.add_buffer({.name = "kernargs",
                                           .size = Bytes{limits::window_packets.value * probe_kernarg_size.value},
                                           .kernarg_block = probe_kernarg_size})};
  std::vector<Producer> producers;
  std::array<bool, limits::window_packets.value> in_batch{};
  for (const Step& step : std::span{shape.steps}.first(shape.size)) {
    producers.resize(std::max<std::size_t>(producers.size(), step.thread + 1U), idle);
    auto& batches = producers[step.thread].batches;
    if (!in_batch.at(step.thread) || batches.back().size() == shape.slots.value) {
      batches.emplace_back();
    }
    batches.back().push_back(step.packet);
    in_batch.at(step.thread) = !step.rings;
  }
  // Equal producers go in one group, so that a search can treat them as interchangeable.
  std::ranges::stable_sort(producers, {}, &Producer::batches);
  for (auto first = producers.begin(); first != producers.end();) {
    const auto end = std::ranges::upper_bound(first, producers.end(), first->batches, {}, &Producer::batches);
    scenario.add_threads(fmt::format("producer {}", static_cast<char>('A' + scenario.threads.size())),
                         ThreadCount{static_cast<std::uint32_t>(end - first)}, *first);
    first = end;
  }
  return scenario;
}

std::string SubmissionPattern::scope() const {
  const Writer& writer = options_.writer;
  return fmt::format(
      "the writer is assumed ({}, {}{}{}{}), since a trace shows no stores or fences{}; the search covers "
      "each run of {} consecutive packets in a queue ({}{} different)",
      name(writer.kind), name(writer.reservation), writer.omit.body ? ", no body-fence" : "",
      writer.omit.kernarg ? ", no kernarg-fence" : "", writer.omit.doorbell ? ", no doorbell-fence" : "",
      nameless_threads_ ? ", and so is one producer, since this one names no threads" : "", options_.window.value,
      too_many_ ? "more than " : "", windows_.size());
}

PatternResult SubmissionPattern::search(Backend& backend, RunOptions options) const {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  const std::chrono::milliseconds allowed = options.deadline;
  PatternResult result;
  RunResult& all = result.run;
  std::size_t unfinished = 0;
  for (std::size_t window = 0; window < windows_.size() && !all.finding; ++window) {
    options.deadline = allowed - std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - start);
    if (options.deadline.count() <= 0 || (options.cancel != nullptr && *options.cancel)) {
      break;
    }
    RunResult one = backend.run(scenario(window), options);
    ++result.searched;
    all.runs.value += one.runs.value;
    all.observed.value += one.observed.value;
    all.packets.value += one.packets.value;
    all.emulated = one.emulated;
    add_assumptions(all.assumptions, one.assumptions);
    if (one.verdict == Verdict::violation) {
      all.finding = std::move(one.finding);
      all.witness = std::move(one.witness);
      result.place = windows_[window].second;
    } else if (one.verdict == Verdict::inconclusive && unfinished++ == 0) {
      all.reason = std::move(one.reason);
    }
  }
  unfinished += windows_.size() - result.searched;
  if (all.finding) {
    all.reason.clear();
  } else if (unfinished != 0) {
    all.reason = fmt::format("{} of {} windows were not searched to the end: {}", unfinished, windows_.size(),
                             all.reason.empty() ? "the time ran out, or the search was stopped" : all.reason);
  } else if (too_many_ || windows_.empty()) {
    all.reason = too_many_ ? fmt::format("only the first {} different windows were searched", limits::windows)
                           : "the trace holds no submission to search";
  }
  all.verdict = all.finding ? Verdict::violation : all.reason.empty() ? Verdict::clean : Verdict::inconclusive;
  all.elapsed = Clock::now() - start;
  return result;
}

} // namespace aqlsim::trace
