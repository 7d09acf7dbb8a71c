// The search through the library: our writers, and three in other styles, at the sizes that peers struggle with.
#include <aqlsim/sim/check.hpp>

#include <fmt/core.h>

#include <thread>

namespace {

using namespace aqlsim;

struct Size {
  ThreadCount producers;
  PacketCount packets;
  SlotCount slots;
};

constexpr Size sized(std::uint32_t producers, std::uint64_t packets, std::uint32_t slots) {
  return {ThreadCount{producers}, PacketCount{packets}, SlotCount{slots}};
}
constexpr std::array sizes{sized(1, 1, 4), sized(1, 8, 4), sized(3, 1, 2),
                           sized(2, 2, 4), sized(3, 2, 4), sized(4, 2, 4)};
constexpr std::uint64_t step = 1;

void write_and_ring(EventPort& port, const Queue& queue, PacketId id) {
  const Packet packet = port.probe(id);
  port.copy(queue.slot(id) + Bytes{4}, std::as_bytes(std::span{packet.words}).subspan(4));
  port.store_release(queue.slot(id), packet.first_dword());
  port.ring(queue, id);
}

void submit_with_bare_spin(EventPort& port, const Queue& queue) {
  const PacketId id{port.fetch_add(queue.write_index, step)};
  while (id.value - port.load(queue.read_index) >= queue.slots.value) {
  }
  write_and_ring(port, queue, id);
}

void submit_with_compare_exchange(EventPort& port, const Queue& queue) {
  while (true) {
    const std::uint64_t id = port.load(queue.write_index);
    if (id - port.load(queue.read_index) < queue.slots.value &&
        port.compare_exchange(queue.write_index, id, id + 1) == id) {
      write_and_ring(port, queue, PacketId{id});
      return;
    }
  }
}

void submit_under_lock(EventPort& port, const Queue& queue) {
  while (port.exchange(queue.reserved, step) != 0) {
  }
  submit_with_bare_spin(port, queue);
  port.store_release(queue.reserved, step - 1);
}

using Factory = std::function<Scenario(Size)>;

Factory own_style(void (*submit_one)(EventPort&, const Queue&)) {
  return [=](Size size) {
    Scenario scenario;
    scenario.add_threads("producer", size.producers, [=, queue = scenario.add_queue({size.slots})](EventPort& port) {
      for (std::uint64_t packet = 0; packet < size.packets.value; ++packet) {
        submit_one(port, port[queue]);
      }
    });
    return scenario;
  };
}

Factory ours(Workload shape) {
  return [=](Size size) {
    return make_scenario(
        {shape.writer, size.producers, size.packets, size.slots, shape.ring, shape.kernargs, shape.batch});
  };
}

/// The best of a few, to leave out other processes' time.
double seconds_for(const Scenario& scenario, const CheckOptions& options) {
  std::chrono::duration<double> best = std::chrono::hours{1};
  std::chrono::duration<double> spent{};
  for (int round = 0; round < 5 && spent < std::chrono::seconds{2}; ++round) {
    const auto start = std::chrono::steady_clock::now();
    const CheckResult result = check(scenario, options);
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    if (options.strategy == Strategy::exhaustive && result.verdict() == Verdict::inconclusive) {
      fmt::print("{}", result.report());
    }
    best = std::min(best, took);
    spent += took;
  }
  return best.count();
}

void time_exhaustive_search() {
  fmt::print("{:<32}", "ms for all three processors");
  for (const Size& size : sizes) {
    fmt::print("{:>10}", fmt::format("W({},{},{})", size.producers.value, size.packets.value, size.slots.value));
  }
  const auto row = [](const std::string& title, const Factory& factory) {
    fmt::print("\n{:<32}", title);
    for (const Size& size : sizes) {
      fmt::print("{:>10.2f}", 1e3 * seconds_for(factory(size), {}));
    }
  };
  for (const WriterKind kind : {WriterKind::plain, WriterKind::nt, WriterKind::movdir64b}) {
    for (const Reservation reservation : {Reservation::fetch_add, Reservation::ordered}) {
      row(fmt::format("{}, {}", name(kind), name(reservation)), ours({{kind, reservation}}));
    }
    row(fmt::format("{}, batches of 2", name(kind)), ours({.writer = {kind}, .batch = PacketCount{2}}));
  }
  row("nt, kernargs", ours({.writer = {WriterKind::nt}, .kernargs = true}));
  row("plain, write-combining ring", ours({.ring = MemoryType::write_combining}));
  row("bare spin loop", own_style(submit_with_bare_spin));
  row("compare-exchange", own_style(submit_with_compare_exchange));
  row("spin lock", own_style(submit_under_lock));
  fmt::print("\n\n");
}

void time_sampling() {
  const Scenario scenario = ours({{WriterKind::nt}})(sized(2, 8, 4));
  for (const Strategy strategy : {Strategy::random, Strategy::pct}) {
    double alone = 0;
    for (ThreadCount jobs{1}; jobs.value <= std::min(8U, std::thread::hardware_concurrency()); jobs.value *= 2) {
      const CheckOptions options{
          .processors = {Processor::hsa}, .strategy = strategy, .runs = RunCount{1'000'000}, .jobs = jobs};
      const double rate = static_cast<double>(options.runs.value) / seconds_for(scenario, options);
      alone = jobs.value == 1 ? rate : alone;
      fmt::print("{} W(2,8,4), {} jobs: {:.0f} runs/s, {:.2f} times one job\n", name(strategy), jobs.value, rate,
                 rate / alone);
    }
  }
}

} // namespace

int main() {
  time_exhaustive_search();
  time_sampling();
}
