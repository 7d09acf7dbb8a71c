// Whether a thread is stuck in a loop.
#include "agents/machine.hpp"

#include <algorithm>
#include <bit>

namespace aqlsim::sim {
namespace {

/// What a thread would do if nothing else moved.
class LoneRun {
public:
  LoneRun(Machine& machine, ThreadId thread)
      : machine_(&machine), thread_(thread), may_write_(machine.is_host(thread) && machine.bodies.has_writing_loops()) {
  }

  /// Whether it comes back to where it is, with memory as it is.
  bool repeats() {
    const Position start = machine_->position(thread_);
    // A cycle that is not yet in the graph is found when the search comes nearer to its end.
    constexpr std::uint64_t loads_ahead = 64;
    Position at = start;
    Position earlier;
    for (std::uint64_t loads = 0; loads < loads_ahead + machine_->bodies.longest_cycle();) {
      const Op* op = machine_->programs.op_at(at);
      const std::optional<std::uint64_t> value = op != nullptr ? perform(*op) : std::nullopt;
      if (!value) {
        return false;
      }
      loads += yields_value(op->kind) ? 1U : 0U;
      at = machine_->programs.past(at, *value);
      if (at == start &&
          std::ranges::all_of(written_, [this](const Written& now) { return now.word == word_now(now.cell); })) {
        return true;
      }
      // It may be caught in another loop. Brent's method sees that soon.
      if (yields_value(op->kind) && written_.empty()) {
        if (at == earlier) {
          return false;
        }
        earlier = std::has_single_bit(loads) ? at : earlier;
      }
    }
    return false;
  }

  [[nodiscard]] bool writes() const { return !written_.empty(); }
  [[nodiscard]] bool writes_what(const LoneRun& reader) const {
    return std::ranges::any_of(written_,
                               [&](const Written& write) { return std::ranges::count(reader.read_, write.cell) != 0; });
  }

private:
  struct Written {
    WordId cell;
    std::uint64_t word;
  };

  [[nodiscard]] std::uint64_t word_now(WordId cell) const { return machine_->own_word(thread_, cell); }

  /// Returns the value that it reads. Empty if the thread gets no further, or gets something done.
  std::optional<std::uint64_t> perform(const Op& op) {
    if (op.kind == EventKind::fail || op.reads_clock() || op.trouble != Trouble::none ||
        (has_effect(op) && !is_store(op.kind))) {
      return std::nullopt;
    }
    // A wavefront's fence changes what the next round reads, unless it has nothing left to do.
    if (op.kind >= EventKind::acquire &&
        (machine_->is_host(thread_) || machine_->caches.has_work(machine_->waves.wave_of(thread_), op))) {
      return std::nullopt;
    }
    auto own = std::ranges::find(written_, op.cell, &Written::cell);
    const std::uint64_t value = !op.reads()             ? 0
                                : own != written_.end() ? op.value_in(own->word)
                                                        : machine_->value_for(thread_, op);
    if (may_write_ && op.reads()) {
      read_.push_back(op.cell);
    }
    if (op.kind == EventKind::wait && !op.event.condition.holds(value)) {
      return std::nullopt;
    }
    if (is_store(op.kind) || !only_reads(op, value)) {
      if (!may_write_ || !op.in(RegionKind::buffer)) {
        return std::nullopt;
      }
      own = own != written_.end() ? own : written_.insert(own, {op.cell, word_now(op.cell)});
      own->word = op.applied_to(own->word);
    }
    return value;
  }

  Machine* machine_;
  ThreadId thread_;
  bool may_write_;
  std::vector<WordId> read_;
  std::vector<Written> written_;
};

} // namespace

bool Machine::spins(ThreadId thread) {
  LoneRun run{*this, thread};
  if (!run.repeats()) {
    return false;
  }
  // A loop that takes and frees a lock is not stuck while another thread waits for that lock.
  for (ThreadId other; run.writes() && other.value < threads.count().value; ++other.value) {
    if (LoneRun theirs{*this, other};
        other != thread && !(theirs.repeats() && theirs.writes()) && run.writes_what(theirs)) {
      return false;
    }
  }
  return true;
}

} // namespace aqlsim::sim
