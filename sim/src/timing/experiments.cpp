#include "timing/experiments.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/core/writer_choice.hpp>
#include <aqlsim/sim/calibration.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <sys/mman.h>

namespace aqlsim::sim {
namespace {

constexpr std::uint64_t lines_per_round = 256;
constexpr std::uint64_t lines_per_message = 4;
constexpr std::uint64_t sample_word = 1;
constexpr Packet sample_packet = KernelDispatch{};

/// The times of a thread's rounds. It is in shared memory, since a backend may run threads in a child process.
struct RoundLog {
  static constexpr std::size_t warm_up = 2;

  std::array<Nanoseconds, 12> rounds;
  bool whole = false;
};

std::shared_ptr<RoundLog> shared_round_log() {
  void* memory = mmap(nullptr, sizeof(RoundLog), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    throw std::bad_alloc{};
  }
  return {new (memory) RoundLog{}, [](RoundLog* log) { munmap(log, sizeof *log); }};
}

/// One thread does `act(port, line)` to each line of a buffer.
template <class Act> Experiment on_each_line(Act act, MemoryType type = MemoryType::write_back) {
  Scenario scenario{"calibration"};
  const BufferId lines = scenario.add_buffer({.size = Bytes{lines_per_round * packet_size.value}, .type = type});
  scenario.add_thread("thread", [=](auto& port) {
    const Address start = port[lines];
    for (std::uint64_t line = 0; line < lines_per_round; ++line) {
      act(port, start + Bytes{line * packet_size.value});
    }
  });
  return {std::move(scenario), lines_per_round};
}

/// Two threads answer each other. Before each message they call `prepare(port, lines)`, on lines that they share.
template <class Prepare> Experiment ping_pong(Prepare prepare) {
  constexpr std::uint32_t exchanges = 128;
  Scenario scenario{"calibration"};
  const std::array inboxes{scenario.add_buffer({.name = "ping"}), scenario.add_buffer({.name = "pong"})};
  const BufferId common = scenario.add_buffer({.size = Bytes{lines_per_message * packet_size.value}});
  for (const std::size_t side : {0U, 1U}) {
    scenario.add_thread(side == 0 ? "caller" : "answerer", [=](auto& port) {
      const Address own = port[inboxes[side]];
      const Address other = port[inboxes[1 - side]];
      for (std::uint32_t message = 1; message <= exchanges; ++message) {
        if (side == 1) {
          port.template wait<std::uint32_t>(own, equal_to(message));
        }
        prepare(port, port[common]);
        port.store(other, message);
        if (side == 0) {
          port.template wait<std::uint32_t>(own, equal_to(message));
        }
      }
    });
  }
  return {std::move(scenario), exchanges};
}

} // namespace

// Rounds are timed one by one, so that a thread that loses its CPU spoils few of them.
void Experiment::measure(Backend& backend) {
  const std::shared_ptr<RoundLog> log = shared_round_log();
  Scenario timed = scenario_;
  timed.workload.reset();
  for (ThreadGroup& group : timed.threads) {
    const bool keeps_time = &group == &timed.threads.front();
    group.as_events = [log, body = group.as_events](EventPort& port) {
      for (std::size_t round = 0; round < log->rounds.size(); ++round) {
        body(port);
      }
    };
    group.on_hardware = [log, keeps_time, body = group.on_hardware](HardwarePort& port) {
      decltype(RoundLog::rounds) rounds;
      for (Nanoseconds& round : rounds) {
        const auto start = std::chrono::steady_clock::now();
        body(port);
        round = std::chrono::steady_clock::now() - start;
      }
      if (keeps_time) {
        *log = {rounds, true};
      }
    };
  }
  const RunResult result = backend.run(timed, {.runs = RunCount{1}, .blind = true});
  if (result.finding || result.runs.value == 0 || !log->whole) {
    throw Unavailable(
        fmt::format("the {} backend cannot be calibrated: {}", backend.name(),
                    result.finding ? result.finding->summary : "it ran no thread to its end as real instructions"));
  }
  samples_.insert(samples_.end(), log->rounds.begin() + RoundLog::warm_up, log->rounds.end());
}

// The lower quartile, since whatever else the machine does only adds time.
Nanoseconds Experiment::measured() const {
  std::vector<Nanoseconds> sorted = samples_;
  std::ranges::sort(sorted);
  return sorted.at(sorted.size() / 4) / static_cast<double>(repeats_);
}

Nanoseconds Experiment::predicted(const Profile& profile) const {
  Scenario twice = scenario_;
  for (ThreadGroup& group : twice.threads) {
    group.as_events = [body = group.as_events](EventPort& port) {
      body(port);
      body(port);
    };
  }
  return (time_scenario(twice, {profile}).elapsed - time_scenario(scenario_, {profile}).elapsed) /
         static_cast<double>(repeats_);
}

Nanoseconds Experiment::fit(Cost cost, Profile profile) const {
  constexpr int halvings = 9;
  const Nanoseconds goal = measured();
  Nanoseconds found{};
  Nanoseconds step = goal;
  for (int halving = 0; halving < halvings; ++halving) {
    step /= 2;
    profile.costs[cost] = found + step;
    found += predicted(profile) <= goal ? step : Nanoseconds{};
  }
  return found;
}

std::vector<CostExperiment> host_experiments() {
  const auto store_and_mfence = [](auto& port, Address line) {
    port.store(line, sample_word);
    port.mfence();
  };
  std::vector<CostExperiment> list{
      {Cost::store, "packet bodies in own lines",
       on_each_line([](auto& port, Address line) { write_body_plain(port, line, sample_packet); })},
      {Cost::load, "loads from own lines", on_each_line([](auto& port, Address line) { port.load(line); })},
      {Cost::locked, "locked adds to own lines",
       on_each_line([](auto& port, Address line) { port.fetch_add(line, sample_word); })},
      {Cost::lfence, "lfences", on_each_line([](auto& port, Address) { port.lfence(); })},
      {Cost::sfence, "a store and an sfence", on_each_line([](auto& port, Address line) {
         port.store(line, sample_word);
         port.sfence();
       })},
      {Cost::mfence, "a store and an mfence", on_each_line(store_and_mfence)},
      {Cost::line_transfer, "two threads that answer each other", ping_pong([](auto&, Address) {})},
      {Cost::next_line, "two threads that write the same few lines in turn", ping_pong([](auto& port, Address common) {
         for (std::uint64_t line = 0; line < lines_per_message; ++line) {
           write_body_plain(port, common + Bytes{line * packet_size.value}, sample_packet);
         }
       })},
      {Cost::write_combining_drain, "a store and an mfence, in what the backend gives for write-combining memory",
       on_each_line(store_and_mfence, MemoryType::write_combining)},
      {Cost::non_temporal_drain, "a non-temporal body and both fences", on_each_line([](auto& port, Address line) {
         write_body_nt(port, line, sample_packet);
         port.sfence();
         port.mfence();
       })},
      {Cost::memory_fetch, "two threads that write one line in turn, with a non-temporal body and a plain header",
       ping_pong([](auto& port, Address common) {
         write_body_nt(port, common, sample_packet);
         port.sfence();
         port.store(common, sample_packet.first_dword());
       })}};
  if (cpu_has_movdir64b()) {
    list.push_back({Cost::direct_drain, "MOVDIR64B and an mfence", on_each_line([](auto& port, Address line) {
                      port.store_direct(line, sample_packet);
                      port.mfence();
                    })});
  }
  return list;
}

// A round is at least twice the ring, so most of it goes at the pace of the slower side.
Experiment writer_experiment(WriterKind kind, SlotCount slots, PacketCount batch) {
  const PacketCount packets{std::uint64_t{2} * limits::calibration_slots.value};
  return {make_scenario({.writer = {kind}, .packets = packets, .slots = slots, .batch = batch}), packets.value};
}

} // namespace aqlsim::sim
