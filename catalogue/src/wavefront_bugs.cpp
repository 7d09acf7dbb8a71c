// Kernels that signal while their own accesses are still on the way, or leave while a peer's are.
#include "public_bug.hpp"

namespace aqlsim {
namespace {

constexpr std::array two_gpus{GpuId{0}, GpuId{1}};

Scenario on_mi300(std::size_t gpus) {
  Scenario scenario;
  scenario.layout.gpus.assign(gpus, {.architecture = Architecture::gfx942});
  return scenario;
}

struct HistogramForm {
  /// Each wavefront waits for its additions before the workgroup barrier.
  bool waits = false;
  /// The last workgroup to arrive acquires before it reads.
  bool acquires = false;
};

/// In each workgroup one wavefront adds to the histogram, and the other then counts the workgroup in.
Scenario shared_histogram(HistogramForm form) {
  constexpr std::uint32_t workgroups = 2;
  Scenario scenario = on_mi300(1);
  const auto device_buffer = [&scenario](const char* name) {
    return scenario.add_buffer({.name = name, .coherence = Coherence::coarse_grained, .home = GpuId{0}});
  };
  const BufferId histogram = device_buffer("histogram");
  const BufferId arrivals = device_buffer("arrivals");
  const KernelId kernel = scenario.add_kernel("radix pass", [=](WavePort& wave) {
    if (wave.wavefront() == 1) {
      wave.fetch_add(wave[histogram], std::uint64_t{1}, Scope::agent);
    }
    if (form.waits) {
      wave.wait_for_memory(); // nothing else waits for an atomic whose result is unused
    }
    wave.workgroup_barrier();
    if (wave.wavefront() == 0 && wave.fetch_add(wave[arrivals], std::uint64_t{1}, Scope::agent) == workgroups - 1) {
      if (form.acquires) {
        wave.acquire(Scope::agent);
      }
      wave.require(wave.load(wave[histogram]) == workgroups, "the last workgroup reads the whole histogram");
    }
  });
  scenario.add_thread("host", [=, queue = scenario.add_queue()](EventPort& port) {
    submit(port, port[queue], in_order, kernel_dispatch(port[kernel], workgroups, 2));
  });
  return scenario;
}

Scenario atomics_in_flight(Code code) {
  return shared_histogram({.waits = code == Code::after, .acquires = code == Code::after});
}

/// One wavefront fills a FIFO in the peer's uncached memory, and the other then posts the flag.
Scenario undrained_fifo(Code code) {
  Scenario scenario = on_mi300(two_gpus.size());
  const auto peer_buffer = [&scenario](const char* name) {
    return scenario.add_buffer({.name = name, .coherence = Coherence::uncached, .home = two_gpus[1]});
  };
  const BufferId fifo = peer_buffer("FIFO");
  const BufferId posted = peer_buffer("posted");
  const KernelId send = scenario.add_kernel("send", [=](WavePort& wave) {
    if (wave.wavefront() == 0) {
      wave.store(wave[fifo], std::uint64_t{1});
    }
    if (code == Code::after) {
      wave.wait_for_memory(); // enough for data that no cache holds
    }
    wave.workgroup_barrier();
    if (wave.wavefront() == 1) {
      wave.store(wave[posted], std::uint64_t{1}, bypass_caches);
    }
  });
  const KernelId receive = scenario.add_kernel("receive", [=](WavePort& wave) {
    wave.wait(wave[posted], equal_to(1), bypass_caches);
    wave.require(wave.load(wave[fifo], bypass_caches) == 1, "the FIFO is filled before it is posted");
  });
  const std::array queues{scenario.add_queue(), scenario.add_queue({.gpu = two_gpus[1]})};
  scenario.add_thread("host", [=](EventPort& port) {
    submit(port, port[queues[0]], in_order, kernel_dispatch(port[send], 1, 2));
    submit(port, port[queues[1]], in_order, kernel_dispatch(port[receive]));
  });
  return scenario;
}

struct AllReduceForm {
  bool exit_barrier = false;
  /// The entry barrier releases and acquires. As shipped, both barriers are relaxed.
  bool entry_fences = false;
};

struct AllReduceRank {
  BufferId input;
  /// Both are written by the peer.
  BufferId entered;
  BufferId left;
};

constexpr std::uint64_t reduced_input = 1;
constexpr std::uint64_t later_tensor = 2;

void all_reduce(WavePort& wave, AllReduceForm form, const AllReduceRank& own, const AllReduceRank& peer) {
  if (form.entry_fences) {
    wave.release(Scope::system);
  }
  wave.store(wave[peer.entered], std::uint64_t{1}, bypass_caches);
  wave.wait(wave[own.entered], equal_to(1), bypass_caches);
  if (form.entry_fences) {
    wave.acquire(Scope::system);
  }
  wave.require(wave.load(wave[peer.input]) != later_tensor, "the peer's input is not yet reused");
  if (form.exit_barrier) {
    wave.wait_for_memory(); // the kernel has used the loaded value, and so waited for it
    wave.store(wave[peer.left], std::uint64_t{1}, bypass_caches);
    wave.wait(wave[own.left], equal_to(1), bypass_caches);
  }
}

/// Rank 0 fills its input, reduces, and reuses the input for another tensor. The ranks run the same code, so what
/// rank 1 would do to its own input shows nothing new, and it only reduces.
Scenario one_stage_all_reduce(AllReduceForm form) {
  Scenario scenario = on_mi300(two_gpus.size());
  const auto add_rank_buffers = [&scenario](GpuId gpu, std::vector<std::uint64_t> input) {
    const std::string rank = "rank " + std::to_string(gpu.value) + "'s ";
    const auto flag = [&](const char* name) {
      return scenario.add_buffer({.name = rank + name, .coherence = Coherence::uncached, .home = gpu});
    };
    return AllReduceRank{
        scenario.add_buffer(
            {.name = rank + "input", .coherence = Coherence::coarse_grained, .home = gpu, .initial = std::move(input)}),
        flag("entry flag"), flag("exit flag")};
  };
  const std::array ranks{add_rank_buffers(two_gpus[0], {}), add_rank_buffers(two_gpus[1], {reduced_input})};
  const std::array kernels{
      scenario.add_kernel("fill", [=](WavePort& wave) { wave.store(wave[ranks[0].input], reduced_input); }),
      scenario.add_kernel("rank 0 all-reduce", [=](WavePort& wave) { all_reduce(wave, form, ranks[0], ranks[1]); }),
      scenario.add_kernel("reuse", [=](WavePort& wave) { wave.store(wave[ranks[0].input], later_tensor); }),
      scenario.add_kernel("rank 1 all-reduce", [=](WavePort& wave) { all_reduce(wave, form, ranks[1], ranks[0]); })};
  const std::array queues{scenario.add_queue(), scenario.add_queue({.gpu = two_gpus[1]})};
  scenario.add_thread("host", [=](EventPort& port) {
    std::array<Packet, kernels.size()> packets;
    for (std::size_t index = 0; index < packets.size(); ++index) {
      packets[index] = kernel_dispatch(port[kernels[index]]);
    }
    submit(port, port[queues[0]], in_order, std::span{packets}.first(3));
    submit(port, port[queues[1]], in_order, packets.back());
  });
  return scenario;
}

Scenario no_exit_barrier(Code code) { return one_stage_all_reduce({.exit_barrier = code == Code::after}); }

} // namespace

std::vector<CatalogueEntry> wavefront_bugs() {
  using enum FindingKind;
  return pairs_of({
      {.name = "bug-21-atomics-in-flight",
       .link = "https://github.com/ROCm/aiter/pull/4841",
       .make = atomics_in_flight,
       .mistake = "A workgroup is counted in while its additions to a histogram are in flight",
       .before = everywhere(stale_read),
       .fix = "Each wavefront waits for its additions, and the reader acquires",
       .third = ThirdForm{"acquire-only", "The reader acquires, and nothing waits for the additions",
                          [] { return shared_histogram({.acquires = true}); }, everywhere(stale_read)}},
      {"bug-22-undrained-fifo", "https://github.com/ROCm/rccl/pull/1830", undrained_fifo,
       "A flag follows a workgroup barrier, which does not wait for another wavefront's stores", everywhere(stale_read),
       "Each wavefront waits for its stores before the barrier"},
      {.name = "bug-24-no-exit-barrier",
       .link = "https://github.com/ROCm/aiter/pull/3514",
       .make = no_exit_barrier,
       .mistake = "A rank leaves an all-reduce and reuses input that its peer still reads",
       .before = all_everywhere({stale_read, assertion_failed}),
       .fix = "An exit barrier holds the rank; the entry barrier is still relaxed",
       .after = all_everywhere({stale_read}),
       .third = ThirdForm{"fenced", "With the exit barrier, and a release and an acquire at the entry barrier",
                          [] { return one_stage_all_reduce({.exit_barrier = true, .entry_fences = true}); },
                          clean_everywhere()}},
  });
}

} // namespace aqlsim
