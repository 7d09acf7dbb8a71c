#include "../traces/support.hpp"
#include "profiles.hpp"

#include <aqlsim/sim/timed_replay.hpp>

#include <extended_dispatch.hpp>

#include <random>

namespace aqlsim::test {
namespace {

Timing replay_time(const Traced& traced, const Profile& profile, Pace pace = Pace::full) {
  TimedReplay timed{{.profile = profile, .pace = pace, .writers = {Writer{}}}};
  traced.replayed({&timed});
  return timed.finish().front();
}

void check_same_figures(const Timing& streamed, const Timing& stepped) {
  REQUIRE(stepped.finished());
  REQUIRE(streamed.finished());
  CHECK(streamed.packets == stepped.packets);
  CHECK(streamed.elapsed.count() == stepped.elapsed.count());
  CHECK(streamed.mean_occupancy == stepped.mean_occupancy);
  CHECK(streamed.threads.values == stepped.threads.values);
  CHECK(streamed.queues.values == stepped.queues.values);
  CHECK(streamed.to_launch.mean == stepped.to_launch.mean);
  CHECK(streamed.to_completion.mean == stepped.to_completion.mean);
  CHECK(streamed.to_completion.p90 == stepped.to_completion.p90);
}

/// Whole nanoseconds, so that sums are exact in any order.
Profile random_profile(std::mt19937& random) {
  Profile profile;
  for (const Cost cost : Costs::keys()) {
    profile.costs[cost] = Nanoseconds{1 + random() % (1U << random() % 11)};
  }
  return profile;
}

TEST_CASE("a workload's trace takes exactly the time that the machine takes to run it") {
  for (std::uint32_t seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    std::mt19937 random{seed};
    const Profile profile = random_profile(random);
    Workload workload{.writer = {static_cast<WriterKind>(random() % 3), static_cast<Reservation>(random() % 2)},
                      .packets = PacketCount{1 + random() % 40},
                      .slots = SlotCount{1U << random() % 8},
                      .ring = static_cast<MemoryType>(random() % 3),
                      .kernargs = random() % 2 == 0};
    workload.batch.value = 1 + random() % std::min(workload.slots.value, 9U);
    const Processor processor = all_processors.at(random() % 3);

    TimedReplay timed{{profile, Pace::full, {workload.writer}, processor, std::nullopt, workload.kernargs}};
    Replay replay{{&timed}};
    replay.accept({{}, Started{}});
    replay.accept({{}, QueueCreated{.slots = workload.slots, .ring = workload.ring}});
    for (PacketId id; id.value < workload.packets.value; ++id.value) {
      replay.accept({{}, Submitted{dispatch(), first_queue, id}});
      if ((id.value + 1) % workload.batch.value == 0) {
        replay.accept({{}, Doorbell{first_queue, id}});
      }
    }
    replay.finish();
    check_same_figures(timed.finish().front(), time_scenario(make_scenario(workload), {profile, processor}));
  }
}

TEST_CASE("so does a trace of two queues that wait for each other, and a thread that waits for them") {
  for (std::uint32_t seed = 0; seed < 100; ++seed) {
    CAPTURE(seed);
    std::mt19937 random{seed};
    const Profile profile = random_profile(random);
    Scenario scenario;
    const std::array queues{scenario.add_queue({.slots = SlotCount{64}}), scenario.add_queue({.slots = SlotCount{64}})};
    constexpr std::uint32_t count = 12;
    for (std::uint32_t signal = 0; signal < count; ++signal) {
      scenario.add_signal();
    }
    const Bindings bindings = model_bindings(scenario.layout);

    Traced traced;
    std::vector<std::pair<QueueId, Packet>> packets;
    for (std::uint32_t index = 0; index < count; ++index) {
      const HeaderOptions options{random() % 2 == 0, static_cast<FenceScope>(random() % 3),
                                  static_cast<FenceScope>(random() % 3)};
      const KernelDispatch kernel{.header = make_header(PacketType::kernel_dispatch, options),
                                  .kernel_object = bindings.probe.kernel_object,
                                  .completion_signal = bindings.signals[index]};
      Packet packet = kernel;
      if (index != 0 && random() % 4 == 0) {
        packet = extended(kernel, bindings.signals[random() % index]);
      } else if (index != 0 && random() % 3 == 0) {
        packet = BarrierAnd{.header = make_header(PacketType::barrier_and, options),
                            .dep_signal = {bindings.signals[random() % index], bindings.signals[random() % index]},
                            .completion_signal = bindings.signals[index]};
      }
      const QueueId queue = packets.emplace_back(queues.at(random() % 2), packet).first;
      traced.create(bindings.signals[index]).submit(queue, packet);
    }
    const Signal last = bindings.signals.back();
    traced.wait(last).add(SignalSeen{last, 0});
    scenario.add_thread("host", [=](EventPort& port) {
      for (const auto& [queue, packet] : packets) {
        submit(port, port[queue], {}, packet);
      }
      port.wait(last.value(), less_than(1));
    });
    check_same_figures(replay_time(traced, profile), time_scenario(scenario, {profile}));
  }
}

TEST_CASE("at the recorded pace a packet is not submitted early") {
  const Profile profile = only({{Cost::launch, 1000}});
  Traced traced;
  traced.submit(first_queue, dispatch()).submit(first_queue, dispatch());
  CHECK(replay_time(traced, profile, Pace::recorded).elapsed.count() == 21'000);
  CHECK(replay_time(traced, profile, Pace::recorded).to_launch.max.count() == 1000);
  CHECK(replay_time(traced, profile, Pace::full).elapsed.count() == 2000);
  CHECK(replay_time(traced, profile, Pace::full).to_launch.max.count() == 2000);
}

TEST_CASE("a kernel takes its recorded time, and holds up a copy and the barrier behind that") {
  Traced traced;
  const Interval ran{std::chrono::hours{500'000}, std::chrono::hours{500'000} + std::chrono::nanoseconds{7001}};
  traced.create(signal_a).create(signal_b);
  traced.add(Submitted{.packet = dispatch(signal_a), .queue = first_queue, .ran = ran}).add(Doorbell{first_queue});
  traced.add(CopySubmitted{{&signal_a, 1}, signal_b}).submit(second_queue, barrier(signal_b));
  const Timing timing = replay_time(traced.submit(second_queue, dispatch()), only({{Cost::kernel, 5}}));
  CHECK(timing.packets.value == 3);
  CHECK(timing.elapsed.count() == 7006);
  CHECK(timing.queues[QueueTime::barrier_packet].count() == 7001);
}

constexpr HeaderOptions no_barrier_bit{.barrier = false};

KernelDispatch overlapping_dispatch() {
  auto kernel = dispatch().as<KernelDispatch>();
  kernel.header = make_header(PacketType::kernel_dispatch, no_barrier_bit);
  return kernel;
}

TEST_CASE("an extended dispatch holds its queue until its dependency is met, and no longer") {
  Traced traced;
  traced.create(signal_a).submit(second_queue, dispatch(signal_a));
  traced.submit(first_queue, extended(overlapping_dispatch(), signal_a)).submit(first_queue, overlapping_dispatch());
  const Timing timing = replay_time(traced, only({{Cost::kernel, 1000}}));
  CHECK(timing.to_launch.max.count() == 1000);
  CHECK(timing.elapsed.count() == 2000);
}

TEST_CASE("a barrier packet makes what follows wait for earlier kernels only if it has the barrier bit") {
  for (const bool barrier_bit : {false, true}) {
    Traced traced;
    traced.submit(first_queue, overlapping_dispatch());
    traced.submit(first_queue, BarrierAnd{.header = make_header(PacketType::barrier_and, {.barrier = barrier_bit})});
    traced.submit(first_queue, overlapping_dispatch());
    CHECK(replay_time(traced, only({{Cost::kernel, 1000}})).elapsed.count() == (barrier_bit ? 2000 : 1000));
  }
}

TEST_CASE("a barrier lasts until the host sets its signal, and a trace in which it never does says so") {
  Traced traced;
  traced.create(signal_a).submit(first_queue, barrier(signal_a)).submit(first_queue, dispatch());
  CHECK(replay_time(traced, {}).reason == "the trace never lets 2 of its packets complete");
  const Timing released = replay_time(traced.on_thread(2).store(signal_a, 0), {}, Pace::recorded);
  CHECK(released.finished());
  CHECK(released.elapsed.count() == 40'000);
}

TEST_CASE("packets without a doorbell, past a ring's or a batch's size, are all timed") {
  Traced traced;
  for (int packet = 0; packet < 200; ++packet) {
    traced.publish(packet % 100 < 90 ? first_queue : second_queue, dispatch());
  }
  const Timing timing = replay_time(traced.add(QueueDestroyed{first_queue}), default_profile());
  CHECK(timing.packets.value == 200);
  CHECK(timing.peak_occupancy.value == 64);
}

} // namespace
} // namespace aqlsim::test
