// Stores to something that a processor took, which had not landed in time.
#pragma once

#include "explain/account.hpp"

namespace aqlsim::sim {

/// One thread's.
struct LateStores {
  ThreadId thread;
  /// Empty if the thread has yet to issue any.
  std::optional<EntryIndex> first;
  std::vector<const Op*> ops;

  /// Whether the first was issued no later than the store that lands at `header`.
  [[nodiscard]] bool precedes(const Journal& journal, std::optional<EntryIndex> header) const {
    return first && header && *first <= journal.issue_of(*header);
  }
};

/// The thread's stores to these bytes that are pending or come next.
std::optional<LateStores> late_stores(const Account& account, ThreadId thread, Range bytes);

/// `is_held_up` adds where they still are.
void tell_late(Account& account, const LateStores& late, bool is_held_up, const std::string& remark = "");

/// Why they were late for the fault's packet: the header overtook them, or they came after it.
Rule why_late(const Account& account, const LateStores& late, std::optional<EntryIndex> header);

} // namespace aqlsim::sim
