// Finds the memory that threads share: what one writes, and another reads to some effect.
#pragma once

#include <aqlsim/exec/x86/liveness.hpp>
#include <aqlsim/exec/x86/thread_graph.hpp>

#include <map>

namespace aqlsim::x86 {

class Sharing {
public:
  struct User {
    ThreadArea area;
    bool has_copies = false;
    bool may_loop_with_writes = false;
  };

  explicit Sharing(const Memory& memory) : memory_(&memory) {}

  void note_reads(User user, const CellSet& cells) { note(user, cells, &Use::read); }
  void note_writes(User user, const CellSet& cells) { note(user, cells, &Use::written); }
  void note_event(User user, const Event& event);
  void note_identity(User user) { tell_copies_apart(user.has_copies); }

  void share(SharedWord word);
  void tell_copies_apart(bool needed);
  void add_child(Address place);
  /// Whether anything was learned since the last call.
  bool take_news() { return std::exchange(has_news_, false); }

  [[nodiscard]] LineMask shared_in(Address line) const;
  [[nodiscard]] std::span<const SharedWord> words() const { return words_; }
  [[nodiscard]] const std::vector<Address>& children() const { return children_; }
  [[nodiscard]] bool copies_differ() const { return copies_differ_; }

private:
  struct Use {
    User user;
    LineMask read = 0;
    LineMask written = 0;
  };

  void note(User user, const CellSet& cells, LineMask Use::* field);
  void look_for_conflicts(LineId id);

  const Memory* memory_;
  /// By line.
  std::vector<std::vector<Use>> uses_;
  std::vector<SharedWord> words_;
  std::map<Address, LineMask> shared_;
  std::vector<Address> children_;
  bool copies_differ_ = false;
  bool has_news_ = false;
};

} // namespace aqlsim::x86
