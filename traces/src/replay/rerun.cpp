#include <aqlsim/traces/rerun.hpp>

#include <algorithm>
#include <utility>

namespace aqlsim::trace {
namespace {

constexpr std::size_t part_packets = 32768;
constexpr std::size_t part_queues = 16;
/// Enough to run ahead of a barrier, and small enough that the rings wrap.
constexpr SlotCount rerun_slots{1024};

} // namespace

struct Rerun::Submitter {
  Writer writer;
  std::shared_ptr<const std::vector<Entry>> entries;

  // Every dependency is on an earlier entry, so waiting for a free slot cannot deadlock.
  template <class Port> void operator()(Port& port) const {
    constexpr PacketCount one{1};
    for (const Entry& entry : *entries) {
      const Queue& queue = port[entry.queue];
      const PacketId id = reserve(port, queue, writer, one);
      const Packet packet = packet_for(port, entry, id);
      publish(port, queue, writer, id, {&packet, 1});
      commit(port, queue, writer, id, one);
    }
    for (const Entry& entry : *entries) {
      if (entry.completion) {
        port.wait(port[*entry.completion].value(), equal_to(0));
      }
    }
  }

  static Packet packet_for(const BoundPort& port, const Entry& entry, PacketId id) {
    const Signal completion = entry.completion ? port[*entry.completion] : Signal{};
    if (runs_kernel(entry.kind)) {
      KernelDispatch dispatch = port.probe(id);
      dispatch.header = make_header(PacketType::kernel_dispatch, entry.header);
      dispatch.completion_signal = completion;
      return dispatch;
    }
    const bool any = entry.kind == PacketKind::barrier_or && !entry.dependencies.empty();
    BarrierAnd barrier{.header = make_header(any ? PacketType::barrier_or : PacketType::barrier_and, entry.header),
                       .completion_signal = completion};
    std::ranges::transform(entry.dependencies, barrier.dep_signal.begin(),
                           [&port](SignalId signal) { return port[signal]; });
    if (entry.kind == PacketKind::barrier_value) {
      return BarrierValue{.header = make_header(PacketType::vendor, entry.header),
                          .signal = barrier.dep_signal.front(),
                          .completion_signal = completion};
    }
    return barrier;
  }
};

Rerun::Rerun(Backend& backend, Writer writer, const RunOptions& options)
    : backend_(&backend), writer_(writer), options_(options) {
  // The model finds such a writer clean on every processor, whatever it submits.
  options_.known_clean = writer.reservation == Reservation::ordered && writer.omit == OmittedFences{};
}

void Rerun::accept(const Record& record) {
  if (const auto* created = std::get_if<QueueCreated>(&record.body)) {
    traced_queues_.push_back(*created);
  }
}

void Rerun::completed(const Completion& completion) {
  const Packet& packet = completion.submitted.packet;
  const Header header = packet.header();
  Entry entry{.queue = queue_for(completion.copy ? std::nullopt : std::optional{completion.submitted.queue}),
              .kind = kind_of(packet),
              .header = {header.barrier(), std::min(header.acquire(), FenceScope::system),
                         std::min(header.release(), FenceScope::system)}};
  for (const Serial setter : completion.waited_for) {
    // A setter in an earlier part has finished.
    if (const auto signal = signal_of_serial_.find(setter.value); signal != signal_of_serial_.end()) {
      entry.dependencies.push_back(signal->second);
    }
  }
  if (runs_kernel(entry.kind) && !entry.dependencies.empty()) { // an extended dispatch waits by itself
    entries_.push_back({.queue = entry.queue, .kind = PacketKind::barrier_and, .dependencies = entry.dependencies});
  }
  if (!packet.completion_signal().null()) {
    entry.completion = signal_of_serial_[completion.serial.value] = scenario_.add_signal();
  }
  entries_.push_back(std::move(entry));
  if (entries_.size() >= part_packets) {
    run_part();
  }
}

QueueId Rerun::queue_for(std::optional<QueueId> traced) {
  if (const auto known = std::ranges::find(queues_, traced); known != queues_.end()) {
    return QueueId{static_cast<std::uint32_t>(known - queues_.begin())};
  }
  if (queues_.size() == part_queues) {
    run_part();
  }
  queues_.push_back(traced);
  const SlotCount slots = traced ? traced_queues_.at(traced->value).slots : SlotCount{};
  return scenario_.add_queue({.slots = slots.value != 0 ? std::min(slots, rerun_slots) : rerun_slots});
}

void Rerun::run_part() {
  Scenario scenario = std::exchange(scenario_, Scenario{});
  const auto entries = std::make_shared<const std::vector<Entry>>(std::exchange(entries_, {}));
  queues_.clear();
  signal_of_serial_.clear();
  RunResult& all = result_.run;
  if (entries->empty() || all.finding || !result_.complete) {
    return;
  }
  scenario.name = "trace";
  scenario.add_thread("submitter", Submitter{writer_, entries});
  const RunResult part = backend_->run(scenario, options_);
  result_.submitted.value += entries->size();
  result_.complete = part.runs >= options_.runs && part.packets.value >= entries->size() * options_.runs.value;
  const PacketCount packets{all.packets.value + part.packets.value};
  const auto elapsed = all.elapsed + part.elapsed;
  all = part;
  all.packets = packets;
  all.elapsed = elapsed;
}

RerunResult Rerun::finish() {
  run_part();
  return result_;
}

} // namespace aqlsim::trace
