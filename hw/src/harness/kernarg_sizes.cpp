#include "harness/kernarg_sizes.hpp"

#include <aqlsim/core/packet_rules.hpp>

#include <algorithm>

namespace aqlsim {

KernargSizes::KernargSizes(const Layout& layout, const RegionMap& regions) : regions_(&regions) {
  std::size_t count = 0;
  for (const BufferSpec& buffer : layout.buffers) {
    first_entries_.push_back(count);
    count += buffer.size.value / kernarg_alignment.value + 1;
  }
  entries_ = std::vector<std::atomic<Entry>>(count);
}

void KernargSizes::set(Address kernargs, Bytes size) {
  if (const auto position = position_of(kernargs)) {
    const auto bounded = static_cast<std::uint32_t>(std::min(size, limits::memory).value);
    entries_[*position].store({run_, bounded}, std::memory_order_release);
  }
}

std::optional<Bytes> KernargSizes::find(Address kernargs) const {
  const auto position = position_of(kernargs);
  const Entry entry = position ? entries_[*position].load(std::memory_order_acquire) : Entry{};
  return entry.run == run_ ? std::optional{Bytes{entry.size}} : std::nullopt;
}

std::optional<std::size_t> KernargSizes::position_of(Address kernargs) const {
  const Region* buffer = regions_->find(kernargs, RegionKind::buffer);
  if (buffer == nullptr || kernargs.value % kernarg_alignment.value != 0) {
    return std::nullopt;
  }
  return first_entries_[buffer->object] + (kernargs - buffer->base).value / kernarg_alignment.value;
}

} // namespace aqlsim
