// Takes single steps on a machine, and notes what each one did.
#pragma once

#include "agents/machine.hpp"

namespace aqlsim::sim {

/// A position in the journal.
using EntryIndex = std::uint32_t;

/// Where a store was, when a read did not see it.
enum class Miss : std::uint8_t {
  /// In a CPU's buffer or a host data path, or on its way to a GPU's cache.
  on_its_way,
  /// A wavefront's access that had not been served.
  unserved,
  /// It had gone as far as it goes without a release.
  in_cache,
  /// It had landed, and the read took an older value.
  behind_old_value,
};

struct Entry {
  Step step;
  /// Whose event or store it is.
  ThreadId thread;
  /// The pieces of the instruction performed, or of the access that moves.
  std::vector<const Op*> ops;
  /// What it read at this step, and what it returned in the end.
  std::uint64_t value = 0;
  std::uint64_t result = 0;
  /// For a processor's step.
  PacketId id;
  /// The slot's words, as a fetch saw them.
  std::array<std::uint64_t, 8> words{};
  /// The instruction whose access lands or is served here.
  std::optional<EntryIndex> issue;
  /// The write that is read here.
  std::optional<EntryIndex> source;
  /// For a read: a store to its bytes that had been issued, and that it did not see.
  std::optional<EntryIndex> missed;
  Miss miss{};
  /// A later step has read for it again.
  bool superseded = false;
  /// A write leaves its thread here: into memory or, from a wavefront, into the caches.
  bool lands = false;

  /// Whether the thread moves on here, or tries to.
  [[nodiscard]] bool is_instruction() const { return step.action == Action::execute || step.action == Action::issue; }
  /// Whether it gives its thread a value from memory.
  [[nodiscard]] bool reads() const;
  [[nodiscard]] ByteMask bytes_of(WordId slot) const;
};

class Journal {
public:
  /// Starts the machine.
  explicit Journal(Machine& of);

  /// False, with nothing done, if the step is not possible.
  bool take(Step step);

  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  const Entry& operator[](EntryIndex index) const { return entries_[index]; }
  /// The instruction that an entry comes from.
  [[nodiscard]] EntryIndex issue_of(EntryIndex index) const { return entries_[index].issue.value_or(index); }
  /// The thread's last instruction with this piece.
  [[nodiscard]] std::optional<EntryIndex> issue_of(ThreadId thread, const Op& op) const;
  /// The entries that changed these bytes of one word, oldest first.
  [[nodiscard]] std::vector<EntryIndex> writes_to(Range bytes) const;
  /// The events that a thread would go on with, up to one that needs a value.
  [[nodiscard]] std::vector<const Op*> upcoming(ThreadId thread) const;

  Machine& machine;

private:
  void note_instruction(Entry& entry);
  void note_serving(Entry& entry);
  void note_read(Entry& entry, std::size_t age);
  void note_landing(Entry& entry);
  void note_drain(Entry& entry);
  void note_write_back(Entry& entry);
  void note_queue_step(Entry& entry);
  void note_write(Address address) { writes_[Address{address.value & ~std::uint64_t{7}}].push_back(now()); }
  [[nodiscard]] std::optional<EntryIndex> last_write(Address address) const;
  [[nodiscard]] EntryIndex now() const { return static_cast<EntryIndex>(entries_.size()); }

  std::vector<Entry> entries_;
  /// For a host thread, the entries that issued its pending stores, in the order of its buffer. For a wavefront, all
  /// the instructions that it has passed.
  std::map<ThreadId, std::vector<EntryIndex>> issued_;
  /// By aligned address.
  std::map<Address, std::vector<EntryIndex>> writes_;
};

} // namespace aqlsim::sim
