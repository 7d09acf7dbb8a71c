#include "memory/caches.hpp"

#include "memory/gpu_mapping.hpp"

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

CacheState& Caches::edit() {
  if (!editing_) {
    edited_ = state();
    editing_ = true;
  }
  return edited_;
}

void Caches::keep() {
  if (std::exchange(editing_, false)) {
    memory_->words.set(kept_, states_.intern(edited_));
  }
}

std::uint64_t Caches::Path::cache(Level level) const {
  const std::uint32_t owner = level == Level::wave ? wave.value : level == Level::workgroup ? leader.value : gpu.value;
  return static_cast<std::uint64_t>(level) << 32U | owner;
}

Caches::Path Caches::path_of(WaveId wave) const {
  return {wave, state().waves[wave.value].leader, state().waves[wave.value].gpu};
}

// Stands for the compute units on which later workgroups will run.
Caches::Path Caches::idle_path(GpuId gpu) { return {WaveId{~gpu.value}, WaveId{~gpu.value}, gpu}; }

std::vector<Caches::Cache> Caches::live_caches() const {
  std::vector<Cache> live;
  for (GpuId gpu; gpu.value < memory_->layout.gpus.size(); ++gpu.value) {
    live.push_back({idle_path(gpu), Level::agent});
    live.push_back({idle_path(gpu), Level::workgroup});
  }
  for (WaveId wave; wave.value < state().waves.size(); ++wave.value) {
    if (state().waves[wave.value].in_use != 0) {
      if (live.back().path.leader != state().waves[wave.value].leader) {
        live.push_back({path_of(wave), Level::workgroup});
      }
      live.push_back({path_of(wave), Level::wave});
    }
  }
  return live;
}

bool Caches::caches(Level level, const Op& op, GpuId gpu) const {
  if (!op.in(RegionKind::buffer)) {
    return false;
  }
  return level == Level::agent ? is_cached_in_l2(memory_->layout.gpus[gpu.value], op.region->coherence, op.region->home)
                               : is_cached_in_l1(op.region->coherence);
}

Level Caches::access_level(const Op& op, GpuId gpu) const {
  if (!caches(Level::wave, op, gpu)) {
    return Level::memory;
  }
  if (!memory_->rules(Rule::scoped_access)) {
    return Level::wave;
  }
  const bool stops_at_l2 = caches(Level::agent, op, gpu) && !can_bypass_l2(memory_->layout.gpus[gpu.value]) &&
                           memory_->rules(Rule::no_l2_bypass);
  return std::min(level_of(op.event.scope), stops_at_l2 ? Level::agent : Level::memory);
}

Level Caches::target_of(const Op& op, GpuId gpu) const {
  if (!caches(Level::agent, op, gpu) || !memory_->rules(Rule::dirty_l2)) {
    return Level::memory;
  }
  return std::max(access_level(op, gpu), has_one_l2(memory_->layout.gpus[gpu.value]) ? Level::agent : Level::workgroup);
}

bool Caches::holds(const Path& path, const Dirty& dirty) const {
  return path.cache(dirty.level) == path_of(dirty.wave).cache(dirty.level);
}

bool Caches::same_queue(const Dirty& left, const Dirty& right) const {
  return left.op->overlaps(*right.op) && left.level == right.level && holds(path_of(left.wave), right);
}

std::uint64_t Caches::view(const Cache& cache, const Op& op) const {
  std::uint64_t word = memory_->words[op.cell];
  for (const Dirty& dirty : state().dirty) {
    if (dirty.op->cell == op.cell && dirty.level >= cache.level && holds(cache.path, dirty)) {
      word = overlay(word, dirty);
    }
  }
  return word;
}

std::span<const Stale> Caches::stale_in(const Cache& cache, const Op& op) const {
  return std::ranges::equal_range(state().stale, std::pair{op.cell_address(), cache.path.cache(cache.level)}, {},
                                  key_of_stale);
}

// The bytes of a store, now at its level, that the cache did not see before and that no nearer store hides.
std::uint64_t Caches::newly_seen(const Cache& cache, const Dirty& store, const std::optional<Dirty>& before) const {
  const auto is_seen = [&](const Dirty& dirty) {
    return dirty.level == Level::memory || (dirty.level >= cache.level && holds(cache.path, dirty));
  };
  std::uint64_t bytes = is_seen(store) && !(before && is_seen(*before)) ? store.op->mask : 0;
  for (const Dirty& nearer : state().dirty) {
    bytes &=
        nearer.op->cell == store.op->cell && nearer.level < store.level && is_seen(nearer) ? ~nearer.op->mask : bytes;
  }
  return bytes;
}

// Puts a store at its level. Caches that it went through are up to date; the others may keep what they showed before.
void Caches::place(Dirty store, const std::optional<Path>& writer, std::optional<std::size_t> replaced, bool fenced) {
  const Op& op = *store.op;
  std::vector<std::pair<Cache, std::uint64_t>> shown;
  for (const Cache& cache : live_caches()) {
    if (caches(cache.level, op, cache.path.gpu) && memory_->rules(Rule::stale_cache)) {
      shown.emplace_back(cache, view(cache, op));
    }
  }
  CacheState& now = edit();
  std::optional<Dirty> before;
  if (replaced) {
    before = now.dirty[*replaced];
    now.dirty.erase(now.dirty.begin() + static_cast<std::ptrdiff_t>(*replaced));
  }
  if (store.level == Level::agent && (!caches(Level::agent, op, writer->gpu) || !memory_->rules(Rule::dirty_l2))) {
    store.level = Level::memory;
  }
  if (store.level == Level::memory) {
    memory_->write(op, store.bits);
  } else {
    now.dirty.insert(std::ranges::upper_bound(now.dirty, key_of_dirty(store), {}, key_of_dirty), store);
  }
  for (const auto& [cache, old] : shown) {
    Stale kept{op.cell_address(), cache.path.cache(cache.level), old};
    const bool passed = writer && cache.level <= store.level && writer->cache(cache.level) == kept.cache;
    if (passed || (fenced && cache.level == Level::wave && cache.path.leader == writer->leader)) {
      refresh(cache, store);
      continue;
    }
    kept.outdated = newly_seen(cache, store, before) | (view(cache, op) ^ old);
    if (kept.outdated != 0) {
      const auto older = std::ranges::equal_range(now.stale, key_of_stale(kept), {}, key_of_stale);
      for (Stale& stale : older) {
        stale.outdated |= kept.outdated;
      }
      if (older.empty() || older.back().value != old) {
        now.stale.insert(older.end(), kept);
      }
    }
  }
}

void Caches::refresh(const Cache& cache, const Dirty& store) {
  const std::pair key{store.op->cell_address(), cache.path.cache(cache.level)};
  for (Stale& stale : std::ranges::equal_range(edit().stale, key, {}, key_of_stale)) {
    stale.value = overlay(stale.value, store);
    stale.outdated &= ~store.op->mask;
  }
  std::erase_if(edit().stale, [](const Stale& stale) { return stale.outdated == 0; });
}

void Caches::copy_stale(const Cache& from, const Cache& to) {
  const std::uint64_t source = from.path.cache(from.level);
  const std::uint64_t target = to.path.cache(to.level);
  std::vector<Stale>& all = edit().stale;
  std::erase_if(all, [target](const Stale& stale) { return stale.cache == target; });
  const std::size_t size = all.size();
  for (std::size_t index = 0; index < size; ++index) {
    if (all[index].cache == source) {
      all.push_back({all[index].cell, target, all[index].value, all[index].outdated});
    }
  }
  if (all.size() == size) {
    return;
  }
  std::ranges::stable_sort(all, {}, key_of_stale);
  for (const Dirty& dirty : state().dirty) {
    if (dirty.level >= to.level && dirty.level < from.level && holds(to.path, dirty)) {
      refresh(to, dirty);
    }
  }
}

void Caches::add_wave(WaveId leader, GpuId gpu) {
  const WaveId id{static_cast<std::uint32_t>(state().waves.size())};
  edit().waves.push_back({leader, gpu});
  const Cache idle{idle_path(gpu), Level::workgroup};
  copy_stale(idle, {path_of(id), Level::workgroup});
  copy_stale(idle, {path_of(id), Level::wave});
}

void Caches::remove_wave(WaveId wave) {
  if (state().waves[wave.value].in_use == 0) {
    return;
  }
  edit().waves[wave.value].in_use = 0;
  const std::vector<Cache> live = live_caches();
  std::erase_if(edit().stale, [&live](const Stale& stale) {
    return std::ranges::none_of(live, [&](const Cache& cache) { return cache.path.cache(cache.level) == stale.cache; });
  });
}

std::vector<Readable> Caches::readable(WaveId wave, const Op& load) const {
  const Path path = path_of(wave);
  const Cache cache{path, access_level(load, path.gpu)};
  // Stores that the load would pass on its way are pushed ahead of it.
  std::vector<Readable> words{{view({path, Level::wave}, load)}};
  const std::span<const Stale> older = stale_in(cache, load);
  std::uint64_t newer = view(cache, load);
  for (auto stale = older.rbegin(); stale != older.rend(); newer = stale++->value) {
    std::uint64_t word = stale->value;
    std::uint64_t outdated = stale->outdated & load.mask;
    for (const Dirty& dirty : state().dirty) {
      if (dirty.op->cell == load.cell && dirty.level < cache.level && holds(path, dirty)) {
        word = overlay(word, dirty);
        outdated &= ~dirty.op->mask;
      }
    }
    // An old copy with the same value is no further choice.
    if (stale->value != newer) {
      words.push_back({word});
    }
    words.back().outdated = words.back().outdated || outdated != 0;
  }
  return words;
}

Readable Caches::read(WaveId wave, const Op& load, std::size_t age) {
  const Readable read = readable(wave, load).at(age);
  const Path path = path_of(wave);
  const Level level = access_level(load, path.gpu);
  push([&](const Dirty& dirty) { return dirty.op->cell == load.cell && holds(path, dirty) ? level : Level::wave; });
  for (const Level passed : cache_levels) {
    const std::span<const Stale> older = stale_in({path, passed}, load);
    // A copy with the value read stays, since the load may have been answered from it.
    const auto kept = age == 0 && !read.outdated ? older.end() : std::ranges::find(older, read.word, &Stale::value);
    if (kept != older.begin() && (age == 0 || kept != older.end())) {
      const std::ptrdiff_t first = older.data() - state().stale.data();
      const std::ptrdiff_t count = kept - older.begin();
      std::vector<Stale>& all = edit().stale;
      all.erase(all.begin() + first, all.begin() + first + count);
    }
    // A cache that holds a store to the word answers without asking the next.
    if (std::ranges::any_of(state().dirty, [&](const Dirty& dirty) {
          return dirty.op->cell == load.cell && dirty.level == passed && holds(path, dirty);
        })) {
      break;
    }
  }
  return read;
}

std::optional<std::uint64_t> Caches::word_before(WaveId wave, WordId cell, std::span<const Op* const> later) const {
  const Path path = path_of(wave);
  std::vector<const Dirty*> seen;
  for (const Dirty& dirty : state().dirty) {
    if (dirty.op->cell == cell && holds(path, dirty)) {
      seen.push_back(&dirty);
    }
  }
  for (const Op* store : later) {
    const auto own = std::find_if(seen.rbegin(), seen.rend(), [store](const Dirty* dirty) {
      return dirty->op == store && dirty->level == Level::wave;
    });
    if (own == seen.rend()) {
      return std::nullopt;
    }
    seen.erase(std::next(own).base());
  }
  std::uint64_t word = memory_->words[cell];
  for (const Dirty* dirty : seen) {
    word = overlay(word, *dirty);
  }
  return word;
}

bool Caches::pushes_stores(WaveId wave, const Op& load) const {
  const Path path = path_of(wave);
  return std::ranges::any_of(state().dirty, [&](const Dirty& dirty) {
    return dirty.op->cell == load.cell && holds(path, dirty) && dirty.level < access_level(load, path.gpu);
  });
}

void Caches::store(WaveId wave, const Op& op, bool fenced) {
  const Path path = path_of(wave);
  if (fenced) {
    push([&](const Dirty& dirty) {
      return dirty.wave == wave && dirty.op->cell == op.cell ? Level::workgroup : Level::wave;
    });
  }
  place({&op, op.bits, wave, fenced ? Level::workgroup : Level::wave, target_of(op, path.gpu)}, path, std::nullopt,
        fenced);
  if (!memory_->rules(Rule::unordered_wave_stores)) {
    wait_for_stores(wave);
  }
}

void Caches::update(WaveId wave, const Op& locked, std::uint64_t bits, bool fenced) {
  const Path path = path_of(wave);
  const Level level = std::max(access_level(locked, path.gpu), fenced ? Level::workgroup : Level::wave);
  place({&locked, bits, wave, level, target_of(locked, path.gpu)}, path, std::nullopt, fenced);
}

void Caches::write_memory(const Op& op, std::uint64_t bits) {
  place({.op = &op, .bits = bits, .level = Level::memory}, std::nullopt, std::nullopt);
}

bool Caches::can_write_back(std::size_t position) const {
  return position < state().dirty.size() &&
         std::ranges::none_of(
             std::span{state().dirty}.first(position),
             [&](const Dirty& earlier) { return same_queue(earlier, state().dirty[position]); });
}

bool Caches::owes_write_back(std::size_t position) const {
  return std::ranges::any_of(std::span{state().dirty}.subspan(position), [&](const Dirty& later) {
    return later.level < later.target && same_queue(state().dirty[position], later);
  });
}

void Caches::write_back(std::size_t position) {
  Dirty store = state().dirty[position];
  store.level = level_above(store.level);
  place(store, path_of(store.wave), position);
}

// Moves each store up to `goal(store)`, and before it those that are in its way.
template <class Goal> void Caches::push(Goal goal) {
  while (true) {
    const std::vector<Dirty>& all = state().dirty;
    auto next = std::ranges::find_if(all, [&goal](const Dirty& dirty) { return dirty.level < goal(dirty); });
    if (next == all.end()) {
      return;
    }
    while (!can_write_back(static_cast<std::size_t>(next - all.begin()))) {
      next = std::find_if(all.begin(), next, [&](const Dirty& earlier) { return same_queue(earlier, *next); });
    }
    write_back(static_cast<std::size_t>(next - all.begin()));
  }
}

void Caches::acquire(WaveId wave, Level level) {
  for (const Level inside : cache_levels) {
    if (inside < level && memory_->rules(Rule::acquire_invalidates)) {
      copy_stale({path_of(wave), level}, {path_of(wave), inside});
    }
  }
}

void Caches::release(WaveId wave, Level level) {
  if (!memory_->rules(Rule::release_writes_back)) {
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

bool Caches::has_work(WaveId wave, const Op& fence) {
  const Level level = level_of(fence.event.scope);
  if (fence.kind == EventKind::acquire) {
    acquire(wave, level);
    return std::exchange(editing_, false) && edited_ != state();
  }
  // Stores that are short of their target move on by themselves.
  return memory_->rules(Rule::release_writes_back) && std::ranges::any_of(state().dirty, [&](const Dirty& dirty) {
           return dirty.level < level && holds(path_of(wave), dirty);
         });
}

void Caches::acquire_for_packet(GpuId gpu, FenceScope scope) {
  const Level level = memory_->rules(Rule::packet_acquire) ? level_of(scope) : Level::wave;
  for (const Level inside : {Level::workgroup, Level::agent}) {
    if (inside < level) {
      copy_stale({idle_path(gpu), level}, {idle_path(gpu), inside});
    }
  }
}

void Caches::release_for_packet(GpuId gpu, FenceScope scope) {
  const Level level = memory_->rules(Rule::packet_release) ? level_of(scope) : Level::wave;
  // Another kernel's stores that are still on their way to a cache are not the packet's to wait for.
  push([&](const Dirty& dirty) {
    const WaveCaches& writer = state().waves[dirty.wave.value];
    return writer.gpu == gpu && dirty.level >= dirty.target ? level : Level::wave;
  });
}

} // namespace aqlsim::sim
