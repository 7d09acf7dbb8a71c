// Threads of one group run the same code, so states that differ only in their order share a fingerprint.
#pragma once

#include "agents/machine.hpp"

#include <algorithm>

namespace aqlsim::sim {

class Fingerprinter {
public:
  Fingerprinter(Machine& machine, bool symmetry) : machine_(&machine) {
    Words& words = machine.memory.words;
    for (const ThreadBodies::Group& group : machine.bodies.groups) {
      if (symmetry && group.count.value > 1) {
        groups_.emplace_back(keys_.size(), keys_.size() + group.count.value);
      }
      for (std::uint32_t member = 0; member < group.count.value; ++member) {
        keys_.push_back({words.new_key(), words.new_key(), words.new_key()});
      }
    }
    threads_.resize(keys_.size());
  }

  Fingerprint operator()() {
    const ThreadWords& fields = machine_->thread_words;
    for (ThreadId thread; thread.value < threads_.size(); ++thread.value) {
      const auto pair = [&](ThreadField high, ThreadField low) {
        return fields.get(thread, high) << 32U | fields.get(thread, low);
      };
      threads_[thread.value] = {Fingerprint{fields.get(thread, ThreadField::position)} << 64U |
                                    pair(ThreadField::observations, ThreadField::store_buffer),
                                pair(ThreadField::early_values, ThreadField::unfenced_loads)};
    }
    for (const auto& [first, end] : groups_) {
      std::sort(threads_.data() + first, threads_.data() + end);
    }
    Fingerprint sum = machine_->memory.words.fingerprint();
    for (std::size_t index = 0; index < threads_.size(); ++index) {
      const auto& [common, rare] = threads_[index];
      sum += keys_[index][0].weigh(static_cast<std::uint64_t>(common >> 64U)) +
             keys_[index][1].weigh(static_cast<std::uint64_t>(common));
      if (rare != 0) {
        sum += keys_[index][2].weigh(rare);
      }
    }
    return sum;
  }

private:
  static_assert(ThreadWords::fields == 5, "every field must count");

  Machine* machine_;
  std::vector<std::pair<std::size_t, std::size_t>> groups_;
  std::vector<std::array<WordKey, 3>> keys_;
  std::vector<std::pair<Fingerprint, std::uint64_t>> threads_;
};

} // namespace aqlsim::sim
