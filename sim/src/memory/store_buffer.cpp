#include "memory/store_buffer.hpp"

#include "memory/interner.hpp"
#include "memory/undecided.hpp"

#include <algorithm>

namespace aqlsim::sim {
namespace {

/// What later stores, already chosen to land, require of earlier ones.
struct Successors {
  bool any = false;
  bool ordinary = false;
  /// An uncached store, or any store behind a fence.
  bool after_all = false;
};

std::size_t start_of_instruction(const std::vector<Pending>& stores, std::size_t position) {
  while (stores[position].joined != 0) {
    --position;
  }
  return position;
}

// A write-combining buffer may merge the two, and the processor would never see the higher value.
void require_no_lost_ring(const std::vector<Pending>& stores, bool fenced, const Op& ring) {
  for (auto store = stores.rbegin(); !fenced && ring.order == StoreOrder::weak && store != stores.rend(); ++store) {
    if (store->op->cell == ring.cell && store->op->event.value > ring.event.value) {
      throw Undecided("not modelled: a ring with a lower value and no fence since the last one, at " +
                      to_string(ring.event.site));
    }
    fenced = store->fenced != 0;
  }
}

void summarise(StoreBuffer& buffer) {
  constexpr RegionKinds controls{RegionKind::doorbell, RegionKind::write_index, RegionKind::signal,
                                 RegionKind::hdp_flush};
  buffer.landings.resize(buffer.stores.size() + 2);
  buffer.writes.ops.reserve(buffer.stores.size());
  for (std::uint32_t position = 0; position < buffer.stores.size(); ++position) {
    const Pending& store = buffer.stores[position];
    const Op& op = *store.op;
    buffer.cell_bits |= op.cell_bit();
    buffer.writes.add(op);
    buffer.holds_device_stores = buffer.holds_device_stores || (op.data_path && store.stage == Stage::buffered);
    if (op.lies_in.meets(controls) || op.sets_type() || (op.in(RegionKind::buffer) && op.event.width < 8)) {
      buffer.notable.push_back(position);
    }
  }
}

} // namespace

StoreBuffers::StoreBuffers(Rules rules) : rules_(rules) { intern({}, false); }

BufferState StoreBuffers::intern(std::vector<Pending> stores, bool fenced) {
  if (stores.empty()) {
    fenced = false;
  } else {
    stores.front().fenced = 0;
  }
  const std::size_t hash = hash_bytes(stores);
  for (auto [entry, end] = by_hash_.equal_range(hash); entry != end; ++entry) {
    const StoreBuffer& known = (*this)[entry->second];
    if (known.fenced == fenced && known.stores == stores) {
      return entry->second;
    }
  }
  const BufferState state{static_cast<std::uint32_t>(buffers_.size())};
  by_hash_.emplace(hash, state);
  footprint_.value += 2 * sizeof(StoreBuffer) + (stores.capacity() + 2 * stores.size()) * sizeof(Pending);
  summarise(*buffers_.emplace_back(std::make_unique<StoreBuffer>(StoreBuffer{std::move(stores), fenced})));
  return state;
}

const Issue& StoreBuffers::find_issue(BufferState state, OpIndex rest, const Op* const* ops) {
  const auto [entry, added] = issues_.try_emplace(std::uint64_t{state.value} << 32U | rest.value);
  if (added) {
    entry->second = issue(state, ops, UINT32_MAX);
    footprint_.value += 2 * sizeof(Issue) + entry->second.writes.ops.capacity() * sizeof(void*);
  }
  last_issues_.resize(std::max<std::size_t>(last_issues_.size(), rest.value + 1));
  last_issues_[rest.value] = {state, &entry->second};
  return entry->second;
}

Issue StoreBuffers::issue(BufferState state, const Op* const* ops, std::uint32_t most_instructions) {
  std::vector<Pending> stores = (*this)[state].stores;
  bool fenced = (*this)[state].fenced;
  Issue issued;
  const Op* previous = nullptr;
  for (const Op* op = nullptr; (op = ops[issued.events]) != nullptr && enters_buffer(*op); ++issued.events) {
    const bool joined = op->event.same_instruction && previous != nullptr && previous->kind == op->kind;
    if (!joined && issued.instructions == most_instructions) {
      break;
    }
    issued.instructions += joined ? 0U : 1U;
    previous = op;
    if (!is_store(op->kind)) {
      // LFENCE orders no store.
      fenced = fenced || (op->kind == EventKind::sfence && rules_(Rule::sfence_orders));
      issued.has_lfence = issued.has_lfence || op->kind == EventKind::lfence;
      continue;
    }
    if (op->in(RegionKind::doorbell)) {
      require_no_lost_ring(stores, fenced, *op);
    }
    issued.writes.add(*op);
    stores.push_back({.op = op, .fenced = fenced, .joined = joined});
    fenced = false;
  }
  issued.after = intern(std::move(stores), fenced);
  return issued;
}

// Goes back an instruction at a time: the pieces of one instruction do not order each other.
void StoreBuffers::add_predecessors(const StoreBuffer& buffer, Selection& chosen) const {
  const std::vector<Pending>& stores = buffer.stores;
  Successors later;
  std::vector<const Op*> chosen_later;
  const auto must_precede = [&](const Op& op) {
    const auto same_bytes = [&op](const Op* other) { return other->overlaps(op); };
    return later.after_all || (later.ordinary && op.order != StoreOrder::weak && rules_(Rule::store_order)) ||
           (rules_(Rule::same_address) && std::ranges::any_of(chosen_later, same_bytes));
  };
  for (std::size_t end = stores.size(); end > 0;) {
    const std::size_t begin = start_of_instruction(stores, end - 1);
    bool any = false;
    for (std::size_t piece = begin; piece < end; ++piece) {
      chosen[piece] = chosen[piece] != 0 || must_precede(*stores[piece].op);
      any = any || chosen[piece] != 0;
    }
    const bool atomic = stores[begin].op->kind == EventKind::store_direct ? rules_(Rule::direct_store_atomic)
                                                                          : !rules_(Rule::wide_store_pieces);
    for (std::size_t piece = begin; any && piece < end; ++piece) {
      const Op* op = stores[piece].op;
      if (atomic || chosen[piece] != 0) {
        chosen[piece] = 1;
        chosen_later.push_back(op);
        later = {true, later.ordinary || op->order == StoreOrder::ordinary,
                 later.after_all || op->order == StoreOrder::uncached};
      }
    }
    later.after_all = later.after_all || (later.any && stores[begin].fenced != 0);
    end = begin;
  }
}

// The host data path keeps the order in which stores left the CPU. A doorbell is assumed to follow the writes to its
// own ring, as ROCr's rings in device memory rely on.
void StoreBuffers::add_data_path_predecessors(const StoreBuffer& buffer, const Selection& leaving,
                                              Selection& landing) const {
  std::uint64_t rung = 0;
  std::uint32_t gpus = 0;
  for (std::size_t position = buffer.stores.size(); position-- > 0;) {
    const Op& op = *buffer.stores[position].op;
    const bool left = leaving[position] != 0 || buffer.stores[position].stage != Stage::buffered;
    if (op.in(RegionKind::doorbell) && landing[position] != 0) {
      rung |= std::uint64_t{1} << op.object;
    } else if (op.in(RegionKind::ring) && op.data_path && left && (rung >> op.object & 1U) != 0) {
      landing[position] = 1;
    }
    gpus |= op.data_path && landing[position] != 0 ? 1U << op.data_path->value : 0U;
  }
  for (GpuId gpu; gpus >> gpu.value != 0; ++gpu.value) {
    Selection path(landing.size());
    for (std::size_t position = 0; position < path.size(); ++position) {
      path[position] = landing[position] != 0 && buffer.stores[position].op->data_path == gpu;
    }
    add_predecessors(buffer, path);
    for (std::size_t position = 0; position < path.size(); ++position) {
      landing[position] =
          landing[position] != 0 || (path[position] != 0 && buffer.stores[position].op->data_path == gpu);
    }
  }
}

Landing StoreBuffers::land(const StoreBuffer& buffer, Selection leaving, Selection landing, bool fence) {
  add_predecessors(buffer, leaving);
  for (std::size_t position = 0; position < landing.size(); ++position) {
    landing[position] = landing[position] != 0 || (leaving[position] != 0 && !buffer.stores[position].op->data_path);
  }
  add_data_path_predecessors(buffer, leaving, landing);

  Landing result;
  std::vector<Pending> left;
  Pending gap{.joined = 1};
  for (std::size_t position = 0; position < landing.size(); ++position) {
    Pending store = buffer.stores[position];
    gap = {.fenced = gap.fenced | store.fenced, .joined = gap.joined != 0 && store.joined != 0};
    if (landing[position] == 0) {
      const Stage stage = leaving[position] != 0 ? std::max(store.stage, Stage::posted) : store.stage;
      left.push_back({store.op, gap.fenced, gap.joined, stage});
      gap = {.joined = 1};
      continue;
    }
    result.stores.push_back(store.op);
    if (store.joined == 0 || store.op->kind != EventKind::store_direct || !rules_(Rule::direct_store_atomic)) {
      result.steps.push_back(static_cast<std::uint32_t>(left.size()));
    }
    if (store.op->in(RegionKind::hdp_flush) && rules_(Rule::hdp_flush)) {
      for (Pending& earlier : left) {
        earlier.stage = earlier.op->data_path == GpuId{store.op->object} ? Stage::flushing : earlier.stage;
      }
    }
  }
  result.after = intern(std::move(left), fence || buffer.fenced || gap.fenced != 0);
  return result;
}

const Landing& StoreBuffers::add_landing(BufferState state, std::size_t position) {
  StoreBuffer& buffer = *buffers_[state.value];
  const std::size_t size = buffer.stores.size();
  Selection leaving(size, position >= size ? 1 : 0);
  Selection landing(size, position == size ? 1 : 0);
  if (position < size) {
    leaving[position] = landing[position] = 1;
  }
  buffer.landings[position] = std::make_unique<Landing>(land(buffer, leaving, landing, position > size));
  footprint_.value += 2 * sizeof(Landing) + buffer.landings[position]->stores.capacity() * 12;
  return *buffer.landings[position];
}

BufferState StoreBuffers::flushing(BufferState state, GpuId gpu) {
  std::vector<Pending> stores = (*this)[state].stores;
  for (Pending& store : stores) {
    store.stage = store.op->data_path == gpu && store.stage == Stage::posted ? Stage::flushing : store.stage;
  }
  return intern(std::move(stores), (*this)[state].fenced);
}

Landing StoreBuffers::read_back(BufferState state, ReadBack read) {
  const StoreBuffer& buffer = (*this)[state];
  Selection landing(buffer.stores.size());
  for (std::size_t position = 0; position < landing.size(); ++position) {
    const Pending& store = buffer.stores[position];
    landing[position] = store.op->data_path == read.gpu && store.stage >= read.from;
  }
  return land(buffer, landing, landing, false);
}

} // namespace aqlsim::sim
