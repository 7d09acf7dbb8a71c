// The GPU's memory rules. Each scope has a cache, which may hold back a wavefront's stores and keep old values.
#pragma once

#include "machine/interner.hpp"
#include "program/programs.hpp"

namespace aqlsim::sim {

using WaveId = Strong<struct WaveIdTag, std::uint32_t>;
using LaunchId = Strong<struct LaunchIdTag, std::uint32_t>;

/// A wavefront has a level of its own because, in tgsplit mode, a workgroup spans compute units. On gfx942 a
/// workgroup's level includes one of the agent's several L2 caches.
enum class Level : std::uint16_t { wave, workgroup, agent, memory };

struct Wave {
  Position at;
  LaunchId launch;
  /// The first wavefront of its workgroup.
  WaveId leader;
  GpuId gpu;
  std::uint32_t barriers_passed = 0;

  [[nodiscard]] bool finished() const { return at == Position{}; }
  friend bool operator==(const Wave&, const Wave&) = default;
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

  friend bool operator==(const Stale&, const Stale&) = default;
};

/// A load that its wavefront has not waited for. The model has performed it; hardware might not have.
struct InFlight {
  WaveId wave;
  BranchId load;
  const Op* op = nullptr;
  std::uint64_t value = 0;

  friend bool operator==(const InFlight&, const InFlight&) = default;
};

struct DeviceState {
  /// In order of launch.
  std::vector<Wave> waves;
  /// By cell, then nearest to memory first, then oldest first.
  std::vector<Dirty> dirty;
  /// By cell, then cache, then oldest first.
  std::vector<Stale> stale;
  /// By wavefront.
  std::vector<InFlight> in_flight;

  friend bool operator==(const DeviceState&, const DeviceState&) = default;
};

struct HashDeviceState {
  std::size_t operator()(const DeviceState& state) const {
    return hash_bytes(state.waves) + 3 * hash_bytes(state.dirty) + 5 * hash_bytes(state.stale) +
           7 * hash_bytes(state.in_flight);
  }
};

Level level_of(Scope scope);
bool is_cached_in_l2(const Layout& layout, const BufferSpec& buffer, GpuId gpu);

/// Works on a copy of a DeviceState, and on the model's memory.
class Caches {
public:
  Caches(Model& model, DeviceState initial) : state(std::move(initial)), model_(&model) {}

  void add_wave(Wave wave);
  /// Drops what only finished wavefronts could have read.
  void forget_finished();

  /// What the load may return, as whole words, the current one first. It changes nothing.
  [[nodiscard]] std::vector<std::uint64_t> readable(WaveId wave, const Op& load) const;
  /// Returns `readable()[age]`; older values are then gone.
  std::uint64_t read(WaveId wave, const Op& load, std::size_t age);
  void store(WaveId wave, const Op& op);
  void update(WaveId wave, const Op& locked, std::uint64_t bits);
  /// A store from outside every GPU.
  void write_memory(const Op& op, std::uint64_t bits);

  void acquire(WaveId wave, Level level);
  void release(WaveId wave, Level level);
  void wait_for_stores(WaveId wave);
  /// Whether the fence would change anything.
  [[nodiscard]] bool has_work(WaveId wave, const Op& fence) const;
  void acquire_for_packet(GpuId gpu, FenceScope scope);
  void release_for_packet(GpuId gpu, FenceScope scope);

  [[nodiscard]] bool can_write_back(std::size_t position) const;
  /// Whether it moves on in the end even if nothing releases it.
  [[nodiscard]] bool owes_write_back(std::size_t position) const;
  void write_back(std::size_t position);

  DeviceState state;
  /// Loads in flight that a write from elsewhere has met here, each with the value written.
  std::vector<InFlight> overtaken;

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

  [[nodiscard]] Path path_of(WaveId wave) const;
  static Path idle_path(GpuId gpu);
  [[nodiscard]] std::vector<Cache> live_caches() const;
  [[nodiscard]] bool caches(Level level, const Op& op, GpuId gpu) const;
  [[nodiscard]] Level access_level(const Op& op) const;
  [[nodiscard]] Level target_of(const Op& op, GpuId gpu) const;
  [[nodiscard]] bool holds(const Path& path, const Dirty& dirty) const;
  [[nodiscard]] bool same_queue(const Dirty& left, const Dirty& right) const;
  [[nodiscard]] std::uint64_t view(const Cache& cache, const Op& op) const;
  [[nodiscard]] std::span<const Stale> stale_in(const Cache& cache, const Op& op) const;
  void place(Dirty store, const std::optional<Path>& writer, std::optional<std::size_t> replaced);
  void refresh(const Cache& cache, const Dirty& store);
  void copy_stale(const Cache& from, const Cache& to);
  template <class Goal> void push(Goal goal);

  Model* model_;
};

} // namespace aqlsim::sim
