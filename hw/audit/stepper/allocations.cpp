#include "allocations.hpp"

namespace aqlsim::stepper {
namespace {

constexpr WriterId no_writer{0};
constexpr WriterId several_writers{~std::uint32_t{0}};

Address page_of(Address address) { return Address{address.value / page_size.value * page_size.value}; }

std::size_t page_number(const Allocation& allocation, Address address) {
  return (address - allocation.start).value / page_size.value;
}

bool protect(Address start, Bytes size, int protection) {
  return mprotect(pointer_to<void>(start), size.value, protection) == 0;
}

} // namespace

void Allocations::add(Address start, Bytes size, bool on_device) {
  // The runtime hands out whole pages, and programs rely on it.
  allocations_[start] = {start, Bytes{page_of(Address{size.value + page_size.value - 1}).value}, on_device};
}

void Allocations::remove(Address start) {
  unwatch(start);
  allocations_.erase(start);
}

void Allocations::clear() {
  while (!allocations_.empty()) {
    remove(allocations_.begin()->first);
  }
}

const Allocation* Allocations::find(Address address) const {
  auto after = allocations_.upper_bound(address);
  if (after == allocations_.begin()) {
    return nullptr;
  }
  const Allocation& allocation = (--after)->second;
  return address - allocation.start < allocation.size ? &allocation : nullptr;
}

void Allocations::watch(Address address) {
  Allocation* allocation = holder(address);
  if (allocation != nullptr && allocation->writers.empty() && allocation->size <= largest_watched &&
      protect(allocation->start, allocation->size, PROT_READ)) {
    allocation->writers.resize(allocation->size.value / page_size.value);
    lowest_ = std::min(lowest_.load(), allocation->start);
    highest_ = std::max(highest_.load(), allocation->start + allocation->size);
  }
}

void Allocations::watch_kernargs(Address address) {
  if (Allocation* allocation = holder(address)) {
    allocation->holds_kernargs = true;
    watch(address);
  }
}

void Allocations::unwatch(Address address) {
  if (watched(address)) {
    Allocation& allocation = *holder(address);
    protect(allocation.start, allocation.size, PROT_READ | PROT_WRITE);
    allocation.writers.clear();
    open_pages_.erase(open_pages_.lower_bound(allocation.start),
                      open_pages_.lower_bound(allocation.start + allocation.size));
  }
}

bool Allocations::watched(Address address) const {
  const Allocation* allocation = find(address);
  return allocation != nullptr && !allocation->writers.empty();
}

bool Allocations::vouches_for(Address address, WriterId writer) const {
  if (!watched(address)) {
    return false;
  }
  const Allocation& allocation = *find(address);
  const WriterId known = allocation.writers.at(page_number(allocation, address));
  return known == no_writer || known == writer;
}

bool Allocations::open(Address start, Bytes size, WriterId writer) {
  bool opened = false;
  for (Address page = page_of(start); page < start + size; page = page + page_size) {
    if (!watched(page)) {
      continue;
    }
    Allocation& allocation = *holder(page);
    WriterId& known = allocation.writers.at(page_number(allocation, page));
    known = known == no_writer || known == writer ? writer : several_writers;
    if (!open_pages_.try_emplace(page, writer).second) {
      continue;
    }
    opened = true;
    protect(page, page_size, PROT_READ | PROT_WRITE);
    if (!allocation.holds_kernargs &&
        std::distance(open_pages_.lower_bound(allocation.start),
                      open_pages_.lower_bound(allocation.start + allocation.size)) > most_open_pages) {
      unwatch(page);
      opened = false;
    }
  }
  return opened;
}

void Allocations::close(WriterId writer) {
  std::erase_if(open_pages_, [writer](const auto& open) {
    return open.second == writer && protect(open.first, page_size, PROT_READ);
  });
}

} // namespace aqlsim::stepper
