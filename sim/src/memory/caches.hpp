// The GPU's memory rules. Each scope has a cache, which may hold back a wavefront's stores and keep old values.
#pragma once

#include "memory/address_space.hpp"
#include "memory/interner.hpp"

namespace aqlsim::sim {

/// Counts wavefronts in order of launch.
using WaveId = Strong<struct WaveIdTag, std::uint32_t>;

/// A wavefront has a level of its own because, in tgsplit mode, a workgroup spans compute units. From gfx942 on, a
/// workgroup's level includes one of the agent's several L2 caches.
enum class Level : std::uint16_t { wave, workgroup, agent, memory };

/// Which caches a wavefront goes through.
struct WaveCaches {
  /// The first wavefront of its workgroup.
  WaveId leader;
  GpuId gpu;
  /// Zero once it will read no more.
  std::uint32_t in_use = 1;

  friend bool operator==(const WaveCaches&, const WaveCaches&) = default;
};

/// A store that has not reached memory.
struct Dirty {
  const Op* op = nullptr;
  std::uint64_t bits = 0;
  WaveId wave;
  Level level = Level::wave;
  /// How far it goes without a release.
  Level target = Level::wave;

  friend bool operator==(const Dirty&, const Dirty&) = default;
};

/// A value that a cache may still hold.
struct Stale {
  Address cell;
  /// The level in the upper half, and its owner in the lower.
  std::uint64_t cache = 0;
  std::uint64_t value = 0;
  /// The bytes that have been stored to since, even if with the same value.
  std::uint64_t outdated = 0;

  friend bool operator==(const Stale&, const Stale&) = default;
};

struct CacheState {
  std::vector<WaveCaches> waves;
  /// By cell, then nearest to memory first, then oldest first.
  std::vector<Dirty> dirty;
  /// By cell, then cache, then oldest first.
  std::vector<Stale> stale;

  friend bool operator==(const CacheState&, const CacheState&) = default;
};

inline std::size_t bytes_held(const CacheState& state) {
  return bytes_held(state.waves) + bytes_held(state.dirty) + bytes_held(state.stale);
}

struct HashCacheState {
  std::size_t operator()(const CacheState& state) const {
    return hash_bytes(state.waves) + 3 * hash_bytes(state.dirty) + 5 * hash_bytes(state.stale);
  }
};

/// A word that a load may return.
struct Readable {
  std::uint64_t word = 0;
  /// Whether it may come from a cache's old copy of the load's bytes.
  bool outdated = false;
};

Level level_of(Scope scope);

/// The caches of all GPUs. A change is made on a copy of their state, and counts once `keep` is called.
class Caches {
public:
  explicit Caches(AddressSpace& memory) : memory_(&memory), kept_(memory.words.add(0)) {}

  [[nodiscard]] const CacheState& state() const { return editing_ ? edited_ : states_[memory_->words[kept_]]; }
  void keep();
  [[nodiscard]] Bytes footprint() const { return states_.footprint(); }

  void add_wave(WaveId leader, GpuId gpu);
  /// Drops what only this wavefront could have read.
  void remove_wave(WaveId wave);

  /// The current word first. It changes nothing.
  [[nodiscard]] std::vector<Readable> readable(WaveId wave, const Op& load) const;
  /// Returns `readable()[age]`; older values are then gone.
  Readable read(WaveId wave, const Op& load, std::size_t age);
  /// The current word without the wavefront's stores `later`, all to that word. Empty if one has left the wavefront.
  [[nodiscard]] std::optional<std::uint64_t> word_before(WaveId wave, WordId cell,
                                                         std::span<const Op* const> later) const;
  /// Whether the load takes earlier stores with it, on its way through the caches that hold them.
  [[nodiscard]] bool pushes_stores(WaveId wave, const Op& load) const;
  [[nodiscard]] bool sees(WaveId wave, const Dirty& dirty) const { return holds(path_of(wave), dirty); }

  /// `fenced` says that the rest of the workgroup is ordered after the write, and so keeps no older copy.
  void store(WaveId wave, const Op& op, bool fenced = false);
  void update(WaveId wave, const Op& locked, std::uint64_t bits, bool fenced = false);
  /// A store from outside every GPU.
  void write_memory(const Op& op, std::uint64_t bits);

  void acquire(WaveId wave, Level level);
  void release(WaveId wave, Level level);
  void wait_for_stores(WaveId wave);
  /// Whether the fence would change anything.
  bool has_work(WaveId wave, const Op& fence);
  void acquire_for_packet(GpuId gpu, FenceScope scope);
  void release_for_packet(GpuId gpu, FenceScope scope);

  [[nodiscard]] bool can_write_back(std::size_t position) const;
  /// Whether it moves on in the end even if nothing releases it.
  [[nodiscard]] bool owes_write_back(std::size_t position) const;
  void write_back(std::size_t position);

private:
  /// A way from a wavefront to memory.
  struct Path {
    WaveId wave;
    WaveId leader;
    GpuId gpu;

    [[nodiscard]] std::uint64_t cache(Level level) const;
  };
  struct Cache {
    Path path;
    Level level;
  };

  CacheState& edit();
  [[nodiscard]] Path path_of(WaveId wave) const;
  static Path idle_path(GpuId gpu);
  [[nodiscard]] std::vector<Cache> live_caches() const;
  [[nodiscard]] bool caches(Level level, const Op& op, GpuId gpu) const;
  [[nodiscard]] Level access_level(const Op& op, GpuId gpu) const;
  [[nodiscard]] Level target_of(const Op& op, GpuId gpu) const;
  [[nodiscard]] bool holds(const Path& path, const Dirty& dirty) const;
  [[nodiscard]] bool same_queue(const Dirty& left, const Dirty& right) const;
  [[nodiscard]] std::uint64_t view(const Cache& cache, const Op& op) const;
  [[nodiscard]] std::span<const Stale> stale_in(const Cache& cache, const Op& op) const;
  [[nodiscard]] std::uint64_t newly_seen(const Cache& cache, const Dirty& store,
                                         const std::optional<Dirty>& before) const;
  void place(Dirty store, const std::optional<Path>& writer, std::optional<std::size_t> replaced, bool fenced = false);
  void refresh(const Cache& cache, const Dirty& store);
  void copy_stale(const Cache& from, const Cache& to);
  template <class Goal> void push(Goal goal);

  AddressSpace* memory_;
  WordId kept_;
  Interner<CacheState, HashCacheState> states_;
  CacheState edited_;
  bool editing_ = false;
};

} // namespace aqlsim::sim
