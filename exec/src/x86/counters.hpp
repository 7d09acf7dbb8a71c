// One state that stands for many rounds of a loop. Some of its bytes belong to counters, which move by a fixed step in
// each round. Following a trace shows what depends on them, and for how many rounds every decision stays the same.
#pragma once

#include <aqlsim/exec/x86/liveness.hpp>

#include <map>

namespace aqlsim::x86 {

struct Counter {
  Cell cells;
  std::uint32_t size = 0;
  std::uint64_t value = 0;
  std::int64_t step = 0;

  friend auto operator<=>(const Counter&, const Counter&) = default;
};

class RoundDependence {
public:
  /// Counts the rounds after the first.
  using Rounds = std::uint64_t;
  static constexpr Rounds any_number = ~Rounds{0};

  RoundDependence() = default;
  explicit RoundDependence(std::span<const Counter> counters);

  /// For how many rounds a trace's decisions stay the same.
  struct Steadiness {
    /// Of the conditional jumps that may change, by number.
    std::map<std::uint32_t, Rounds> jumps;
    Rounds others = any_number;
  };

  /// Moves to the end of a detailed trace.
  Steadiness follow(const Trace& trace);
  /// After that many rounds, the thread may be in another state instead, which differs in `unlike`.
  void admit(const RoundDependence& other, const CellSet& unlike, Rounds rounds);

  /// For how many rounds the low `size` bytes of the counter's place hold the counter plus one step. Empty if they
  /// move by another step.
  [[nodiscard]] std::optional<Rounds> holds_next(const Counter& counter, std::uint32_t size) const;
  /// For how many rounds these cells keep their values.
  [[nodiscard]] Rounds steady(const CellSet& cells) const;
  [[nodiscard]] bool agrees_on(const RoundDependence& other, const CellSet& cells) const;

  /// Those that depend on the round.
  [[nodiscard]] CellSet cells() const;
  [[nodiscard]] bool empty() const { return bytes_.empty(); }

private:
  /// A number that is `value + step * round`, up to round `rounds`. After that nothing is known of it.
  struct Progression {
    std::uint64_t value = 0;
    std::int64_t step = 0;
    Rounds rounds = any_number;

    friend bool operator==(const Progression&, const Progression&) = default;
  };
  struct Byte {
    Progression of;
    std::uint32_t index = 0;

    friend bool operator==(const Byte&, const Byte&) = default;
  };

  [[nodiscard]] Rounds steady(Cell first, std::uint32_t size) const;
  [[nodiscard]] Progression read(Cell first, std::uint32_t size, std::uint64_t value) const;
  [[nodiscard]] Progression evaluate(const Sum& sum) const;
  void write(Cell first, std::uint32_t size, Progression number);
  void copy(const Flow& flow);

  std::map<Cell, Byte> bytes_;
};

} // namespace aqlsim::x86
