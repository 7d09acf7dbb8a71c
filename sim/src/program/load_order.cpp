#include "program/load_order.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim::sim {
namespace {

class LoadOrder {
public:
  LoadOrder(const Programs& programs, const Cast& cast) : programs_(&programs), layout_(cast.layout) {
    for (const Cast::Group& group : cast.groups) {
      if (group.count.value != 0) {
        host_counts_.push_back(group.count);
      }
    }
    for (BranchId id{1}; id.value < programs.branch_count(); ++id.value) {
      const Branch& branch = programs[id];
      if (branch.op != nullptr) {
        note(*branch.op, branch.body);
      }
      for (const Edge& edge : branch.edges) {
        for (const Op* const* op = programs.leg(edge.value, edge.to).ops; *op != nullptr; ++op) {
          note(**op, branch.body);
        }
      }
    }
  }

  [[nodiscard]] std::optional<std::string> find() const {
    for (BranchId id{1}; id.value < programs_->branch_count(); ++id.value) {
      const Branch& branch = (*programs_)[id];
      const bool host = branch.body.value < host_counts_.size();
      if (const Op* load = host && branch.op == nullptr ? early_host_load(branch) : nullptr) {
        return fmt::format("not modelled: the write-combining load at {} may pass an earlier load; an lfence before "
                           "it settles that",
                           to_string(load->event.site));
      }
      if (const Op* load = !host && branch.edges.size() > 1 ? early_wave_load(branch) : nullptr) {
        return fmt::format("not modelled: a wavefront's load at {} may pass the one at {}; wait_for_memory between "
                           "them settles that",
                           to_string(load->event.site), to_string(branch.op->event.site));
      }
    }
    return std::nullopt;
  }

private:
  void note(const Op& op, BodyId body) {
    if (is_store(op.kind) || is_locked(op.kind)) {
      writers_[op.cell].insert(body);
      if (op.data_path && body.value < host_counts_.size()) {
        posters_.insert(body);
      }
    } else if (op.reads() && op.order == StoreOrder::uncached) {
      drained_by_loads_.insert(body);
    }
  }

  [[nodiscard]] bool has_another(const std::set<BodyId>& bodies, BodyId own) const {
    const bool several = own.value < host_counts_.size() && host_counts_[own.value].value > 1;
    return !bodies.empty() && (several || bodies != std::set{own});
  }

  [[nodiscard]] bool written_by_another(const Op& load, BodyId own) const {
    const auto writers = writers_.find(load.cell);
    return load.space == Space::ring || load.space == Space::signal ||
           (writers != writers_.end() && has_another(writers->second, own));
  }

  /// A load of device memory lands the writes posted before it: another thread's, or those that a load drained.
  [[nodiscard]] bool may_flush_too_soon(const Op& load, BodyId own) const {
    return load.data_path && (has_another(posters_, own) || drained_by_loads_.contains(own));
  }

  /// A write-combining load behind a load of other bytes, with no fence between.
  [[nodiscard]] const Op* early_host_load(const Branch& start) const {
    constexpr Address none{0};
    constexpr Address several{1};
    std::vector<std::pair<Position, Address>> open{{start.edges.front().to, none}};
    std::set<std::pair<BranchId, Address>> seen;
    while (!open.empty()) {
      auto [at, unfenced] = open.back();
      open.pop_back();
      for (const Op* op = nullptr; (op = programs_->op_at(at)) != nullptr; at = programs_->after(at)) {
        if (is_locked(op->kind) || op->kind == EventKind::lfence || op->kind == EventKind::mfence) {
          unfenced = none;
        } else if (op->reads()) {
          const bool behind_another = unfenced != none && unfenced != op->event.address;
          if (behind_another && op->type == MemoryType::write_combining &&
              (written_by_another(*op, start.body) || may_flush_too_soon(*op, start.body))) {
            return op;
          }
          unfenced = behind_another ? several : op->event.address;
        }
        if (yields_value(op->kind)) {
          if (seen.emplace(at.branch, unfenced).second) {
            for (const Edge& edge : (*programs_)[at.branch].edges) {
              open.emplace_back(edge.to, unfenced);
            }
          }
          break;
        }
      }
    }
    return nullptr;
  }

  /// A load past the caches that follows whatever the first one returns, and so need not wait for it. A cached load
  /// can be as stale as any reordering would make it.
  [[nodiscard]] const Op* early_wave_load(const Branch& first) const {
    std::map<const Op*, std::size_t> follows;
    for (const Edge& edge : first.edges) {
      for (const Op* load : loads_before_waiting(edge)) {
        const bool cached = load->space == Space::buffer && load->event.scope <= Scope::wavefront &&
                            layout_->buffers[load->object].coherence != Coherence::uncached;
        if (++follows[load] == first.edges.size() && !cached && load->cell != first.op->cell &&
            written_by_another(*load, first.body)) {
          return load;
        }
      }
    }
    return nullptr;
  }

  [[nodiscard]] std::vector<const Op*> loads_before_waiting(const Edge& from) const {
    std::vector<const Op*> loads;
    std::set<BranchId> seen;
    for (std::vector<const Edge*> open{&from}; !open.empty();) {
      const Edge& edge = *open.back();
      open.pop_back();
      bool goes_on = edge.kind != Edge::Kind::loop && seen.insert(edge.to.branch).second;
      for (Position at = edge.to; goes_on && at != Position{}; at = programs_->after(at)) {
        const Op* op = programs_->op_at(at);
        goes_on = !waits_for_loads(*op);
        if (op->reads() && std::ranges::find(loads, op) == loads.end()) {
          loads.push_back(op);
        }
        if (yields_value(op->kind)) {
          std::ranges::transform((*programs_)[at.branch].edges, std::back_inserter(open),
                                 [](const Edge& next) { return &next; });
          break;
        }
      }
    }
    return loads;
  }

  const Programs* programs_;
  const Layout* layout_;
  /// By body; wavefronts' bodies come after these.
  std::vector<ThreadCount> host_counts_;
  std::map<WordId, std::set<BodyId>> writers_;
  /// Host bodies that write device memory, and those with uncached loads.
  std::set<BodyId> posters_;
  std::set<BodyId> drained_by_loads_;
};

} // namespace

bool waits_for_loads(const Op& op) {
  return op.kind == EventKind::wait || op.kind == EventKind::wait_for_memory ||
         op.kind == EventKind::workgroup_barrier || (is_fence(op.kind) && op.event.scope >= Scope::agent);
}

const Op* first_write_from(const Programs& programs, Position at) {
  for (const Op* op = nullptr; (op = programs.op_at(at)) != nullptr; at = programs.after(at)) {
    if (is_store(op->kind) || is_locked(op->kind)) {
      return op;
    }
    if (op->kind == EventKind::load || waits_for_loads(*op)) {
      break;
    }
  }
  return nullptr;
}

std::optional<std::string> reorderable_load(Programs& programs, const Cast& cast, const OvertakenLoads& overtaken) {
  for (const auto& [load, value] : overtaken) {
    // A write that is the same whatever the load returns need not wait for it.
    const Op* write = first_write_from(programs, programs.after({{}, load}, value));
    const auto leads_there = [&](const Edge& edge) { return first_write_from(programs, edge.to) == write; };
    if (write != nullptr && std::ranges::all_of(programs[load].edges, leads_there)) {
      return fmt::format(
          "not modelled: a wavefront's write at {} may pass its load at {}; wait_for_memory between them settles that",
          to_string(write->event.site), to_string(programs[load].op->event.site));
    }
  }
  const Layout& layout = *cast.layout;
  const auto combining = MemoryType::write_combining;
  if (layout.kernels.empty() && std::ranges::count(layout.buffers, combining, &BufferSpec::type) == 0 &&
      std::ranges::count(layout.queues, combining, &QueueSpec::ring) == 0) {
    return std::nullopt;
  }
  return LoadOrder{programs, cast}.find();
}

} // namespace aqlsim::sim
