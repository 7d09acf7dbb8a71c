#include "harness/steering.hpp"

#include "harness/window.hpp"

#include <algorithm>

namespace aqlsim {
namespace {

/// A good perturbation hits in most runs, so a new one needs only a few. Half of all runs go to the best so far.
constexpr std::uint64_t runs_when_new = 4;
constexpr std::uint64_t runs_when_best = 16;
constexpr std::uint64_t most_stalls = 3;
constexpr Tick early_ticks{64};

} // namespace

Steering::Steering(const Scenario& scenario, const RunOptions& options, Cycles reach)
    : layout_(&scenario.layout), threads_(scenario.thread_count()), reach_(reach), blind_(options.blind),
      random_(options.seed.value) {
  if (const Witness* witness = options.steer_towards) {
    sought_ = witness->finding;
    windows_ = windows_of(*witness);
    lines_ = stored_lines(*witness);
    may_straddle_ = sought_ == FindingKind::stale_kernarg && !stores_directly_to_buffer(*witness);
  } else {
    lines_ = first_lines(*layout_);
  }
  // A witness may come from a file, or from an older form of the scenario.
  windows_.resize(threads_.value);
  std::erase_if(lines_, [this, regions = unplaced_regions(*layout_)](const LinePlacement& placed) {
    const auto holds_line = [&line = placed.line](const Region& region) {
      return region.kind == line.kind && region.object == line.object && line.offset < region.size;
    };
    return placed.thread.value >= threads_.value || std::ranges::none_of(regions, holds_line);
  });
  perturbation_.stalls.resize(threads_.value);
  perturbation_.lines = lines_;
  perturbation_.policy.waits_for_doorbell = sought_ == FindingKind::lost_wakeup;
}

bool Steering::advance(const NativeThreads& threads) {
  if (blind_ || round_.runs++ < round_length_) {
    return false;
  }
  const Score last{std::exchange(round_, {.runs = 1}).hits, round_length_};
  if (trying_best_) {
    best_score_ = {best_score_.hits + last.hits, best_score_.runs + last.runs};
  } else if (last.hits != 0 && last.hits * best_score_.runs >= best_score_.hits * last.runs) {
    best_ = perturbation_;
    best_score_ = last;
  }
  trying_best_ = best_score_.hits != 0 && one_in(1 + runs_when_best / runs_when_new);
  round_length_ = trying_best_ ? runs_when_best : runs_when_new;
  if (trying_best_) {
    perturbation_ = best_;
  } else {
    perturbation_ =
        best_score_.hits == 0 || one_in(3) ? random_perturbation(threads) : vary(best_, random_perturbation(threads));
  }
  return true;
}

void Steering::reward(FindingKind found) { round_.hits += sought_.value_or(found) == found ? 1U : 0U; }

/// From 1/256 of the reach to all of it, each doubling equally likely.
Cycles Steering::some_time() {
  const std::uint64_t half = std::max<std::uint64_t>(reach_.value >> (1 + below(8)), 1);
  return Cycles{half + below(half)};
}

ProcessorPolicy Steering::random_policy() {
  const bool by_doorbell = sought_ == FindingKind::lost_wakeup || sought_ == FindingKind::doorbell_past_write_index;
  return {.waits_for_doorbell = sought_ ? one_in(4) != by_doorbell : one_in(2),
          .starts_late = one_in(16),
          .holds_slots = one_in(sought_ == FindingKind::slot_overwritten ? 2 : 4),
          .look_ahead = PacketCount{one_in(8) ? 1 + below(3) : 0},
          .delay = one_in(4) ? some_time() : Cycles{},
          .gap = some_time()};
}

std::vector<Stall> Steering::random_stalls(ThreadId thread, Tick length) {
  const std::vector<Tick>& windows = windows_[thread.value];
  // A thread that spun in the first run counted more ticks than it has code.
  length = one_in(2) ? std::min(length, early_ticks) : length;
  std::vector<Stall> stalls;
  if (!one_in(3)) {
    stalls.push_back({Tick{0}, some_time(), one_in(4)});
  }
  for (std::uint64_t left = below(most_stalls + 1); left > 0; --left) {
    const Tick at = windows.empty() || one_in(4) ? Tick{below(length.value + 1)} : windows[below(windows.size())];
    const auto backlog = static_cast<std::uint32_t>(one_in(3) ? 1 + below(longest_backlog) : 0);
    stalls.push_back({at, some_time(), backlog == 0 && threads_.value > 1 && one_in(2), backlog});
  }
  std::ranges::sort(stalls, {}, &Stall::at);
  return stalls;
}

Perturbation Steering::random_perturbation(const NativeThreads& threads) {
  Perturbation perturbation{.policy = random_policy(),
                            .lines = lines_,
                            .site = static_cast<std::uint32_t>(random_()),
                            .straddles = may_straddle_ && one_in(2)};
  for (ThreadId thread; thread.value < threads_.value; ++thread.value) {
    perturbation.stalls.push_back(random_stalls(thread, threads.ticks(thread)));
  }
  for (LinePlacement& placed : perturbation.lines) {
    placed.home = static_cast<LineHome>(below(4));
    placed.thread = sought_ ? placed.thread : ThreadId{static_cast<std::uint32_t>(below(threads_.value))};
  }
  return perturbation;
}

Perturbation Steering::vary(Perturbation base, const Perturbation& other) {
  const auto sometimes = [this](auto& part, const auto& replacement) {
    if (one_in(5)) {
      part = replacement;
    }
  };
  sometimes(base.policy, other.policy);
  sometimes(base.site, other.site);
  sometimes(base.straddles, other.straddles);
  for (std::size_t thread = 0; thread < base.stalls.size(); ++thread) {
    sometimes(base.stalls[thread], other.stalls[thread]);
  }
  for (std::size_t line = 0; line < base.lines.size(); ++line) {
    sometimes(base.lines[line], other.lines[line]);
  }
  return base;
}

void Steering::pace(NativeThreads& threads, const Bindings& bindings) const {
  for (ThreadId thread; thread.value < threads_.value; ++thread.value) {
    threads.pacing(thread) = {.stalls = perturbation_.stalls[thread.value]};
  }
  for (const LinePlacement& placed : perturbation_.lines) {
    const Address line = address_in(bindings, placed.line);
    if (placed.home == LineHome::shared) {
      threads.pacing(placed.thread).shared_lines.push_back(line);
    } else if (placed.home == LineHome::thread) {
      threads.pacing(placed.thread).owned_lines.push_back(line);
    }
  }
}

void Steering::place_lines(const Bindings& bindings) const {
  for (const LinePlacement& placed : perturbation_.lines) {
    if (placed.home == LineHome::nobody) {
      _mm_clflush(pointer_to<char>(address_in(bindings, placed.line)));
    }
  }
}

} // namespace aqlsim
