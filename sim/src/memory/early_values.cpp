#include "memory/early_values.hpp"

#include <algorithm>
#include <ranges>

namespace aqlsim::sim {

EarlyValues::EarlyValues(AddressSpace& memory, ThreadWords& threads, const EarlyCells& kept) : threads_(&threads) {
  for (const Address address : kept) {
    if (const Op* load = memory.resolve({.width = 1, .address = address}); load->type == MemoryType::write_combining) {
      kept_.insert(load->cell);
    }
  }
}

void EarlyValues::keep(ThreadId thread, List changed) {
  changed.erase(std::unique(changed.begin(), changed.end()), changed.end());
  threads_->set(thread, ThreadField::early_values, lists_.intern(changed));
}

std::vector<std::uint64_t> EarlyValues::values(ThreadId thread, const Op& load, std::uint64_t current) const {
  std::vector<std::uint64_t> found{current};
  for (const Old& old : std::views::reverse(list(thread))) {
    if (old.cell == load.cell.value && std::ranges::count(found, load.value_in(old.word)) == 0) {
      found.push_back(load.value_in(old.word));
    }
  }
  return found;
}

void EarlyValues::add(ThreadId thread, WordId cell, std::uint64_t word) {
  List changed = list(thread);
  changed.insert(std::ranges::upper_bound(changed, cell.value, {}, &Old::cell), {cell.value, word});
  keep(thread, std::move(changed));
}

void EarlyValues::note_load(ThreadId thread, const Op& load, std::uint64_t value, std::uint64_t current_word) {
  List changed = list(thread);
  const auto own = std::ranges::equal_range(changed, load.cell.value, {}, &Old::cell);
  // Of the moments with that value, the earliest leaves the most to later loads.
  for (auto old = own.begin(); old != own.end() && load.value_in(old->word) != value; ++old) {
    old->word = (old->word & ~load.mask) | value << load.shift();
  }
  auto end = own.end();
  while (end != own.begin() && std::prev(end)->word == current_word) {
    --end;
  }
  changed.erase(end, own.end());
  keep(thread, std::move(changed));
}

void EarlyValues::note_store(ThreadId thread, const Op& store) {
  List changed = list(thread);
  for (Old& old : std::ranges::equal_range(changed, store.cell.value, {}, &Old::cell)) {
    old.word = store.over(old.word);
  }
  keep(thread, std::move(changed));
}

} // namespace aqlsim::sim
