// Picks from a journal the few events that explain a fault.
#pragma once

#include "explain/wording.hpp"

#include <algorithm>

namespace aqlsim::sim {

class Account {
public:
  Account(const Journal& of, const Fault& what) : journal(of), machine(of.machine), fault(what) {}

  /// Background, which gives way if the account grows past one screen.
  void mention(std::optional<EntryIndex> index);
  /// `remark` is appended to the entry's own words.
  void tell(std::optional<EntryIndex> index, const std::string& remark = "");
  /// A landing and the instruction that it comes from.
  void tell_with_issue(std::optional<EntryIndex> index);
  void tell_as(EntryIndex index, Cause cause) { told_.insert_or_assign(index, Line{std::move(cause), true}); }
  /// What is so at the end, or would come next.
  void add(Cause cause) { tell_as(static_cast<EntryIndex>(journal.entries().size() + told_.size()), std::move(cause)); }

  template <class Wanted> [[nodiscard]] std::optional<EntryIndex> last(Wanted wanted) const {
    const std::vector<Entry>& all = journal.entries();
    const auto found = std::find_if(all.rbegin(), all.rend(), wanted);
    return found != all.rend() ? std::optional{static_cast<EntryIndex>(all.rend() - found - 1)} : std::nullopt;
  }
  [[nodiscard]] std::optional<EntryIndex> last_step(Action action, QueueId queue, PacketId id) const;
  [[nodiscard]] EntryIndex final_entry() const { return static_cast<EntryIndex>(journal.entries().size() - 1); }
  /// The landing that last set the type of a packet's slot.
  [[nodiscard]] std::optional<EntryIndex> publication(QueueId queue, PacketId id) const;
  /// The step that made the counter of ids, or the write index, pass `id`.
  [[nodiscard]] std::optional<EntryIndex> reservation(QueueId queue, PacketId id) const;

  [[nodiscard]] std::string describe(Address address) const { return machine.memory.regions.describe(address); }
  /// The fault's packet.
  [[nodiscard]] std::string packet() const { return packet_name(machine, fault.queue, fault.id); }

  Finding finding(FindingKind kind, std::string summary, std::optional<Rule> rule);

  const Journal& journal;
  Machine& machine;
  const Fault fault;
  std::optional<PacketPicture> picture;

private:
  struct Line {
    Cause cause;
    bool essential = false;
  };

  [[nodiscard]] Cause cause_at(EntryIndex index) const;

  std::map<EntryIndex, Line> told_;
};

/// The fault, which the journal's last step raised, for people.
Finding explain(const Journal& journal, const Fault& fault);

} // namespace aqlsim::sim
