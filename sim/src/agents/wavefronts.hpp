// What wavefronts do.
#pragma once

#include "agents/wave_order.hpp"

#include <map>

namespace aqlsim::sim {

class Wavefronts {
public:
  explicit Wavefronts(Surroundings& around)
      : table(around.memory.words), order(around, table), around_(&around),
        first_thread_{around.thread_words.count().value} {}

  /// As the age of a `serve` step: a load that has read its word keeps that value, and is no longer in flight.
  static constexpr std::uint16_t as_loaded = 1;

  [[nodiscard]] WaveId wave_of(ThreadId thread) const { return WaveId{thread.value - first_thread_.value}; }
  [[nodiscard]] ThreadId thread_of(WaveId wave) const { return ThreadId{first_thread_.value + wave.value}; }
  /// Null when the wavefront has finished.
  [[nodiscard]] const Op* next_op(WaveId wave) const { return around_->programs.op_at(table.position(wave)); }

  // kernel_launch.cpp: a packet's fences, and its wavefronts if it has a body.
  void start_kernel(LaunchId id);
  [[nodiscard]] bool have_finished(LaunchId id) const;
  void finish_kernel(LaunchId id);

  /// How many values the next op may return if it is performed now: 1 if it reads nothing, and 0 if it has to wait.
  [[nodiscard]] std::size_t choices(WaveId wave) const;
  /// A wait that reads a value which does not end it stays where it is, and has lost the older values.
  void execute(WaveId wave, std::size_t age);

  /// Whether the next op can be left unserved. A load that changes nothing never needs to be.
  [[nodiscard]] bool can_issue(WaveId wave) const;
  /// The window after `issue`.
  [[nodiscard]] IssueWindow window_with_next(WaveId wave) const;
  void issue(WaveId wave);

  /// The value that the access would get; empty if it cannot be served so.
  [[nodiscard]] std::optional<std::uint64_t> value_if_served(WaveId wave, Serving serving) const;
  /// The same for the whole window, by the access's index in it.
  [[nodiscard]] std::optional<IssueWindow> window_if_served(WaveId wave, std::size_t index, std::size_t age) const;
  void serve(WaveId wave, Serving serving);

  /// Whether some wavefront has gone on past an access whose result, as can now be seen, it does use.
  [[nodiscard]] bool is_contradicted() const;

  WaveTable table;
  WaveOrder order;

private:
  void require_modelled(WaveId wave, const Op& op) const;
  LoadResult perform(WaveId wave, const Op& op, std::size_t age, bool fenced);
  void fence(WaveId wave, const Op& op);
  void record(WaveId wave, const Issued& entry);
  void go_on(WaveId wave, IssueWindow window, Position at);
  [[nodiscard]] bool read_again(WaveId wave, IssueWindow& window, std::size_t index) const;

  Surroundings* around_;
  ThreadId first_thread_;
  std::map<std::tuple<KernelId, WaveIdentity, std::size_t>, Position> starts_;
  Writes one_write_;
};

} // namespace aqlsim::sim
