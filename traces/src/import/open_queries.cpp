#include "import/open_queries.hpp"

#include "import/bounded_entry.hpp"

namespace aqlsim::trace {

void OpenQueries::ask(Actor actor, std::string_view arguments) {
  bounded_entry(threads_, actor).asked = std::hash<std::string_view>{}(arguments);
}

void OpenQueries::answer(const Origin& origin, bool ready) {
  // A loop asks again, so old ones need not be kept.
  constexpr std::size_t most_unready = 16;
  const auto entry = threads_.find(origin.actor());
  if (entry == threads_.end()) {
    return;
  }
  Poller& poller = entry->second;
  std::erase(poller.unready, poller.asked);
  if (!ready) {
    if (poller.unready.size() == most_unready) {
      poller.unready.erase(poller.unready.begin());
    }
    poller.unready.push_back(poller.asked);
    poller.last = origin;
  }
}

// A query may itself submit a packet, so what it asked is kept.
void OpenQueries::forget(Actor actor) {
  if (const auto entry = threads_.find(actor); entry != threads_.end()) {
    entry->second.unready.clear();
  }
}

void OpenQueries::forget(ProcessId process) {
  threads_.erase(threads_.lower_bound({process, NativeThreadId{}}),
                 threads_.upper_bound({process, NativeThreadId{UINT64_MAX}}));
}

std::vector<Origin> OpenQueries::unanswered() const {
  std::vector<Origin> origins;
  for (const auto& [actor, poller] : threads_) {
    if (!poller.unready.empty()) {
      origins.push_back(poller.last);
    }
  }
  return origins;
}

} // namespace aqlsim::trace
