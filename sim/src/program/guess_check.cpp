#include "program/guess_check.hpp"

#include <aqlsim/sim/check.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

namespace aqlsim::sim {
namespace {

class GuessCheck {
public:
  GuessCheck(Programs& programs, const Tick& tick) : programs_(&programs), tick_(&tick) {
    for (BranchId id{1}; id.value < programs.branch_count(); ++id.value) {
      for (const Edge& edge : programs[id].edges) {
        if (edge.kind != Edge::Kind::tree) {
          guessed_.insert(programs[id].body);
        }
        if (edge.kind == Edge::Kind::loop) {
          add_rounds(id, edge);
        }
      }
    }
  }

  std::optional<Guesses> check_body(BranchId start) {
    const Programs& programs = *programs_;
    path_.assign(1, {start});
    while (!path_.empty()) {
      const std::vector<Edge>& edges = programs[path_.back().branch].edges;
      std::size_t& next = path_.back().next_edge;
      const bool arrived = next == 0;
      while (next < edges.size() && (edges[next].kind == Edge::Kind::loop || goes_back(edges[next].value))) {
        ++next;
      }
      if (next < edges.size()) {
        const BranchId to = edges[next++].to.branch;
        path_.push_back({to});
        continue;
      }
      if (arrived) {
        // Without guesses one path is enough, to see that the code repeats itself.
        if (std::optional<Guesses> better = check_path(); better || !guessed_.contains(programs[start].body)) {
          return better;
        }
      }
      path_.pop_back();
    }
    return std::nullopt;
  }

private:
  struct Stop {
    BranchId branch;
    std::size_t next_edge = 0;
  };

  struct Suspect {
    std::size_t first_leg;
    const Op* op;
  };

  /// What a path has that no earlier path through one of its loops had.
  struct Novelty {
    bool loop = false;
    const Op* merged_at = nullptr;
    bool choice = false;
  };

  /// The rounds that end in this loop edge: the first one found, and that with each merged value in place.
  void add_rounds(BranchId last, const Edge& back) {
    const Programs& programs = *programs_;
    std::vector<Leg> round;
    programs.append_legs(back.to.branch, last, round);
    round.push_back(programs.leg(back.value, back.to));
    rounds_[back.to.branch].push_back(round);
    std::size_t index = round.size() - 1;
    for (BranchId at = last; index-- > 0; at = programs[at].parent) {
      for (const Edge& edge : programs[programs[at].parent].edges) {
        if (edge.kind == Edge::Kind::merged && edge.to.branch == at) {
          rounds_[back.to.branch].emplace_back(round)[index].value = edge.value;
        }
      }
    }
  }

  /// Merging joins paths that no run takes. One on which the read index falls is surely such.
  [[nodiscard]] bool goes_back(std::uint64_t value) const {
    const Op* load = (*programs_)[path_.back().branch].op;
    if (load == nullptr || !load->in(RegionKind::read_index) || load->event.width != 8) {
      return false;
    }
    const auto earlier = std::find_if(path_.rbegin() + 1, path_.rend(), [&](const Stop& stop) {
      const Op* op = (*programs_)[stop.branch].op;
      return op != nullptr && op->cell == load->cell && op->event.width == 8;
    });
    return earlier != path_.rend() && value < (*programs_)[earlier->branch].edges[earlier->next_edge - 1].value;
  }

  std::optional<Guesses> check_path() {
    std::size_t most_rounds = 0;
    for (const Stop& stop : path_) {
      const auto rounds = rounds_.find(stop.branch);
      most_rounds = std::max(most_rounds, rounds != rounds_.end() ? rounds->second.size() : 0);
    }
    for (std::size_t variant = 0; variant <= most_rounds; ++variant) {
      if (std::optional<Guesses> better = variant == 1 ? check_single_loops() : std::nullopt) {
        return better;
      }
      (*tick_)();
      lay_out(variant);
      if (const auto wrong = fresh_run().follow(legs_)) {
        return blame(*wrong, variant != 0);
      }
    }
    return std::nullopt;
  }

  BodyRun& fresh_run() { return programs_->fresh_run((*programs_)[path_.front().branch].body); }

  /// Each loop alone, once round and for a long wait, wherever this path pairs it with something new: a merged value
  /// before it, which may choose its timeout, or a choice after it, which may show its count. Needs the straight legs.
  std::optional<Guesses> check_single_loops() {
    for (std::size_t index = 1; index + 1 < path_.size(); ++index) {
      const auto rounds = rounds_.find(path_[index].branch);
      if (rounds == rounds_.end()) {
        continue;
      }
      const Site& site = (*programs_)[path_[index].branch].op->event.site;
      const Novelty novelty = pair_up(index);
      if (!novelty.loop && novelty.merged_at == nullptr && !novelty.choice) {
        continue;
      }
      BodyRun::Patience patience = patience_at(index, novelty.loop);
      for (const std::vector<Leg>& round : rounds->second) {
        std::optional<std::size_t> gave_up;
        if (leaves_trace(index, [&](BodyRun& run) { return run.follow(round).has_value(); }) ||
            leaves_trace(index, [&](BodyRun& run) { return (gave_up = run.wait(round, patience)).has_value(); })) {
          if (novelty.merged_at != nullptr) {
            return lowered(novelty.merged_at->event.site, false);
          }
          if (gave_up >= limits::spin_rounds) {
            throw Undecided(fmt::format("the loop at {} gives up after {} rounds, and the search follows at most {}",
                                        to_string(site), *gave_up, limits::spin_rounds));
          }
          return lowered(site, true);
        }
        patience.if_steady = 0;
      }
    }
    return std::nullopt;
  }

  /// The longest wait is too slow for every pair. It is for each history that differs in more than the read index.
  BodyRun::Patience patience_at(std::size_t index, bool new_loop) {
    const Branch& loop = (*programs_)[path_[index].branch];
    std::vector<std::uint64_t> history{loop.body.value};
    for (const auto& [branch, next_edge] : std::span{path_}.first(index)) {
      const Branch& from = (*programs_)[branch];
      history.push_back(from.op == nullptr || from.op->in(RegionKind::read_index) ? 0
                                                                                  : from.edges[next_edge - 1].value);
    }
    history.insert(history.end(), {loop.effects_before, loop.op->event.address.value, loop.op->event.site.line});
    // A counter on the heap does not show on the stack, so a loop's first use is patient in any case.
    const bool new_site = sites_tried_.emplace(loop.op->event.site.file, loop.op->event.site.line).second;
    return {.if_steady = new_site   ? limits::endless_rounds
                         : new_loop ? limits::spin_rounds
                                    : 0,
            .if_counting =
                histories_tried_.insert(std::move(history)).second ? limits::endless_rounds : limits::spin_rounds};
  }

  /// Whether the path goes otherwise when `go_round` runs at its stop `index`.
  template <class GoRound> bool leaves_trace(std::size_t index, GoRound go_round) {
    BodyRun& run = fresh_run();
    return run.follow(std::span{legs_}.first(index)) || go_round(run) || run.follow(std::span{legs_}.subspan(index));
  }

  Novelty pair_up(std::size_t loop) {
    const auto [entry, added] = pairs_tried_.try_emplace(path_[loop].branch);
    Novelty novelty{.loop = added};
    for (std::size_t index = 0; index + 1 < path_.size(); ++index) {
      const auto& [branch, next_edge] = path_[index];
      const Branch& from = (*programs_)[branch];
      const bool counts = index < loop ? from.edges[next_edge - 1].kind == Edge::Kind::merged : from.edges.size() > 1;
      if (counts && entry->second.insert(std::uint64_t{branch.value} << 32U | next_edge).second) {
        novelty.merged_at = index < loop ? from.op : novelty.merged_at;
        novelty.choice = novelty.choice || index >= loop;
      }
    }
    return novelty;
  }

  /// Variant 0 goes straight. The others take every round of every loop, each variant with another round last.
  void lay_out(std::size_t variant) {
    legs_.clear();
    suspects_.clear();
    for (std::size_t index = 0; index + 1 < path_.size(); ++index) {
      const Branch& from = (*programs_)[path_[index].branch];
      const Edge& edge = from.edges[path_[index].next_edge - 1];
      if (variant == 0 && edge.kind == Edge::Kind::merged) {
        suspects_.push_back({legs_.size(), from.op});
      }
      legs_.push_back(programs_->leg(edge.value, edge.to));
      if (const auto found = rounds_.find(edge.to.branch); variant != 0 && found != rounds_.end()) {
        suspects_.push_back({legs_.size(), legs_.back().stop});
        for (std::size_t taken = 0; taken < found->second.size(); ++taken) {
          const std::vector<Leg>& round = found->second[(taken + variant) % found->second.size()];
          legs_.insert(legs_.end(), round.begin(), round.end());
        }
      }
    }
  }

  // The latest guess is the likeliest. If it was another, the next search finds that out.
  [[nodiscard]] Guesses blame(std::size_t wrong, bool loops) const {
    const auto past = std::ranges::upper_bound(suspects_, wrong, {}, &Suspect::first_leg);
    if (past == suspects_.begin()) {
      throw_not_deterministic(legs_[wrong]);
    }
    return lowered(std::prev(past)->op->event.site, loops);
  }

  [[nodiscard]] Guesses lowered(const Site& site, bool loops) const {
    Guesses better = programs_->guesses();
    if (loops && better.at(site) == Forgetting::late_rounds) {
      throw Undecided(
          fmt::format("what a thread does after the loop at {} depends on how long it waited there", to_string(site)));
    }
    const bool tried_repeats = better.at(site) == Forgetting::repeated_rounds;
    better.lower(site, !loops          ? Forgetting::failed_rounds
                       : tried_repeats ? Forgetting::late_rounds
                                       : Forgetting::repeated_rounds);
    return better;
  }

  Programs* programs_;
  const Tick* tick_;
  std::set<BodyId> guessed_;
  std::map<BranchId, std::vector<std::vector<Leg>>> rounds_;
  /// For each loop, the edges that it has been tried with.
  std::map<BranchId, std::unordered_set<std::uint64_t>> pairs_tried_;
  std::set<std::pair<const char*, std::uint32_t>> sites_tried_;
  std::unordered_set<std::vector<std::uint64_t>, HashBytes> histories_tried_;
  std::vector<Stop> path_;
  std::vector<Leg> legs_;
  std::vector<Suspect> suspects_;
};

} // namespace

std::optional<Guesses> better_guesses(Programs& programs, const Tick& tick) {
  GuessCheck check{programs, tick};
  for (const BranchId start : programs.starts()) {
    if (std::optional<Guesses> better = check.check_body(start)) {
      return better;
    }
  }
  return std::nullopt;
}

} // namespace aqlsim::sim
