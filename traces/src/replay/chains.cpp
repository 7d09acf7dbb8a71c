#include "replay/chains.hpp"

#include <algorithm>
#include <utility>

namespace aqlsim::trace {
namespace {

class ChainFinder {
public:
  ChainFinder(const Schedule& schedule, std::span<const std::string> kernels)
      : schedule_(&schedule), kernels_(kernels), visited_by_(schedule.queues().size()) {
    for (ReplayQueueIndex index; index.value < schedule.queues().size(); ++index.value) {
      const ReplayQueue& queue = schedule.queues()[index.value];
      PacketRef kernel;
      for (const HeldPacket& packet : queue.held()) {
        const PacketRef ref = ref_of(packet, index);
        kernel = runs_kernel(ref.kind) ? ref : kernel;
        if (const Signal completion = packet.packet().completion_signal(); !completion.null()) {
          held_setters_.try_emplace({queue.process, completion}, ref, kernel);
        }
      }
    }
  }

  /// Follows waits until the chain ends. Empty if it only repeats what an earlier chain explains.
  std::optional<Chain> from(const ThreadWait& thread) {
    Wait wait{.origin = thread.origin, .signal = thread.waited.signal, .condition = thread.waited.condition};
    if (thread.setter) {
      wait.setter = traced(thread.setter);
      return Chain{{std::move(wait)}, ChainEnd::running};
    }
    return wait.signal.null() ? Chain{{std::move(wait)}, ChainEnd::external} : follow(std::move(wait));
  }
  std::optional<Chain> from(ReplayQueueIndex queue) {
    if (schedule_->queues()[queue.value].held().empty() || visited_by_[queue.value] != 0) {
      return std::nullopt;
    }
    visited_by_[queue.value] = chains_ + 1;
    return follow(first_wait_of(queue));
  }

private:
  std::optional<Chain> follow(Wait wait) {
    ++chains_;
    Chain chain;
    for (;;) {
      const auto held = held_setters_.find({wait.origin.process, wait.signal});
      const SignalState* state = schedule_->find(wait.origin.process, wait.signal);
      const bool met = !wait.packet && state != nullptr && state->value &&
                       wait.condition.holds(static_cast<std::uint64_t>(*state->value));
      wait.value = state != nullptr && !met ? state->value : std::nullopt;
      if (met) {
        return follow_completed(std::move(wait), *state);
      }
      if (held == held_setters_.end()) {
        chain.end = wait.value || wait.signal.null() ? ChainEnd::unset : ChainEnd::external;
        add(chain, std::move(wait));
        return chain;
      }
      const auto& [setter, after] = held->second;
      name_setter(wait, setter, after);
      add(chain, std::move(wait));
      const std::uint32_t visitor = std::exchange(visited_by_[setter.queue.value], chains_);
      if (visitor == chains_) {
        chain.end = ChainEnd::cycle;
        return chain;
      }
      if (visitor != 0) {
        return std::nullopt;
      }
      wait = first_wait_of(setter.queue);
    }
  }

  /// The model has completed the setter. What may be holding it up in the real run?
  std::optional<Chain> follow_completed(Wait wait, const SignalState& first) {
    Chain chain{.end = ChainEnd::running};
    for (const SignalState* state = &first; state->setter;) {
      const ReplayQueue& queue = schedule_->queues()[state->setter.queue.value];
      const auto open = [&queue](const PacketRef& ref) {
        return ref.serial > queue.confirmed && ref.id >= queue.read_index;
      };
      if (state->setter.serial <= queue.confirmed) {
        break;
      }
      const auto& [kernel, barrier, awaited] = state->ahead_of_setter;
      name_setter(wait, state->setter, open(kernel) ? kernel : PacketRef{});
      const ProcessId process = wait.origin.process;
      add(chain, std::move(wait));
      state = schedule_->find(process, awaited);
      if (!open(barrier) || state == nullptr || state->setter.serial >= barrier.serial) {
        break;
      }
      wait = {.origin = {.process = process, .line = barrier.line}, .packet = traced(barrier), .signal = awaited};
      if (state->external) {
        chain.end = ChainEnd::external;
        add(chain, std::move(wait));
        break;
      }
    }
    return chain.waits.empty() ? std::nullopt : std::optional{std::move(chain)};
  }

  /// An AND is stuck if any signal is, so it follows one that a held packet sets. An OR is stuck only if all are.
  [[nodiscard]] Wait first_wait_of(ReplayQueueIndex index) const {
    const ReplayQueue& queue = schedule_->queues()[index.value];
    const HeldPacket& packet = queue.held().front();
    Wait wait{.origin = packet.origin, .packet = traced(ref_of(packet, index))};
    wait.origin.process = queue.process;
    const Dependencies dependencies = dependencies_of(packet.packet());
    for (DependencyIndex entry; entry.value < dependencies.count; ++entry.value) {
      const auto& [signal, condition] = dependencies[entry];
      const bool preferred = held_setters_.contains({queue.process, signal}) != dependencies.any;
      if (!packet.progress.latch.is_met(entry) && (preferred || wait.signal.null())) {
        wait.signal = signal;
        wait.condition = condition;
      }
    }
    const auto kernel =
        std::ranges::find_if(queue.held(), [](const HeldPacket& held) { return runs_kernel(kind_of(held.packet())); });
    if (kernel != queue.held().end() && kernel != queue.held().begin()) {
      wait.holds_up = traced(ref_of(*kernel, index));
    }
    return wait;
  }

  void name_setter(Wait& wait, const PacketRef& setter, const PacketRef& after) const {
    wait.setter = traced(setter);
    if (after && after.serial != setter.serial) {
      wait.after = traced(after);
    }
  }

  [[nodiscard]] TracedPacket traced(const PacketRef& ref) const {
    return {schedule_->queues()[ref.queue.value].id, ref.id, ref.kind, ref.kernel ? kernels_[ref.kernel->value] : "",
            ref.line};
  }

  static void add(Chain& chain, Wait wait) {
    constexpr std::size_t longest = 16;
    if (chain.waits.size() == longest) {
      chain.waits.pop_back();
      ++chain.omitted;
    }
    chain.waits.push_back(std::move(wait));
  }

  const Schedule* schedule_;
  std::span<const std::string> kernels_;
  /// The first held packet that completes each signal, and the kernel ahead of it.
  std::unordered_map<SignalKey, std::pair<PacketRef, PacketRef>, SignalKey::Hash> held_setters_;
  std::vector<std::uint32_t> visited_by_;
  std::uint32_t chains_ = 0;
};

} // namespace

std::vector<Chain> chains_of(const Schedule& schedule, std::span<const ThreadWait> threads,
                             std::span<const std::string> kernels) {
  constexpr std::size_t most_chains = 8;
  // A stalled packet is worse than a thread that waits for nothing but the host.
  const auto rank = [](const Chain& chain) { return std::pair{chain.end, !chain.waits.back().packet}; };
  std::vector<Chain> chains;
  const auto keep = [&](std::optional<Chain> chain) {
    if (chain) {
      chains.insert(std::ranges::upper_bound(chains, rank(*chain), {}, rank), std::move(*chain));
      chains.resize(std::min(chains.size(), most_chains));
    }
  };
  ChainFinder finder{schedule, kernels};
  for (const ThreadWait& thread : threads) {
    keep(finder.from(thread));
  }
  for (ReplayQueueIndex queue; queue.value < schedule.queues().size(); ++queue.value) {
    keep(finder.from(queue));
  }
  return chains;
}

std::optional<Chain> first_chain_of(const Schedule& schedule, std::span<const ThreadWait> threads,
                                    std::span<const std::string> kernels) {
  ChainFinder finder{schedule, kernels};
  for (const ThreadWait& thread : threads) {
    if (std::optional<Chain> chain = finder.from(thread)) {
      return chain;
    }
  }
  // A thread of a log that has not gone on may be in a further wait, which it does not print.
  return schedule.recorded() || threads.empty() ? std::nullopt : finder.from({threads.front().origin});
}

} // namespace aqlsim::trace
