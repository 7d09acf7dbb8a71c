// The replay driver: single steps on a machine without reductions, with a journal of what each one did.
#pragma once

#include "machine/machine.hpp"

#include <aqlsim/core/account.hpp>

namespace aqlsim::sim {

/// A position in the journal.
using EntryIndex = std::uint32_t;

struct Entry {
  Step step;
  /// Whose event or store it is.
  ThreadId thread;
  /// The pieces of the instruction performed, or of the store that moves.
  std::vector<const Op*> ops;
  std::uint64_t value = 0;
  /// For a processor's step.
  PacketId id;
  /// The slot's words, as a fetch saw them.
  std::array<std::uint64_t, 8> words{};
  /// The store that lands here, or the write that is read here.
  std::optional<EntryIndex> source;
  /// For a read: a store to its bytes that had been issued, and that it did not see.
  std::optional<EntryIndex> missed;
  /// That store was a wavefront's, and had gone as far as it goes without a release.
  bool missed_in_cache = false;

  [[nodiscard]] ByteMask bytes_of(WordId slot) const;
  /// Whether memory changes here.
  [[nodiscard]] bool lands() const;
};

class Run {
public:
  Run(const Cast& cast, MachineOptions options);

  /// False, with nothing done, if the step is not possible.
  bool take(Step step);
  /// After the last step: sets the machine's fault if the run is stuck.
  void finish();

  /// What has been done, and what each thread was about to do. It needs a fault.
  Witness witness(FindingKind finding);
  /// The events that a thread would go on with, up to one that needs a value.
  std::vector<const Op*> upcoming(ThreadId thread);
  /// The entries that issued a host thread's pending stores, in the order of its buffer.
  [[nodiscard]] const std::vector<EntryIndex>& pending(ThreadId thread) const { return pending_[thread.value]; }

  Machine machine;
  std::vector<Entry> journal;

private:
  void note_instruction(Entry& entry);
  void note_read(Entry& entry, const Op& op);
  void note_drain(Entry& entry);
  void note_write_back(Entry& entry);
  void note_queue_step(Entry& entry);
  [[nodiscard]] std::optional<EntryIndex> last_write(Address address) const;
  [[nodiscard]] EntryIndex now() const { return static_cast<EntryIndex>(journal.size()); }

  std::vector<std::vector<EntryIndex>> pending_;
  /// By aligned address: the last entry that changed it, and the last that stored to it from a wavefront.
  std::map<Address, EntryIndex> writes_;
  std::map<Address, EntryIndex> wave_stores_;
};

std::string thread_name(Machine& machine, ThreadId thread);
std::string queue_name(Machine& machine, QueueId queue);
/// "stores 5 to flag", "waits for read index to be at least 3".
std::string describe_instruction(const Layout& layout, std::span<const Op* const> ops);
std::string describe_condition(const Condition& condition);
Moment moment_of(Run& run, const Entry& entry);

/// The run's fault, for people.
Finding explain(Run& run);

} // namespace aqlsim::sim
