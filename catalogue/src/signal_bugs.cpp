// A signal holds a value, not a history, so whoever waits on it can miss a change.
#include "public_bug.hpp"

namespace aqlsim {
namespace {

/// A profiler holds one queue behind a gate until another has drained, and then takes the gate for its next barrier.
Scenario rearmed_gate(Code code) {
  Scenario scenario;
  const QueueId draining = scenario.add_queue();
  const QueueId held = scenario.add_queue();
  const SignalId drained = scenario.add_signal({.name = "kernel done"});
  const SignalId gate = scenario.add_signal({.name = "gate"});
  const SignalId passed = scenario.add_signal({.name = "gate passed"});
  scenario.add_thread("application", [=](auto& port) {
    submit(port, port[held], in_order, BarrierAnd{.dep_signal = {port[gate]}, .completion_signal = port[passed]});
    KernelDispatch kernel = port.probe({});
    kernel.completion_signal = port[drained];
    submit(port, port[draining], in_order, kernel);
  });
  scenario.add_thread("profiler", [=](auto& port) {
    port.wait(port[drained].value(), equal_to(0));
    port.store(port[gate].value(), std::uint64_t{0});
    if (code == Code::after) {
      port.wait(port[passed].value(), equal_to(0));
    }
    port.store(port[gate].value(), std::uint64_t{1});
  });
  return scenario;
}

struct HostcallForm {
  /// A wavefront leaves out its ring if another has just rung.
  bool skips_rings = false;
  /// The listener also looks for requests when its wait for the doorbell times out.
  bool looks_on_timeout = false;
};

/// Wavefronts push requests on a stack in host memory, ring a doorbell signal, and spin until the host has answered.
struct Hostcalls {
  static constexpr std::uint16_t callers = 2;
  /// The words of a request.
  static constexpr Bytes next{0};
  static constexpr Bytes payload{8};
  static constexpr Bytes answered{16};
  static constexpr Bytes request_size{32};

  HostcallForm form;
  /// The number of the newest request, from 1. Zero means none.
  BufferId stack;
  BufferId requests;
  BufferId just_rung;
  SignalId doorbell;

  [[nodiscard]] Address request(const BoundPort& port, std::uint64_t number) const {
    return port[requests] + Bytes{(number - 1) * request_size.value};
  }

  void call(WavePort& wave) const {
    const std::uint64_t number = wave.wavefront() + 1;
    const Address own = request(wave, number);
    wave.store(own + payload, number);
    for (std::uint64_t top = 0;;) {
      wave.store(own + next, top);
      wave.release(Scope::system); // the host reads the request as soon as it is on the stack
      const std::uint64_t found = wave.compare_exchange(wave[stack], top, number, Scope::system);
      if (std::exchange(top, found) == found) {
        break;
      }
    }
    wave.release(Scope::system); // the push precedes the ring
    if (!form.skips_rings || wave.exchange(wave[just_rung], std::uint64_t{1}, Scope::agent) == 0) {
      wave.fetch_add(wave[doorbell].value(), std::uint64_t{1}, Scope::system);
    }
    wave.wait(own + answered, equal_to(1), bypass_caches);
    wave.acquire(Scope::system);
    wave.require(wave.load(own + payload) == callers + number, "the wavefront gets the answer to its own request");
  }

  void listen(EventPort& port) const {
    std::uint64_t rings = 0;
    for (std::uint64_t served = 0; served < callers;) {
      if (form.looks_on_timeout) {
        port.wait(port[stack], not_equal_to(0)); // a timeout always comes, so the doorbell only saves time
      } else {
        port.wait(port[doorbell].value(), not_equal_to(static_cast<std::int64_t>(rings)));
        rings = port.load(port[doorbell].value());
      }
      for (std::uint64_t number = port.exchange(port[stack], std::uint64_t{0}); number != 0; ++served) {
        const Address taken = request(port, number);
        number = port.load(taken + next);
        port.store(taken + payload, callers + port.load(taken + payload));
        port.store_release(taken + answered, std::uint64_t{1});
      }
    }
  }
};

Scenario hostcalls(HostcallForm form) {
  Scenario scenario;
  const Hostcalls calls{form, scenario.add_buffer({.name = "ready stack"}), scenario.add_buffer({.name = "requests"}),
                        scenario.add_buffer({.name = "just rung", .home = GpuId{0}}),
                        scenario.add_signal({.name = "hostcall doorbell", .initial = 0})};
  const KernelId kernel = scenario.add_kernel("printf", [calls](WavePort& wave) { calls.call(wave); });
  scenario.add_thread("listener", [=, queue = scenario.add_queue()](EventPort& port) {
    submit(port, port[queue], in_order, kernel_dispatch(port[kernel], 1, Hostcalls::callers));
    calls.listen(port);
  });
  return scenario;
}

Scenario lost_hostcall(Code code) { return hostcalls({.skips_rings = true, .looks_on_timeout = code == Code::after}); }

} // namespace

std::vector<CatalogueEntry> signal_bugs() {
  const Expectations hangs = everywhere(FindingKind::deadlock);
  return pairs_of({
      {"bug-25-rearmed-signal", "https://github.com/ROCm/rocm-systems/pull/6750", rearmed_gate,
       "A signal is armed again before a barrier packet has seen it at zero (inferred)", hangs,
       "The signal is kept until the barrier packet has completed"},
      {.name = "bug-26-lost-hostcall",
       .link = "https://github.com/ROCm/rocm-systems/pull/8545",
       .make = lost_hostcall,
       .mistake = "A hostcall listener looks only when its signal changes, and a wavefront skips its ring (inferred)",
       .before = hangs,
       .fix = "The listener also looks when its wait times out",
       .third = ThirdForm{"healthy", "Two wavefronts make hostcalls, and each of them rings",
                          [] { return hostcalls({}); }, clean_everywhere()}},
  });
}

} // namespace aqlsim
