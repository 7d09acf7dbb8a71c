#include "explain/account.hpp"

namespace aqlsim::sim {

Cause Account::cause_at(EntryIndex index) const {
  Moment moment = moment_of(machine, journal[index]);
  return {std::move(moment.actor), std::move(moment.action), std::move(moment.where)};
}

void Account::mention(std::optional<EntryIndex> index) {
  if (index) {
    told_.try_emplace(*index, Line{cause_at(*index)});
  }
}

void Account::tell(std::optional<EntryIndex> index, const std::string& remark) {
  if (index && !told_[*index].essential) {
    Cause cause = cause_at(*index);
    cause.action += remark;
    tell_as(*index, std::move(cause));
  }
}

void Account::tell_with_issue(std::optional<EntryIndex> index) {
  tell(index);
  tell(index ? journal[*index].issue : std::nullopt);
}

std::optional<EntryIndex> Account::last_step(Action action, QueueId queue, PacketId id) const {
  return last([&](const Entry& entry) {
    return entry.step.action == action && entry.step.agent == queue.value && entry.id == id;
  });
}

std::optional<EntryIndex> Account::publication(QueueId queue, PacketId id) const {
  const WordId slot = machine.memory.ring(queue).slot(id);
  return last([slot](const Entry& entry) { return entry.lands && (entry.bytes_of(slot) & 1U) != 0; });
}

std::optional<EntryIndex> Account::reservation(QueueId queue, PacketId id) const {
  for (EntryIndex index = 0; index < journal.entries().size(); ++index) {
    const Entry& entry = journal[index];
    const Op* op = entry.lands ? entry.ops.front() : nullptr;
    if (op != nullptr && op->lies_in.meets({RegionKind::reserved, RegionKind::write_index}) && op->queue() == queue &&
        op->applied_to(entry.value) > id.value) {
      return journal.issue_of(index);
    }
  }
  return std::nullopt;
}

Finding Account::finding(FindingKind kind, std::string summary, std::optional<Rule> rule) {
  constexpr std::size_t one_screen = 12;
  for (auto line = told_.begin(); line != told_.end() && told_.size() > one_screen;) {
    line = line->second.essential ? std::next(line) : told_.erase(line);
  }
  Finding made{.kind = kind, .summary = std::move(summary), .packet = picture, .rule = rule};
  for (auto& [index, line] : told_) {
    made.causes.push_back(std::move(line.cause));
  }
  made.causes.resize(std::min(made.causes.size(), 2 * one_screen));
  return made;
}

Finding explain(const Journal& journal, const Fault& fault) {
  Account account{journal, fault};
  return fault.kind->explain(account);
}

} // namespace aqlsim::sim
