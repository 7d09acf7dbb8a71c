// The timed driver. The machine says which steps are possible, the clocks say when each is due, and the earliest is
// taken. A processor never sleeps here and a cache never keeps an old value.
#include "explain/account.hpp"
#include "monitors/monitors.hpp"
#include "search/budget.hpp"
#include "search/moves.hpp"
#include "timing/clocks.hpp"

#include <aqlsim/core/error.hpp>

#include <fmt/core.h>

namespace aqlsim {
namespace sim {
namespace {

struct DueStep {
  Instant time = Instant::max();
  Step step;
};

class TimedRun {
public:
  TimedRun(const ThreadBodies& bodies, const TimingOptions& options)
      : profile_(options.profile), machine_options_{.processor = options.processor},
        machine_(bodies, machine_options_) {
    for (ThreadId thread; thread.value < machine_.threads.count().value; ++thread.value) {
      hosts_.push_back({ThreadClock{profile_.costs, thread}});
    }
    for (const QueueSpec& spec : bodies.layout->queues) {
      queues_.push_back({QueueClock{profile_.costs, tally_, options.processor, spec.ring_in_device_memory},
                         spec.first_id, spec.first_id});
    }
    agents_.resize(hosts_.size());
  }

  /// Throws Undecided.
  std::optional<Finding> run(Budget& budget) {
    constexpr std::size_t steps_per_look = 256;
    machine_.start();
    while (!machine_.faults.halted()) {
      const std::optional<Step> step = next_step();
      if (!step) {
        break;
      }
      take(*step);
      if (steps_.size() % steps_per_look == 0) {
        budget.spend(Bytes{machine_.footprint().value + steps_.capacity() * sizeof(Step)});
      }
    }
    return machine_.faults.fault() ? std::optional{explain_fault()} : std::nullopt;
  }

  [[nodiscard]] Timing summary() const {
    Timing timing = tally_.summary(machine_.bodies.title);
    for (const Host& host : hosts_) {
      timing.threads.add(host.clock.spent());
    }
    return timing;
  }

private:
  struct Host {
    ThreadClock clock;
    /// When each pending store lands, in the order of the machine's buffer.
    std::vector<Instant> landings;
    DueStep drain;
  };

  /// A host thread or a wavefront.
  struct Agent {
    /// For a wavefront: when its next event takes effect, once that is possible.
    std::optional<Instant> due;
    /// It spins, until anyone writes anything.
    bool parked = false;
  };

  struct Running {
    Instant begun;
    std::optional<Instant> completes;
  };

  struct QueueTimes {
    QueueClock clock;
    PacketId next_fetch;
    PacketId rung_until;
    /// For each packet from `next_fetch` on.
    Fifo<Instant> rung;
    std::optional<Passage> fetching;
    Fifo<Passage> fetched;
    std::optional<Instant> launches;
    std::vector<Running> running;
    Fifo<Instant> releases;
  };

  struct LineState {
    CacheLine line;
    /// For a slot, on this lap.
    std::optional<Instant> begun;
    Instant published{};
  };

  LineState& line_at(Address address) { return lines_[address.value / packet_size.value]; }
  LineState& slot_line(QueueId queue, PacketId id) { return line_at(machine_.memory.ring(queue).place.slot(id)); }

  /// Of steps that are due together, the first one offered wins: memory changes before a thread looks.
  void offer(Instant time, Step step) {
    if (std::max(time, now_) < best_.time) {
      best_ = {std::max(time, now_), step};
    }
  }

  std::optional<Step> next_step() {
    do {
      best_ = {};
      for (const Host& host : hosts_) {
        offer(host.drain.time, host.drain.step);
      }
      for (QueueId queue; queue.value < queues_.size(); ++queue.value) {
        offer_running_steps(queue);
        offer_queue_steps(queue);
      }
      offer_write_back();
      for (ThreadId thread; thread.value < agents_.size(); ++thread.value) {
        offer_instruction(thread);
      }
    } while (best_.time != Instant::max() && parks(best_.step));
    if (best_.time != Instant::max()) {
      now_ = best_.time;
      return best_.step;
    }
    if (goes_on(machine_)) {
      throw Undecided("the run can go on only by a step that the timed model has no cost for");
    }
    return std::nullopt;
  }

  void offer_running_steps(QueueId queue) {
    QueueTimes& timed = queues_[queue.value];
    for (std::uint32_t position = 0; position < timed.running.size(); ++position) {
      Running& running = timed.running[position];
      const Step complete{Action::complete, queue.value, position};
      if (!running.completes) {
        const Launch& packet = machine_.processor(queue).running_packet(position);
        for (std::uint32_t dependency = 0; dependency < packet.dependencies.count; ++dependency) {
          if (const Step satisfy{Action::satisfy, queue.value,
                                 position * PacketProcessor::dependency_stride + dependency};
              machine_.can(satisfy)) {
            offer(now_, satisfy);
          }
        }
        if (!machine_.can(complete)) {
          continue;
        }
        const PacketTraits traits{packet.packet};
        const bool opaque =
            runs_kernel(traits.kind) && machine_.memory.regions.find(packet.packet.as<KernelDispatch>().kernel_object,
                                                                     RegionKind::kernel) == nullptr;
        const Instant done = now_ + (opaque ? profile_.costs[Cost::kernel] : Nanoseconds{});
        running.completes = timed.clock.complete(running.begun, done, traits);
      }
      offer(*running.completes, complete);
    }
  }

  void offer_queue_steps(QueueId queue) {
    QueueTimes& timed = queues_[queue.value];
    if (!timed.releases.empty()) {
      const Step advance{Action::advance_read_index, queue.value};
      offer(timed.releases.front(), machine_.can(advance) ? advance : Step{Action::reset_header, queue.value});
    }
    if (!timed.launches && !timed.fetched.empty() && machine_.can({Action::launch, queue.value})) {
      const Packet packet = machine_.processor(queue).next_packet();
      timed.launches = timed.clock.launch(timed.fetched.front(), PacketTraits{packet});
    }
    if (timed.launches) {
      offer(*timed.launches, {Action::launch, queue.value});
    }
    const Step fetch{
        Action::fetch, queue.value,
        static_cast<std::uint32_t>(timed.next_fetch.value - machine_.memory.ring(queue).read_index().value)};
    if (timed.rung.empty() || !machine_.can(fetch)) {
      return;
    }
    if (!timed.fetching) {
      const LineState& slot = slot_line(queue, timed.next_fetch);
      timed.clock.fetch(timed.fetching.emplace(Passage{slot.begun.value_or(now_), slot.published, timed.rung.front()}));
    }
    offer(timed.fetching->fetched, fetch);
  }

  // The price of a write-back is in the access or the fence that asked for it.
  void offer_write_back() {
    const Caches& caches = machine_.caches;
    for (std::uint32_t position = 0; position < caches.state().dirty.size(); ++position) {
      if (caches.can_write_back(position) && caches.owes_write_back(position)) {
        offer(now_, {Action::write_back, 0, position});
        return;
      }
    }
  }

  void offer_instruction(ThreadId thread) {
    Agent& agent = agents_[thread.value];
    const Step step{Action::execute, thread.value};
    const bool host = thread.value < hosts_.size();
    if (agent.parked || (host && hosts_[thread.value].clock.now() >= best_.time) || !machine_.can(step)) {
      return;
    }
    if (host) {
      offer(hosts_[thread.value].clock.now(), step);
      return;
    }
    const Op& op = *machine_.next_op(thread);
    if (op.kind == EventKind::wait && op.trouble == Trouble::none &&
        !op.event.condition.holds(machine_.value_for(thread, op, 0))) {
      return;
    }
    if (!agent.due) {
      agent.due = now_ + cost_of(op.event, profile_, Issuer::wavefront);
    }
    offer(*agent.due, step);
  }

  bool parks(Step step) {
    const ThreadId thread{step.agent};
    const Op* op = step.action == Action::execute ? machine_.next_op(thread) : nullptr;
    if (op == nullptr || !yields_value(op->kind) || op->trouble != Trouble::none ||
        machine_.value_for(thread, *op, 0) != machine_.value_for(thread, *op) || !machine_.spins(thread)) {
      return false;
    }
    agents_[thread.value] = {.parked = true};
    return true;
  }

  void take(Step step) {
    const ThreadId thread{step.agent};
    const bool by_thread = step.action == Action::execute || step.action == Action::drain;
    const std::optional<Instant> lands = step.action == Action::execute ? charge(thread) : std::nullopt;
    if (step.action == Action::drain) {
      note_drain(thread, step.index);
    } else if (!by_thread && step.action != Action::write_back) {
      note_queue_step(step);
    }
    steps_.push_back(step);
    machine_.apply(step);
    tally_.reach(now_);
    if (by_thread && thread.value < hosts_.size()) {
      hosts_[thread.value].landings.resize(machine_.host_memory.buffer(thread).stores.size(), lands.value_or(now_));
      plan_drain(thread);
      note_doorbells();
    }
    agents_.resize(machine_.thread_count().value);
    for (Agent& agent : agents_) {
      agent.parked = false;
    }
    machine_.host_memory.forget_old_buffers();
  }

  /// Moves the thread's clock past its next instruction. For a host thread's store, returns when it lands.
  std::optional<Instant> charge(ThreadId thread) {
    const Op& op = *machine_.next_op(thread);
    if (thread.value >= hosts_.size()) {
      agents_[thread.value].due.reset();
      if (is_store(op.kind) || is_locked(op.kind)) {
        line_at(op.event.address).line = {};
      }
      return std::nullopt;
    }
    ThreadClock& clock = hosts_[thread.value].clock;
    if (is_locked(op.kind) || op.kind == EventKind::mfence || (op.reads() && op.order == StoreOrder::uncached)) {
      clock.drain();
    }
    clock.wait_until(now_, op.in(RegionKind::read_index) ? ThreadTime::ring_full : ThreadTime::waiting);
    std::optional<Instant> lands;
    if (is_fence(op.kind)) {
      clock.fence(op.kind);
    } else if (is_store(op.kind)) {
      LineState& state = line_at(op.event.address);
      state.begun = state.begun.value_or(clock.now());
      lands = clock.store(op.kind, op.type, state.line);
    } else if (op.reads() && op.type != MemoryType::write_back) {
      clock.uncached_load(op.data_path || op.in(RegionKind::hdp_flush) || op.in(RegionKind::doorbell));
    } else if (is_locked(op.kind)) {
      clock.locked(line_at(op.event.address).line);
    } else if (op.reads()) {
      clock.load(line_at(op.event.address).line);
    }
    if (is_locked(op.kind) && op.sets_type()) {
      line_at(op.event.address).published = clock.now();
    }
    tally_.reach(clock.now());
    return lands;
  }

  /// The earliest store, or else one that the machine's rules put before it.
  void plan_drain(ThreadId thread) {
    Host& host = hosts_[thread.value];
    host.drain = {};
    if (const auto first = std::ranges::min_element(host.landings); first != host.landings.end()) {
      const auto position = static_cast<std::uint32_t>(first - host.landings.begin());
      host.drain = {*first,
                    {Action::drain, thread.value, machine_.host_memory.landing(thread, position).steps.front()}};
    }
  }

  void note_drain(ThreadId thread, std::uint32_t position) {
    const std::vector<const Op*>& stores = machine_.host_memory.landing(thread, position).stores;
    std::vector<Instant>& landings = hosts_[thread.value].landings;
    const auto first = landings.begin() + position;
    landings.erase(first, first + static_cast<std::ptrdiff_t>(stores.size()));
    for (const Op* op : stores) {
      if (op->sets_type()) {
        line_at(op->event.address).published = now_;
      }
    }
  }

  void note_doorbells() {
    for (QueueId queue; queue.value < queues_.size(); ++queue.value) {
      QueueTimes& timed = queues_[queue.value];
      // A doorbell's value may be any distance ahead, so the rest is noted later.
      for (; timed.rung_until < machine_.processor(queue).rung_until() && timed.rung.size() < limits::slots.value;
           ++timed.rung_until.value) {
        timed.rung.push(now_);
      }
    }
  }

  void note_queue_step(Step step) {
    const QueueId queue{step.agent};
    QueueTimes& timed = queues_[queue.value];
    switch (step.action) {
    case Action::fetch:
      timed.fetched.push(*std::exchange(timed.fetching, std::nullopt));
      timed.rung.pop();
      ++timed.next_fetch.value;
      break;
    case Action::launch:
      timed.running.push_back({timed.fetched.front().begun});
      timed.fetched.pop();
      timed.launches.reset();
      timed.releases.push(timed.clock.last_release());
      break;
    case Action::satisfy: timed.clock.satisfy(now_); break;
    case Action::reset_header: slot_line(queue, machine_.memory.ring(queue).read_index()) = {}; break;
    case Action::advance_read_index:
      timed.releases.pop();
      line_at(machine_.memory.ring(queue).place.read_index) = {};
      break;
    case Action::complete:
      line_at(machine_.processor(queue).running_packet(step.index).packet.completion_signal().value()) = {};
      timed.running.erase(timed.running.begin() + step.index);
      break;
    default: break;
    }
  }

  /// Only now is a journal needed.
  Finding explain_fault() {
    MonitoredMachine machine{machine_.bodies, machine_options_};
    Journal again{machine};
    for (const Step step : steps_) {
      again.take(step);
    }
    if (!machine.faults.halted()) {
      goes_on(machine);
    }
    if (!machine.faults.fault()) {
      throw Undecided("a thread did something else when it was run again with the same values");
    }
    return explain(again, *machine.faults.fault());
  }

  const Profile& profile_;
  MachineOptions machine_options_;
  MonitoredMachine machine_;
  Tally tally_;
  std::vector<Host> hosts_;
  std::vector<Agent> agents_;
  std::vector<QueueTimes> queues_;
  std::unordered_map<std::uint64_t, LineState> lines_;
  std::vector<Step> steps_;
  Instant now_{};
  DueStep best_;
};

} // namespace
} // namespace sim

Timing time_scenario(const Scenario& scenario, const TimingOptions& options) {
  require_valid(scenario);
  if (const std::optional<Workload>& workload = scenario.workload;
      workload && workload->producers.value * workload->packets.value > limits::timed_packets.value) {
    throw InputError(fmt::format("a timed run may have {} packets from all its producers, not {}",
                                 limits::timed_packets.value, workload->producers.value * workload->packets.value));
  }
  const CheckOptions budgets{
      .time_budget = options.time_budget, .memory_budget = options.memory_budget, .cancel = options.cancel};
  std::mutex unused;
  sim::Budget budget{budgets, options.processor, unused};
  sim::ThreadBodies bodies{scenario, scenario.simulated_bindings(), {}};
  std::optional<sim::TimedRun> run;
  std::optional<Finding> finding;
  std::string reason;
  try {
    finding = bodies.until_settled([&] {
      std::optional<Finding> found = run.emplace(bodies, options).run(budget);
      if (found) {
        bodies.try_harder(false);
      }
      return found;
    });
  } catch (const sim::Undecided& undecided) {
    reason = undecided.what();
  }
  Timing timing = run ? run->summary() : Timing{scenario.name};
  timing.finding = std::move(finding);
  timing.reason = std::move(reason);
  return timing;
}

std::vector<Writer> each_writer(Writer like) {
  return {{WriterKind::plain, like.reservation, like.omit},
          {WriterKind::nt, like.reservation, like.omit},
          {WriterKind::movdir64b, like.reservation, like.omit}};
}

std::vector<Timing> time_writers(Workload workload, const TimingOptions& options) {
  std::vector<Timing> timings;
  for (const Writer writer : each_writer(workload.writer)) {
    workload.writer = writer;
    timings.emplace_back(time_scenario(make_scenario(workload), options)).name = name(writer.kind);
  }
  return timings;
}

} // namespace aqlsim
