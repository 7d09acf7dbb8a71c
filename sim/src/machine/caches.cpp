#include "machine/caches.hpp"

#include <algorithm>
#include <utility>

namespace aqlsim::sim {
namespace {

constexpr std::array cache_levels{Level::wave, Level::workgroup, Level::agent};

Level level_above(Level level) { return static_cast<Level>(static_cast<int>(level) + 1); }

Level level_of(FenceScope scope) {
  return scope == FenceScope::system ? Level::memory : scope == FenceScope::agent ? Level::agent : Level::wave;
}

std::pair<Address, std::uint64_t> key_of_stale(const Stale& stale) { return {stale.cell, stale.cache}; }

std::pair<Address, int> key_of_dirty(const Dirty& dirty) {
  return {dirty.op->cell_address(), -static_cast<int>(dirty.level)};
}

std::uint64_t overlay(std::uint64_t word, const Dirty& store) { return (word & ~store.op->mask) | store.bits; }

} // namespace

Level level_of(Scope scope) {
  return scope <= Scope::wavefront ? Level::wave : static_cast<Level>(static_cast<int>(scope) - 1);
}

bool is_cached_in_l2(const Layout& layout, const BufferSpec& buffer, GpuId gpu) {
  // gfx90a's L2 writes fine-grained memory through and is probed; on both, fine-grained host memory bypasses it.
  return buffer.coherence == Coherence::fine_grained
             ? buffer.home && layout.gpus[gpu.value].architecture == Architecture::gfx942
             : buffer.coherence == Coherence::coarse_grained;
}

std::uint64_t Caches::Path::cache(Level level) const {
  const std::uint32_t owner = level == Level::wave ? wave.value : level == Level::workgroup ? leader.value : gpu.value;
  return static_cast<std::uint64_t>(level) << 32U | owner;
}

Caches::Path Caches::path_of(WaveId wave) const {
  return {wave, state.waves[wave.value].leader, state.waves[wave.value].gpu};
}

// Stands for the compute units on which later workgroups will run.
Caches::Path Caches::idle_path(GpuId gpu) { return {WaveId{~gpu.value}, WaveId{~gpu.value}, gpu}; }

std::vector<Caches::Cache> Caches::live_caches() const {
  std::vector<Cache> live;
  for (GpuId gpu; gpu.value < model_->layout.gpus.size(); ++gpu.value) {
    live.push_back({idle_path(gpu), Level::agent});
    live.push_back({idle_path(gpu), Level::workgroup});
  }
  for (WaveId wave; wave.value < state.waves.size(); ++wave.value) {
    if (!state.waves[wave.value].finished()) {
      if (live.back().path.leader != state.waves[wave.value].leader) {
        live.push_back({path_of(wave), Level::workgroup});
      }
      live.push_back({path_of(wave), Level::wave});
    }
  }
  return live;
}

bool Caches::caches(Level level, const Op& op, GpuId gpu) const {
  if (op.space != Space::buffer) {
    return false;
  }
  const BufferSpec& buffer = model_->layout.buffers[op.object];
  return level == Level::agent ? is_cached_in_l2(model_->layout, buffer, gpu) : buffer.coherence != Coherence::uncached;
}

Level Caches::access_level(const Op& op) const {
  if (!caches(Level::wave, op, {})) {
    return Level::memory;
  }
  return model_->rules(Rule::scoped_access) ? level_of(op.event.scope) : Level::wave;
}

Level Caches::target_of(const Op& op, GpuId gpu) const {
  if (!caches(Level::agent, op, gpu) || !model_->rules(Rule::dirty_l2)) {
    return Level::memory;
  }
  const bool one_l2 = model_->layout.gpus[gpu.value].architecture == Architecture::gfx90a;
  return std::max(access_level(op), one_l2 ? Level::agent : Level::workgroup);
}

bool Caches::holds(const Path& path, const Dirty& dirty) const {
  return path.cache(dirty.level) == path_of(dirty.wave).cache(dirty.level);
}

bool Caches::same_queue(const Dirty& left, const Dirty& right) const {
  return left.op->cell == right.op->cell && (left.op->mask & right.op->mask) != 0 && left.level == right.level &&
         holds(path_of(left.wave), right);
}

std::uint64_t Caches::view(const Cache& cache, const Op& op) const {
  std::uint64_t word = model_->words[op.cell];
  for (const Dirty& dirty : state.dirty) {
    if (dirty.op->cell == op.cell && dirty.level >= cache.level && holds(cache.path, dirty)) {
      word = overlay(word, dirty);
    }
  }
  return word;
}

std::span<const Stale> Caches::stale_in(const Cache& cache, const Op& op) const {
  return std::ranges::equal_range(state.stale, std::pair{op.cell_address(), cache.path.cache(cache.level)}, {},
                                  key_of_stale);
}

// Puts a store at its level. Caches that it went through are up to date; the others may keep what they showed before.
void Caches::place(Dirty store, const std::optional<Path>& writer, std::optional<std::size_t> replaced) {
  const Op& op = *store.op;
  std::vector<std::pair<Cache, std::uint64_t>> before;
  for (const Cache& cache : live_caches()) {
    if (caches(cache.level, op, cache.path.gpu) && model_->rules(Rule::stale_cache)) {
      before.emplace_back(cache, view(cache, op));
    }
  }
  for (InFlight load : state.in_flight) {
    if (load.op->cell == op.cell && (!writer || writer->wave != load.wave) && store.level != Level::wave) {
      const std::uint64_t old =
          std::exchange(load.value, load.op->value_in(overlay(load.value << load.op->shift(), store)));
      if (load.value != old) {
        overtaken.push_back(load);
      }
    }
  }
  if (replaced) {
    state.dirty.erase(state.dirty.begin() + static_cast<std::ptrdiff_t>(*replaced));
  }
  if (store.level == Level::agent && (!caches(Level::agent, op, writer->gpu) || !model_->rules(Rule::dirty_l2))) {
    store.level = Level::memory;
  }
  if (store.level == Level::memory) {
    model_->words.set(op.cell, overlay(model_->words[op.cell], store));
  } else {
    state.dirty.insert(std::ranges::upper_bound(state.dirty, key_of_dirty(store), {}, key_of_dirty), store);
  }
  for (const auto& [cache, old] : before) {
    const Stale kept{op.cell_address(), cache.path.cache(cache.level), old};
    if (writer && cache.level <= store.level && writer->cache(cache.level) == kept.cache) {
      refresh(cache, store);
    } else if (view(cache, op) != old) {
      state.stale.insert(std::ranges::upper_bound(state.stale, key_of_stale(kept), {}, key_of_stale), kept);
    }
  }
}

void Caches::refresh(const Cache& cache, const Dirty& store) {
  const std::pair key{store.op->cell_address(), cache.path.cache(cache.level)};
  for (Stale& stale : std::ranges::equal_range(state.stale, key, {}, key_of_stale)) {
    stale.value = overlay(stale.value, store);
  }
  const std::uint64_t written = overlay(view(cache, *store.op), store);
  std::erase_if(state.stale, [&](const Stale& stale) { return key_of_stale(stale) == key && stale.value == written; });
}

void Caches::copy_stale(const Cache& from, const Cache& to) {
  const std::uint64_t source = from.path.cache(from.level);
  const std::uint64_t target = to.path.cache(to.level);
  std::erase_if(state.stale, [target](const Stale& stale) { return stale.cache == target; });
  for (std::size_t index = 0, size = state.stale.size(); index < size; ++index) {
    if (state.stale[index].cache == source) {
      state.stale.push_back({state.stale[index].cell, target, state.stale[index].value});
    }
  }
  std::ranges::stable_sort(state.stale, {}, key_of_stale);
  for (const Dirty& dirty : state.dirty) {
    if (dirty.level >= to.level && dirty.level < from.level && holds(to.path, dirty)) {
      refresh(to, dirty);
    }
  }
}

void Caches::add_wave(Wave wave) {
  const WaveId id{static_cast<std::uint32_t>(state.waves.size())};
  state.waves.push_back(wave);
  const Cache idle{idle_path(wave.gpu), Level::workgroup};
  copy_stale(idle, {path_of(id), Level::workgroup});
  copy_stale(idle, {path_of(id), Level::wave});
}

void Caches::forget_finished() {
  const std::vector<Cache> live = live_caches();
  std::erase_if(state.stale, [&live](const Stale& stale) {
    return std::ranges::none_of(live, [&](const Cache& cache) { return cache.path.cache(cache.level) == stale.cache; });
  });
}

std::vector<std::uint64_t> Caches::readable(WaveId wave, const Op& load) const {
  const Cache cache{path_of(wave), access_level(load)};
  // Stores that the load would pass on its way are pushed ahead of it.
  std::vector<std::uint64_t> words{view({cache.path, Level::wave}, load)};
  const std::span<const Stale> older = stale_in(cache, load);
  for (auto stale = older.rbegin(); stale != older.rend(); ++stale) {
    std::uint64_t word = stale->value;
    for (const Dirty& dirty : state.dirty) {
      const bool passed = dirty.op->cell == load.cell && dirty.level < cache.level && holds(cache.path, dirty);
      word = passed ? overlay(word, dirty) : word;
    }
    words.push_back(word);
  }
  return words;
}

std::uint64_t Caches::read(WaveId wave, const Op& load, std::size_t age) {
  const std::uint64_t word = readable(wave, load).at(age);
  const Path path = path_of(wave);
  const Level level = access_level(load);
  push([&](const Dirty& dirty) { return dirty.op->cell == load.cell && holds(path, dirty) ? level : Level::wave; });
  for (const Level passed : cache_levels) {
    const std::span<const Stale> older = stale_in({path, passed}, load);
    const auto first = state.stale.begin() + (older.data() - state.stale.data());
    const auto kept = age == 0 ? older.end() : std::ranges::find(older, word, &Stale::value);
    if (age == 0 || kept != older.end()) {
      state.stale.erase(first, first + (kept - older.begin()));
    }
    // A cache that holds a store to the word answers without asking the next.
    if (std::ranges::any_of(state.dirty, [&](const Dirty& dirty) {
          return dirty.op->cell == load.cell && dirty.level == passed && holds(path, dirty);
        })) {
      break;
    }
  }
  return word;
}

void Caches::store(WaveId wave, const Op& op) {
  const Path path = path_of(wave);
  place({&op, op.bits, wave, Level::wave, target_of(op, path.gpu)}, path, std::nullopt);
  if (!model_->rules(Rule::unordered_wave_stores)) {
    wait_for_stores(wave);
  }
}

void Caches::update(WaveId wave, const Op& locked, std::uint64_t bits) {
  const Path path = path_of(wave);
  place({&locked, bits, wave, access_level(locked), target_of(locked, path.gpu)}, path, std::nullopt);
}

void Caches::write_memory(const Op& op, std::uint64_t bits) {
  place({.op = &op, .bits = bits, .level = Level::memory}, std::nullopt, std::nullopt);
}

bool Caches::can_write_back(std::size_t position) const {
  return position < state.dirty.size() &&
         std::ranges::none_of(
             std::span{state.dirty}.first(position),
             [&](const Dirty& earlier) { return same_queue(earlier, state.dirty[position]); });
}

bool Caches::owes_write_back(std::size_t position) const {
  return std::ranges::any_of(std::span{state.dirty}.subspan(position), [&](const Dirty& later) {
    return later.level < later.target && same_queue(state.dirty[position], later);
  });
}

void Caches::write_back(std::size_t position) {
  Dirty store = state.dirty[position];
  store.level = level_above(store.level);
  place(store, path_of(store.wave), position);
}

// Moves each store up to `goal(store)`, and before it those that are in its way.
template <class Goal> void Caches::push(Goal goal) {
  while (true) {
    auto next = std::ranges::find_if(state.dirty, [&goal](const Dirty& dirty) { return dirty.level < goal(dirty); });
    if (next == state.dirty.end()) {
      return;
    }
    while (!can_write_back(static_cast<std::size_t>(next - state.dirty.begin()))) {
      next = std::find_if(state.dirty.begin(), next, [&](const Dirty& earlier) { return same_queue(earlier, *next); });
    }
    write_back(static_cast<std::size_t>(next - state.dirty.begin()));
  }
}

void Caches::acquire(WaveId wave, Level level) {
  for (const Level inside : cache_levels) {
    if (inside < level && model_->rules(Rule::acquire_invalidates)) {
      copy_stale({path_of(wave), level}, {path_of(wave), inside});
    }
  }
}

void Caches::release(WaveId wave, Level level) {
  if (!model_->rules(Rule::release_writes_back)) {
    return;
  }
  // A narrower release does not wait: one compute unit keeps its own accesses in order.
  if (level >= Level::agent) {
    wait_for_stores(wave);
  }
  const Path path = path_of(wave);
  push([&](const Dirty& dirty) { return holds(path, dirty) ? level : Level::wave; });
}

void Caches::wait_for_stores(WaveId wave) {
  push([wave](const Dirty& dirty) { return dirty.wave == wave ? dirty.target : Level::wave; });
}

bool Caches::has_work(WaveId wave, const Op& fence) const {
  const Level level = level_of(fence.event.scope);
  if (fence.kind == EventKind::acquire) {
    Caches after = *this;
    after.acquire(wave, level);
    return after.state != state;
  }
  // Stores that are short of their target move on by themselves.
  return model_->rules(Rule::release_writes_back) && std::ranges::any_of(state.dirty, [&](const Dirty& dirty) {
           return dirty.level < level && holds(path_of(wave), dirty);
         });
}

void Caches::acquire_for_packet(GpuId gpu, FenceScope scope) {
  const Level level = model_->rules(Rule::packet_acquire) ? level_of(scope) : Level::wave;
  for (const Level inside : {Level::workgroup, Level::agent}) {
    if (inside < level) {
      copy_stale({idle_path(gpu), level}, {idle_path(gpu), inside});
    }
  }
}

void Caches::release_for_packet(GpuId gpu, FenceScope scope) {
  const Level level = model_->rules(Rule::packet_release) ? level_of(scope) : Level::wave;
  // Another kernel's stores that are still on their way to a cache are not the packet's to wait for.
  push([&](const Dirty& dirty) {
    const Wave& writer = state.waves[dirty.wave.value];
    return writer.gpu == gpu && dirty.level >= dirty.target ? level : Level::wave;
  });
}

} // namespace aqlsim::sim
