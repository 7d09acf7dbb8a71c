#include "import/blocking_calls.hpp"

#include "import/bounded_entry.hpp"

#include <algorithm>

namespace aqlsim::trace {

void BlockingCalls::begin(Kind kind, const Origin& origin) {
  // A thread's calls nest three deep at most. Without thread ids, there are that many for each thread.
  const std::size_t deepest = origin.thread.value != 0 ? 3 : 1024;
  std::vector<Call>& calls = bounded_entry(open_, origin.actor());
  if (calls.size() == deepest) {
    calls.erase(calls.begin());
  }
  calls.push_back({kind, origin, kind == Kind::event && last_user_ == origin.actor() ? last_used_ : Signal{}});
}

void BlockingCalls::end(Kind kind, Actor actor) {
  const auto entry = open_.find(actor);
  if (entry == open_.end()) {
    return;
  }
  std::vector<Call>& calls = entry->second;
  if (const auto call = std::ranges::find(calls.rbegin(), calls.rend(), kind, &Call::kind); call != calls.rend()) {
    calls.erase(call.base() - 1, calls.end());
  }
  if (calls.empty()) {
    open_.erase(entry);
  }
}

void BlockingCalls::note_use(Actor actor, Signal signal) {
  last_user_ = actor;
  last_used_ = signal;
  if (const auto entry = open_.find(actor); entry != open_.end()) {
    entry->second.back().signal = signal;
  }
}

std::vector<BlockingCalls::Call> BlockingCalls::unfinished() const {
  std::vector<Call> left;
  for (const auto& [actor, calls] : open_) {
    const auto named = std::ranges::find_if(calls, [](const Call& call) { return !call.signal.null(); });
    left.push_back(named != calls.end() ? *named : calls.front());
  }
  return left;
}

} // namespace aqlsim::trace
