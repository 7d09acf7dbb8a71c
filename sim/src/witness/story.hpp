// Picks from a journal the few events that explain a fault.
#pragma once

#include "witness/run.hpp"

#include <algorithm>

namespace aqlsim::sim {

class Story {
public:
  explicit Story(Run& of) : run(of), machine(of.machine), layout(machine.model().layout), fault(*machine.fault()) {}

  /// `remark` is appended to the entry's own words.
  void tell(std::optional<EntryIndex> index, const std::string& remark = "") {
    if (index) {
      const Moment moment = moment_of(run, run.journal[*index]);
      told_.try_emplace(*index, Cause{moment.actor, moment.action + remark, moment.where});
    }
  }
  /// A landing and the store that it comes from.
  void tell_with_source(std::optional<EntryIndex> index) {
    tell(index);
    tell(index && run.journal[*index].step.action != Action::execute ? run.journal[*index].source : std::nullopt);
  }
  void tell_as(EntryIndex index, Cause cause) { told_.insert_or_assign(index, std::move(cause)); }
  /// What is so at the end, or would come next.
  void add(Cause cause) { told_.emplace(static_cast<EntryIndex>(run.journal.size() + told_.size()), std::move(cause)); }

  template <class Wanted> [[nodiscard]] std::optional<EntryIndex> last(Wanted wanted) const {
    const auto found = std::find_if(run.journal.rbegin(), run.journal.rend(), wanted);
    return found != run.journal.rend() ? std::optional{static_cast<EntryIndex>(run.journal.rend() - found - 1)}
                                       : std::nullopt;
  }
  [[nodiscard]] std::optional<EntryIndex> last_step(Action action, QueueId queue, PacketId id) const {
    return last([&](const Entry& entry) {
      return entry.step.action == action && entry.step.agent == queue.value && entry.id == id;
    });
  }
  [[nodiscard]] EntryIndex final_entry() const { return static_cast<EntryIndex>(run.journal.size() - 1); }
  /// The entry that issued what lands in this one.
  [[nodiscard]] EntryIndex issue_of(EntryIndex landing) const {
    return run.journal[landing].step.action == Action::drain ? *run.journal[landing].source : landing;
  }

  /// The landing that last set the type of a packet's slot.
  [[nodiscard]] std::optional<EntryIndex> publication(QueueId queue, PacketId id) const {
    const WordId slot = machine.model().slot(queue, id);
    return last([slot](const Entry& entry) { return entry.lands() && (entry.bytes_of(slot) & 1U) != 0; });
  }

  Finding finding(FindingKind kind, std::string summary, std::optional<Rule> rule) {
    constexpr std::size_t one_screen = 12;
    Finding made{.kind = kind, .summary = std::move(summary), .packet = picture, .rule = rule};
    for (auto& [index, cause] : told_) {
      made.causes.push_back(std::move(cause));
    }
    made.causes.resize(std::min(made.causes.size(), one_screen));
    return made;
  }

  Run& run;
  Machine& machine;
  const Layout& layout;
  const Fault fault;
  std::optional<PacketPicture> picture;

private:
  std::map<EntryIndex, Cause> told_;
};

Finding explain_slot(Story& story);
Finding explain_kernargs(Story& story);
Finding explain_stuck(Story& story);

} // namespace aqlsim::sim
