// A barrier between GPUs inside a kernel. Each rank leaves data for its peer and writes the epoch to the peer's flag;
// all the peer's workgroups spin on that flag, then read the data. The kernel is called twice.
#include "public_bug.hpp"

namespace aqlsim {
namespace {

constexpr std::uint32_t epoch_ranks = 2;
constexpr std::uint32_t epoch_calls = 2;
/// By rank. The ranks run the same code, so a race among workgroups shows on one as well as on both.
constexpr std::array<std::uint32_t, epoch_ranks> epoch_workgroups{2, 1};

enum class Increment : std::uint8_t { after_all_have_read, at_once, never };

struct BarrierForm {
  Increment increment = Increment::after_all_have_read;
  Comparison wait = Comparison::at_least;
  bool host_barrier = false;
  /// How both GPUs map the data.
  Coherence data = Coherence::uncached;
  /// Between the data and the flag: a system release, or only a wait.
  bool release = false;
  /// A system acquire between the flag and the data.
  bool acquire = false;
};

struct Rank {
  QueueId queue;
  std::uint32_t workgroups;
  /// Both private to the GPU: the epoch, and how many workgroups have read it.
  BufferId epoch;
  BufferId arrivals;
  /// Written by the peer.
  BufferId flag;
  /// Read by the peer; a word for each call.
  BufferId data;
};

Rank add_rank(Scenario& scenario, GpuId gpu, Coherence data) {
  const auto buffer = [&](const char* what, Coherence coherence, std::uint64_t initial = 0) {
    return scenario.add_buffer({.name = "rank " + std::to_string(gpu.value) + "'s " + what,
                                .coherence = coherence,
                                .home = gpu,
                                .initial = {initial}});
  };
  return {scenario.add_queue({.gpu = gpu}),
          epoch_workgroups.at(gpu.value),
          buffer("epoch", Coherence::coarse_grained, 1),
          buffer("arrivals", Coherence::coarse_grained),
          buffer("flag", Coherence::uncached),
          buffer("data", data)};
}

struct BarrierKernel {
  BarrierForm form;
  Rank own;
  Rank peer;
  std::uint32_t call;

  void operator()(WavePort& wave) const {
    const std::uint64_t epoch = wave.load(wave[own.epoch]);
    if (wave.workgroup() == 0) {
      lead(wave, epoch);
    } else {
      wave.wait_for_memory(); // the epoch has been read before the arrival says so
      wave.fetch_add(wave[own.arrivals], std::uint64_t{1}, Scope::agent);
    }
    wave.wait(wave[own.flag], {form.wait, static_cast<std::int64_t>(epoch)}, bypass_caches);
    if (form.acquire) {
      wave.acquire(Scope::system);
    }
    wave.require(wave.load(wave[peer.data] + word()) == 1, "the peer's data is ready after the barrier");
  }

  void lead(WavePort& wave, std::uint64_t epoch) const {
    wave.store(wave[own.data] + word(), std::uint64_t{1});
    if (form.increment == Increment::at_once) {
      wave.store(wave[own.epoch], epoch + 1);
    }
    wave.wait(wave[own.arrivals], equal_to((call + 1) * std::int64_t{own.workgroups - 1}), {.scope = Scope::agent});
    if (form.release) {
      wave.release(Scope::system);
    } else {
      wave.wait_for_memory(); // enough for data that no cache holds
    }
    wave.store(wave[peer.flag], epoch, bypass_caches);
    if (form.increment == Increment::after_all_have_read) {
      wave.store(wave[own.epoch], epoch + 1);
    }
  }

  [[nodiscard]] Bytes word() const { return Bytes{std::uint64_t{8} * call}; }
};

Scenario epoch_barrier(const BarrierForm& form) {
  Scenario scenario;
  scenario.layout.gpus.assign(epoch_ranks, {.architecture = Architecture::gfx942});
  const std::array ranks{add_rank(scenario, GpuId{0}, form.data), add_rank(scenario, GpuId{1}, form.data)};
  std::array<std::array<KernelId, epoch_ranks>, epoch_calls> kernels;
  for (std::uint32_t call = 0; call < epoch_calls; ++call) {
    for (std::uint32_t rank = 0; rank < epoch_ranks; ++rank) {
      kernels[call][rank] = scenario.add_kernel("rank " + std::to_string(rank) + " call " + std::to_string(call + 1),
                                                BarrierKernel{form, ranks[rank], ranks[1 - rank], call});
    }
  }
  const SignalId running = scenario.add_signal({.name = "ranks in their first call", .initial = epoch_ranks});
  scenario.add_thread("host", [=](EventPort& port) {
    const auto launch = [&](std::uint32_t rank, std::uint32_t first_call, std::uint32_t calls, Signal done) {
      std::array<Packet, epoch_calls> packets;
      for (std::uint32_t index = 0; index < calls; ++index) {
        KernelDispatch dispatch = kernel_dispatch(port[kernels[first_call + index][rank]], ranks[rank].workgroups);
        dispatch.completion_signal = done;
        packets[index] = dispatch;
      }
      submit(port, port[ranks[rank].queue], in_order, {packets.data(), calls});
    };
    if (form.host_barrier) {
      launch(0, 0, 1, port[running]);
      launch(1, 0, 1, port[running]);
      port.wait(port[running].value(), equal_to(0));
    }
    const std::uint32_t called = form.host_barrier ? 1 : 0;
    launch(0, called, epoch_calls - called, {});
    launch(1, called, epoch_calls - called, {});
  });
  return scenario;
}

Scenario lost_increment(Code code) {
  return epoch_barrier({.increment = code == Code::before ? Increment::never : Increment::after_all_have_read});
}

Scenario overwritten_epoch(Code code) {
  return epoch_barrier({.wait = Comparison::equal, .host_barrier = code == Code::after});
}

} // namespace

std::vector<CatalogueEntry> epoch_bugs() {
  return pairs_of({
      {"bug-19-lost-increment", "https://github.com/ROCm/mori/pull/500", lost_increment,
       "A cross-GPU barrier never advances its epoch", everywhere(FindingKind::assertion_failed),
       "The epoch advances once all workgroups have read it"},
      {"bug-20-overwritten-epoch", "https://github.com/ROCm/mori/pull/484", overwritten_epoch,
       "A fast rank overwrites the epoch for which its peer still waits", everywhere(FindingKind::deadlock),
       "The host holds the ranks together between calls"},
  });
}

std::vector<CatalogueEntry> epoch_scenarios() {
  using enum FindingKind;
  const auto in_form = [](BarrierForm form) { return [form] { return epoch_barrier(form); }; };
  return {
      {"epoch-barrier", "A cross-GPU barrier over uncached memory, called twice", in_form({}), clean_everywhere()},
      {"epoch-no-increment", "The barrier never advances its epoch", in_form({.increment = Increment::never}),
       everywhere(assertion_failed)},
      {"epoch-early-increment", "The barrier advances its epoch before all workgroups have read it",
       in_form({.increment = Increment::at_once}), all_everywhere({stale_read, deadlock})},
      {"epoch-needless-acquire", "The barrier acquires before it reads uncached peer memory",
       in_form({.acquire = true}), clean_everywhere()},
      {"epoch-cached-no-acquire", "The barrier reads cached peer memory with no acquire",
       in_form({.data = Coherence::fine_grained, .release = true}), everywhere(stale_read)},
      {"epoch-cached-acquire", "The barrier acquires before it reads cached peer memory",
       in_form({.data = Coherence::fine_grained, .release = true, .acquire = true}), clean_everywhere()},
  };
}

} // namespace aqlsim
