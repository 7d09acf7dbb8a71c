// The x86 ordering rules: which of a thread's pending stores must land before which. Equal buffers are one object,
// so each question about a buffer is worked out once, however many states share it.
#pragma once

#include "memory/op.hpp"
#include "memory/rules.hpp"

#include <memory>
#include <unordered_map>

namespace aqlsim::sim {

using BufferState = Strong<struct BufferStateTag, std::uint32_t>;

/// Where a store to device memory is. Any other store is buffered until it lands.
enum class Stage : std::uint16_t {
  buffered,
  /// It has left the CPU, and is in the host data path.
  posted,
  /// A write to the HDP flush register has followed it.
  flushing,
};

struct Pending {
  const Op* op = nullptr;
  /// A fence lies between the store before it and this one.
  std::uint32_t fenced = 0;
  /// It is a piece of the same instruction as the store before it.
  std::uint16_t joined = 0;
  Stage stage = Stage::buffered;

  friend bool operator==(const Pending&, const Pending&) = default;
};

/// Stores that land, in program order, and the buffer that is left.
struct Landing {
  std::vector<const Op*> stores;
  /// The same as single `drain` steps: the position of each when its turn comes.
  std::vector<std::uint32_t> steps;
  BufferState after;
};

/// Stores and store fences that enter a buffer together.
struct Issue {
  BufferState after;
  std::uint32_t events = 0;
  std::uint32_t instructions = 0;
  Writes writes;
  bool has_lfence = false;
};

/// A read that the host data path answers only after earlier writes.
struct ReadBack {
  GpuId gpu;
  /// The stage from which stores must land.
  Stage from{};
};

struct StoreBuffer {
  std::vector<Pending> stores;
  /// A fence follows the last store.
  bool fenced = false;

  // All that follows is derived from the above.
  std::uint64_t cell_bits = 0;
  Writes writes;
  /// Whether a store to device memory has yet to leave the CPU.
  bool holds_device_stores = false;
  /// The positions of stores that are not to a packet's body, a counter or whole words of a buffer.
  std::vector<std::uint32_t> notable;
  /// By position, then StoreBuffers::emptied and StoreBuffers::drained.
  std::vector<std::unique_ptr<Landing>> landings;
};

class StoreBuffers {
public:
  explicit StoreBuffers(Rules rules);

  const StoreBuffer& operator[](BufferState state) const { return *buffers_[state.value]; }
  BufferState intern(std::vector<Pending> stores, bool fenced);

  static bool enters_buffer(const Op& op) {
    return op.trouble == Trouble::none &&
           (is_store(op.kind) || op.kind == EventKind::sfence || op.kind == EventKind::lfence);
  }
  /// As many of `ops` as enter the buffer. They end in null, and `rest` names them.
  const Issue& issue_all(BufferState state, OpIndex rest, const Op* const* ops) {
    if (rest.value < last_issues_.size() && last_issues_[rest.value].second != nullptr &&
        last_issues_[rest.value].first == state) {
      return *last_issues_[rest.value].second;
    }
    return find_issue(state, rest, ops);
  }
  Issue issue(BufferState state, const Op* const* ops, std::uint32_t most_instructions);

  /// The store at `position`, after all that must land before it.
  const Landing& landing(BufferState state, std::size_t position) {
    const std::unique_ptr<Landing>& known = buffers_[state.value]->landings[position];
    return known ? *known : add_landing(state, position);
  }
  /// Everything.
  const Landing& emptied(BufferState state) { return landing(state, (*this)[state].stores.size()); }
  /// What a full fence lands. It only posts stores to device memory.
  const Landing& drained(BufferState state) { return landing(state, (*this)[state].stores.size() + 1); }
  Landing read_back(BufferState state, ReadBack read);
  /// After another thread's write to the GPU's HDP flush register.
  BufferState flushing(BufferState state, GpuId gpu);

  [[nodiscard]] Bytes footprint() const { return footprint_; }

private:
  using Selection = std::vector<std::uint8_t>;

  const Issue& find_issue(BufferState state, OpIndex rest, const Op* const* ops);
  const Landing& add_landing(BufferState state, std::size_t position);
  void add_predecessors(const StoreBuffer& buffer, Selection& chosen) const;
  void add_data_path_predecessors(const StoreBuffer& buffer, const Selection& leaving, Selection& landing) const;
  Landing land(const StoreBuffer& buffer, Selection leaving, Selection landing, bool fence);

  Rules rules_;
  std::vector<std::unique_ptr<StoreBuffer>> buffers_;
  std::unordered_multimap<std::size_t, BufferState> by_hash_;
  std::unordered_map<std::uint64_t, Issue> issues_;
  std::vector<std::pair<BufferState, const Issue*>> last_issues_;
  Bytes footprint_;
};

} // namespace aqlsim::sim
