// The state of the wavefronts launched so far.
#pragma once

#include "agents/in_flight.hpp"
#include "agents/surroundings.hpp"

namespace aqlsim::sim {

class WaveTable {
public:
  explicit WaveTable(Words& words) : words_(&words), count_(words.add(0)) {}

  [[nodiscard]] std::uint32_t size() const { return static_cast<std::uint32_t>((*words_)[count_]); }

  WaveId add(Position start, LaunchId launch) {
    const WaveId wave{size()};
    if (wave.value == first_words_.size()) {
      first_words_.push_back(words_->add(0));
      for (std::size_t field = 1; field < field_count; ++field) {
        words_->add(0);
      }
    }
    words_->set(count_, wave.value + 1);
    set(wave, launch_field, launch.value);
    move_to(wave, start);
    return wave;
  }

  [[nodiscard]] Position position(WaveId wave) const { return std::bit_cast<Position>(get(wave, position_field)); }
  void move_to(WaveId wave, Position at) { set(wave, position_field, std::bit_cast<std::uint64_t>(at)); }
  [[nodiscard]] bool has_finished(WaveId wave) const { return position(wave) == Position{}; }

  [[nodiscard]] LaunchId launch(WaveId wave) const {
    return LaunchId{static_cast<std::uint32_t>(get(wave, launch_field))};
  }

  [[nodiscard]] std::uint64_t barriers_passed(WaveId wave) const { return get(wave, barriers_field); }
  void pass_barrier(WaveId wave) { set(wave, barriers_field, barriers_passed(wave) + 1); }

  [[nodiscard]] const IssueWindow& window(WaveId wave) const { return windows_[get(wave, window_field)]; }
  void set_window(WaveId wave, IssueWindow changed) {
    trim(changed);
    set(wave, window_field, changed.empty() ? 0 : windows_.intern(changed));
  }

  [[nodiscard]] Bytes footprint() const { return windows_.footprint(); }

private:
  enum Field : std::uint8_t { position_field, launch_field, barriers_field, window_field, field_count };

  [[nodiscard]] std::uint64_t get(WaveId wave, Field field) const {
    return (*words_)[first_words_[wave.value] + field];
  }
  void set(WaveId wave, Field field, std::uint64_t value) { words_->set(first_words_[wave.value] + field, value); }

  Words* words_;
  WordId count_;
  std::vector<WordId> first_words_;
  Interner<IssueWindow> windows_;
};

} // namespace aqlsim::sim
