#include "agents/wavefronts.hpp"

#include "memory/gpu_mapping.hpp"

#include <algorithm>

namespace aqlsim::sim {
namespace {

bool is_x86_only(EventKind kind) {
  return kind == EventKind::store_nt || kind == EventKind::store_direct ||
         (kind >= EventKind::sfence && kind <= EventKind::lfence);
}

/// The access is over, and so are the loads of the same bytes before it.
void end_flight(IssueWindow& window, std::size_t index) {
  for (Issued& entry : std::span{window}.first(index + 1)) {
    if (entry.op->overlaps(*window[index].op)) {
      entry.end_flight();
    }
  }
}

bool is_overtaken_by_a_write(const IssueWindow& window, std::size_t index) {
  return std::ranges::any_of(std::span{window}.subspan(index + 1), [](const Issued& later) {
    return later.op->writes() || later.op->kind == EventKind::workgroup_barrier;
  });
}

} // namespace

// Caches hold only buffers here, so a queue is left to accesses that no cache would hold.
void Wavefronts::require_modelled(WaveId wave, const Op& op) const {
  if (is_x86_only(op.kind)) {
    throw_unmodelled("an x86 operation in a wavefront", op);
  }
  if (op.region == nullptr || op.lies_in.meets({RegionKind::buffer, RegionKind::signal, RegionKind::doorbell})) {
    return;
  }
  if (op.in(RegionKind::hdp_flush)) {
    throw_unmodelled("a wavefront's access to the HDP flush register", op);
  }
  const GpuSpec gpu = around_->memory.layout.gpus[around_->caches.state().waves[wave.value].gpu.value];
  const Scope uncached = is_cached_in_l2(gpu, Coherence::fine_grained, op.region->home) ? Scope::system
                         : op.reads()                                                   ? Scope::agent
                                                                                        : Scope::single_thread;
  if (op.event.scope < uncached) {
    throw_unmodelled("a wavefront's access to a queue through a cache", op);
  }
}

std::size_t Wavefronts::choices(WaveId wave) const {
  const Op* op = next_op(wave);
  if (op == nullptr || !order.may_go_on(table.window(wave), *op)) {
    return 0;
  }
  if (op->trouble != Trouble::none) {
    return order.has_unserved(wave) ? 0 : 1;
  }
  if (order.holds_back(wave, *op) || (is_access(op->kind) && order.is_behind_unserved(wave, *op))) {
    return 0;
  }
  return op->reads() ? around_->caches.readable(wave, *op).size() : 1;
}

LoadResult Wavefronts::perform(WaveId wave, const Op& op, std::size_t age, bool fenced) {
  Caches& caches = around_->caches;
  LoadResult result;
  if (op.reads()) {
    const Readable read = caches.read(wave, op, age);
    result = {op.value_in(read.word), read.outdated};
    caches.keep();
  }
  if (is_store(op.kind) || stores_after(op, result.value)) {
    around_->observers.on_issue(thread_of(wave), one_write_.only(op));
  }
  if (is_store(op.kind)) {
    caches.store(wave, op, fenced);
  } else if (!only_reads(op, result.value) || (op.in(RegionKind::doorbell) && stores_after(op, result.value))) {
    caches.update(wave, op, op.bits_after(result.value), fenced);
  }
  caches.keep();
  return result;
}

void Wavefronts::fence(WaveId wave, const Op& op) {
  Caches& caches = around_->caches;
  if (op.kind == EventKind::acquire) {
    caches.acquire(wave, level_of(op.event.scope));
  } else if (op.kind == EventKind::release) {
    caches.release(wave, level_of(op.event.scope));
  } else if (op.kind == EventKind::wait_for_memory) {
    caches.wait_for_stores(wave);
  } else if (op.kind == EventKind::workgroup_barrier) {
    order.for_each_member(wave, [&](WaveId member) {
      if (table.barriers_passed(member) == table.barriers_passed(wave) && !table.has_finished(member)) {
        caches.release(member, Level::workgroup);
      }
    });
    caches.acquire(wave, Level::workgroup);
    table.pass_barrier(wave);
  }
  caches.keep();
}

void Wavefronts::go_on(WaveId wave, IssueWindow window, Position at) {
  table.set_window(wave, std::move(window));
  table.move_to(wave, at);
  if (table.has_finished(wave) && table.window(wave).empty()) {
    around_->caches.remove_wave(wave);
  }
  around_->caches.keep();
}

void Wavefronts::record(WaveId wave, const Issued& entry) {
  IssueWindow window = table.window(wave);
  if (is_full(window)) {
    window.front().end_flight();
  }
  if (!window.empty() || entry.is_in_flight()) {
    window.push_back(entry);
  }
  go_on(wave, std::move(window), around_->programs.past(entry.at, entry.value));
}

void Wavefronts::execute(WaveId wave, std::size_t age) {
  const ThreadId thread = thread_of(wave);
  const Op& op = *next_op(wave);
  require_modelled(wave, op);
  if (fails_at(around_->observers, thread, op)) {
    return;
  }
  around_->observers.step(Action::execute, thread.value, age);
  LoadResult result = is_access(op.kind) ? perform(wave, op, age, false) : LoadResult{};
  result.at = table.position(wave);
  if (op.kind == EventKind::wait && !op.event.condition.holds(result.value)) {
    return;
  }
  order.order_before(wave, op);
  fence(wave, op);
  const bool stays_in_flight = op.kind == EventKind::load && around_->applies(Rule::accesses_in_flight);
  record(wave, {&op, yields_value(op.kind) ? result.value : 0, table.position(wave),
                stays_in_flight ? Flight::loaded : Flight::done});
  if (op.reads()) {
    around_->observers.on_load(thread, op, result);
  } else if (op.kind == EventKind::size_kernargs) {
    around_->observers.on_remark(thread, op);
  }
}

bool Wavefronts::can_issue(WaveId wave) const {
  const Op* op = next_op(wave);
  if (op == nullptr || op->trouble != Trouble::none || !(yields_value(op->kind) || op->kind == EventKind::store) ||
      !around_->applies(Rule::accesses_in_flight)) {
    return false;
  }
  const bool has_side_effect = is_locked(op->kind) || (op->reads() && around_->caches.pushes_stores(wave, *op));
  return (has_side_effect || order.is_behind_unserved(wave, *op)) && order.may_go_on(table.window(wave), *op);
}

IssueWindow Wavefronts::window_with_next(WaveId wave) const {
  const Op& op = *next_op(wave);
  IssueWindow window = table.window(wave);
  window.push_back({.op = &op,
                    .value = op.reads() ? op.value_in(order.expected_word(wave, op.cell)) : 0,
                    .at = table.position(wave),
                    .flight = Flight::unserved,
                    .turn = order.turn_for(wave, op)});
  return window;
}

void Wavefronts::issue(WaveId wave) {
  require_modelled(wave, *next_op(wave));
  around_->observers.step(Action::issue, thread_of(wave).value);
  record(wave, window_with_next(wave).back());
}

// The later loads of the same bytes cannot have come before it, so they read again too.
bool Wavefronts::read_again(WaveId wave, IssueWindow& window, std::size_t index) const {
  const Op& first = *window[index].op;
  std::vector<const Op*> later_stores;
  for (std::size_t at = window.size(); at-- > index;) {
    Issued& entry = window[at];
    if (entry.flight == Flight::loaded && entry.op->overlaps(first)) {
      const std::optional<std::uint64_t> word = around_->caches.word_before(wave, entry.op->cell, later_stores);
      if (!word) {
        return false;
      }
      entry.value = entry.op->value_in(*word);
    } else if (entry.flight == Flight::done && is_store(entry.op->kind) && entry.op->overlaps(first)) {
      later_stores.push_back(entry.op);
    }
  }
  return true;
}

std::optional<IssueWindow> Wavefronts::window_if_served(WaveId wave, std::size_t index, std::size_t age) const {
  const IssueWindow& now = table.window(wave);
  const Op& op = *now[index].op;
  IssueWindow window = now;
  std::uint64_t word = *around_->caches.word_before(wave, op.cell, {});
  if (now[index].flight == Flight::loaded) {
    if (age > as_loaded || (age == 0 && !read_again(wave, window, index))) {
      return std::nullopt;
    }
  } else {
    const std::vector<Readable> words = op.reads() ? around_->caches.readable(wave, op) : std::vector<Readable>(1);
    if (age >= words.size() || order.is_behind_unserved(wave, op, index)) {
      return std::nullopt;
    }
    window[index].value = op.value_in(words[age].word);
    word = op.applied_to(words[age].word);
  }
  if (window == now) {
    return window;
  }
  // What later accesses were given must not contradict this.
  for (Issued& later : std::span{window}.subspan(index + 1)) {
    if (later.flight == Flight::unserved && later.op->cell == op.cell) {
      later.value = later.op->reads() ? later.op->value_in(word) : 0;
      word = later.op->applied_to(word);
    }
  }
  const NextOp next = order.relied_on(wave);
  const std::optional<Position> reached = retrace(around_->programs, window, index);
  if (!reached || (next && around_->programs.op_at(*reached) != *next) ||
      (now[index].flight == Flight::loaded && uses_result(around_->programs, now, index, next))) {
    return std::nullopt;
  }
  return window;
}

std::optional<std::uint64_t> Wavefronts::value_if_served(WaveId wave, Serving serving) const {
  const std::optional<std::size_t> index = find_in_flight(table.window(wave), serving.position);
  const std::optional<IssueWindow> window = index ? window_if_served(wave, *index, serving.age) : std::nullopt;
  return window ? std::optional{(*window)[*index].value} : std::nullopt;
}

bool Wavefronts::is_contradicted() const {
  for (WaveId wave; wave.value < table.size(); ++wave.value) {
    const IssueWindow& window = table.window(wave);
    for (std::size_t index = 0; index < window.size(); ++index) {
      const Op& op = *window[index].op;
      if (window[index].flight != Flight::unserved || !op.reads() || order.is_behind_unserved(wave, op, index)) {
        continue;
      }
      for (std::size_t age = around_->caches.readable(wave, op).size(); age-- > 0;) {
        if (!window_if_served(wave, index, age)) {
          return true;
        }
      }
      if (order.depends_on_other_writes(wave, index)) {
        return true;
      }
    }
  }
  return false;
}

void Wavefronts::serve(WaveId wave, Serving serving) {
  const ThreadId thread = thread_of(wave);
  around_->observers.step(Action::serve, thread.value, serving.index());
  const std::size_t index = *find_in_flight(table.window(wave), serving.position);
  const Issued before = table.window(wave)[index];
  const Op& op = *before.op;
  IssueWindow window = *window_if_served(wave, index, serving.age);
  LoadResult result{window[index].value};
  const bool changed = result.value != before.value;
  if (before.flight == Flight::unserved) {
    result = perform(wave, op, serving.age, before.fenced != 0);
    order.end_fenced_loads(wave, op);
  } else if (changed && !around_->caches.pushes_stores(wave, op)) {
    // The wavefront's later loads see nothing older.
    around_->caches.read(wave, op, 0);
  }
  result.at = before.at;
  result.fenced = before.fenced != 0;
  result.overtaken = changed && is_overtaken_by_a_write(window, index);
  const Position reached = around_->programs.past(window.back().at, window.back().value);
  end_flight(window, index);
  go_on(wave, std::move(window), reached);
  if (op.reads() && (changed || before.flight == Flight::unserved)) {
    around_->observers.on_load(thread, op, result);
  }
}

} // namespace aqlsim::sim
