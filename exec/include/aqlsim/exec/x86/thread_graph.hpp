// Threads as graphs. A thread is a function of the values that it loads, so its code runs once for each state and
// value, and a search only walks the graph.
//
// Two states are one node if they agree on every byte that is live on the edges explored so far. Memory is private to
// a thread until another is seen to share it. When a new edge proves either wrong, the graph learns from that and
// throws Restart. So at every moment each path through the graph is one that the code takes.
#pragma once

#include <aqlsim/exec/x86/runtime.hpp>

#include <memory>

namespace aqlsim::x86 {

/// Zero means that the thread has ended.
using NodeId = Strong<struct NodeIdTag, std::uint32_t>;

/// Every NodeId is void, and whatever was made of them. The graph itself stays usable.
struct Restart {};

/// Called now and then during long work. It may throw.
using Tick = std::function<void()>;

struct ThreadCode {
  void (*function)(const void*) = nullptr;
  /// Whatever this points to must stay unchanged from before the graph is made.
  std::vector<std::byte> argument;
  /// Each code has its own.
  ThreadArea area;
  /// Whether several threads may run it at once, as one graph.
  bool has_copies = false;
  /// Whether a loop whose rounds write, such as one that polls under a lock, may be a cycle of the graph.
  bool may_loop_with_writes = false;
};

/// What a thread does from one value to the next.
struct Stretch {
  /// If the thread goes on, the last one yields the value that it needs at `to`.
  std::vector<Emitted> events;
  NodeId to;
  /// If not null, the thread cannot be followed past the events, and this says why.
  const char* obstacle = nullptr;
  /// Only its place and its site count.
  Emitted end;
};

struct GraphOptions {
  /// The memory that is shared from the start.
  Watch watch;
  /// Whether a store changes nothing if the thread's last effect was the very same.
  std::function<bool(const Event&)> is_idempotent;
  /// If not, only states that are equal in every byte are one node, and a loop that counts goes round by round.
  bool merges = true;
  /// Whether long work between two events is followed to its end at once, with no call of `try_harder`.
  bool patient = false;
  std::uint32_t most_events = 0;
  /// Of one loop, that are followed one by one.
  std::uint32_t most_rounds = 0;
};

/// An aligned 8 bytes that one thread writes and another reads.
struct SharedWord {
  Address address;
  std::uint64_t initial = 0;
  /// One of the bytes that they do share.
  Address cause;
};

class ThreadGraph {
public:
  /// A thread that never gets to another event waits for this word to change.
  static constexpr Address unchanging_word = ThreadArea{0}.stack_top();
  /// A loop whose counter allows this many more rounds is taken to wait for ever.
  static constexpr std::uint64_t endless_rounds = std::uint64_t{1} << 48U;

  /// This and the next two throw Unavailable.
  explicit ThreadGraph(GraphOptions options);
  ThreadGraph(const ThreadGraph&) = delete;
  ThreadGraph& operator=(const ThreadGraph&) = delete;
  ~ThreadGraph();

  /// These two throw Restart. The result is valid until the next call.
  const Stretch& start(const ThreadCode& code, const Tick& tick);
  const Stretch& follow(NodeId from, std::uint64_t value, const Tick& tick);

  /// A finding may be an artefact of a limit: of a thread that was set aside in long work or, if it is a hang, of a
  /// clock that has stopped. Then this raises the limit and throws Restart, or throws Unavailable at the highest.
  void try_harder(bool hangs);
  /// Takes over what another graph of the same code has learned about sharing, and its limits. Returns whether any of
  /// the sharing was new.
  bool learn_from(const ThreadGraph& other);

  /// In order of discovery.
  [[nodiscard]] std::span<const SharedWord> shared_words() const;
  /// Whether copies of one code can tell each other apart, so that each needs an area of its own.
  [[nodiscard]] bool copies_differ() const;
  /// Whether it has skipped rounds of a loop, or read a clock.
  [[nodiscard]] bool depends_on_limits() const;
  /// The loads of loops that are taken to wait for ever although they count.
  [[nodiscard]] std::span<const Emitted> endless_loops() const;
  /// No cycle of the graph has more events.
  [[nodiscard]] std::uint64_t longest_cycle() const;
  /// Where each cycle that writes begins.
  [[nodiscard]] std::span<const Emitted> writing_loops() const;
  /// The code of the threads that threads start, in order of discovery and without their areas.
  [[nodiscard]] std::vector<ThreadCode> children() const;
  [[nodiscard]] const Runtime& runtime() const;
  [[nodiscard]] Bytes footprint() const;

private:
  class Builder;
  std::unique_ptr<Builder> builder_;
};

} // namespace aqlsim::x86
