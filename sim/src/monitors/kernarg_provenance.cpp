#include "monitors/kernarg_provenance.hpp"

namespace aqlsim::sim {
namespace {

/// A bit for each byte of the aligned word that lies in the range.
std::uint8_t bytes_of_word(Address word, Range range) {
  const std::uint64_t first = std::max(range.begin, word).value - word.value;
  const std::uint64_t end = std::min<std::uint64_t>(range.end.value - word.value, 8);
  return static_cast<std::uint8_t>((1U << end) - (1U << first));
}

/// What a memset leaves.
bool is_filler(std::uint64_t value, std::uint8_t width) {
  return value == 0 || (width >= 4 && value == ((value & 0xFFU) * 0x0101'0101'0101'0101U & width_mask(width)));
}

} // namespace

struct KernargProvenance::Found {
  Bytes untaken;
  Bytes written;
  bool all_untaken_replaced = true;
  bool lost_a_value = false;
  bool only_filler = true;
  // Of the bytes that another dispatch has taken.
  bool shared = false;
  bool repeated = false;
  bool lost_a_set = false;
  bool has_other_start = false;
  bool has_other_extent = false;
  bool has_other_kernel = false;
  /// Such a word that was replaced, now or earlier, and the other dispatch's start.
  std::optional<std::pair<Address, Address>> replaced;
};

KernargProvenance::KernargProvenance(Machine& machine)
    : machine_(&machine), words_(machine.memory.words), takers_(machine.memory.words) {
  machine.memory.on_write_to(RegionKind::buffer).add<&KernargProvenance::note_write>(this);
  if (machine.has_kernels) {
    machine.observers.on_issue.add<&KernargProvenance::note_issue>(this);
  }
}

void KernargProvenance::keep(Address address, WordId cell, Word word) {
  if (!words_.has(cell)) {
    cells_.emplace(address, cell);
  }
  words_.set(cell, std::bit_cast<std::uint64_t>(word));
}

/// Calls `visit(address, cell, bytes)`.
template <class Visit> void KernargProvenance::for_each_word(Range range, Visit visit) const {
  for (auto word = cells_.lower_bound(Address{range.begin.value & ~std::uint64_t{7}});
       word != cells_.end() && word->first < range.end; ++word) {
    visit(word->first, word->second, bytes_of_word(word->first, range));
  }
}

bool KernargProvenance::holds_filler(WordId cell) const { return is_filler(machine_->memory.words[cell], 8); }

bool KernargProvenance::was_written(const Op& op) const {
  return (word_at(op.cell).written & bytes_of_word(op.cell_address(), op.range())) != 0;
}

bool KernargProvenance::is_initialised(const Region& buffer, Address address) const {
  return (address - buffer.base).value / 8 < machine_->memory.layout.buffers[buffer.object].initial.size();
}

// A kernel's store may stay in a cache for ever, and may be a result. So it counts at its issue, and only as written.
void KernargProvenance::note_issue(ThreadId thread, const Writes& writes) {
  const Op* op = machine_->is_host(thread) ? nullptr : writes.ops.front();
  if (op != nullptr && op->in(RegionKind::buffer)) {
    kernel_stores_.insert(op);
    const auto written =
        static_cast<std::uint8_t>(word_at(op->cell).written | bytes_of_word(op->cell_address(), op->range()));
    keep(op->cell_address(), op->cell, {.written = written});
    takers_.set(op->cell, 0);
  }
}

void KernargProvenance::note_write(const Op& op, std::uint64_t next) {
  if (kernel_stores_.contains(&op)) {
    return;
  }
  Word word = word_at(op.cell);
  const std::uint64_t old = machine_->memory.words[op.cell];
  const std::uint8_t bytes = bytes_of_word(op.cell_address(), op.range());
  const auto lost = static_cast<std::uint8_t>(is_store(op.kind) ? word.untaken & bytes : 0);
  word.lost_a_value =
      lost != 0 && (word.lost_a_value != 0 || (old != next && !is_filler(op.value_in(old), op.event.width)));
  const auto kept = static_cast<std::uint8_t>(~bytes | lost);
  word.replaced = static_cast<std::uint8_t>((word.replaced & kept) | lost);
  word.repeated = static_cast<std::uint8_t>((word.repeated & kept) | (word.site == op.site.value ? lost : 0U));
  word.written = static_cast<std::uint8_t>(word.written | bytes);
  word.untaken = static_cast<std::uint8_t>(word.untaken | bytes);
  word.site = op.site.value & 0x1FFF'FFFFU;
  keep(op.cell_address(), op.cell, word);
}

KernargProvenance::Found KernargProvenance::look(const KernargExtent& extent, std::uint32_t taker) const {
  const std::vector<Address>& own = dispatches_[taker];
  Found found;
  for_each_word(extent.range, [&](Address address, WordId cell, std::uint8_t bytes) {
    const Word word = word_at(cell);
    const std::vector<Address>& other = dispatches_[takers_[cell]];
    // With nothing to say where they end, a dispatch seems to take those of all that lie behind it.
    const bool is_others = !other.empty() && (extent.bound != KernargExtent::Bound::buffer || other[0] == own[0]);
    const auto written = static_cast<std::uint8_t>(word.written & bytes);
    const auto taken = static_cast<std::uint8_t>(is_others ? written & ~word.untaken : 0);
    found.written.value += static_cast<unsigned>(std::popcount(written));
    found.untaken.value += static_cast<unsigned>(std::popcount(static_cast<std::uint8_t>(written & ~taken)));
    found.all_untaken_replaced = found.all_untaken_replaced && (written & ~taken & ~word.replaced) == 0;
    found.lost_a_value = found.lost_a_value || word.lost_a_value != 0;
    found.only_filler = found.only_filler && (written == 0 || (holds_filler(cell) && word.site != 0));
    found.shared = found.shared || taken != 0;
    if ((taken & word.replaced) != 0 || (taken != 0 && word.lost_a_set != 0)) {
      found.replaced = found.replaced.value_or(std::pair{address, other[0]});
      found.repeated = found.repeated || (taken & word.repeated) != 0;
      found.lost_a_set = found.lost_a_set || word.lost_a_set != 0;
      found.has_other_start = found.has_other_start || other[0] != own[0];
      found.has_other_extent =
          found.has_other_extent || ((taken & word.replaced) != 0 && (other[0] != own[0] || other[1] != own[1]));
      found.has_other_kernel = found.has_other_kernel || other[2] != own[2];
    }
  });
  return found;
}

// Kernargs may be zeroed and then filled, or filled and then patched, and still serve many launches of one dispatch.
// Anything more is two dispatches' arguments in one place.
KernargProvenance::Taking KernargProvenance::take(const KernargExtent& extent, Address kernel, bool overlaps_another) {
  const std::uint32_t taker = dispatches_.intern({extent.range.begin, extent.range.end, kernel});
  const Found found = look(extent, taker);
  const bool has_own = found.untaken.value != 0;
  // Old bytes beside new ones are only litter, unless their dispatch is still in flight.
  const bool shares = found.shared && (!has_own || overlaps_another);
  const bool lost_something = found.repeated || found.lost_a_value;
  const bool clashes = shares ? found.repeated || found.lost_a_set || found.has_other_extent ||
                                    (found.has_other_kernel && lost_something)
                              : found.has_other_start && extent.bound == KernargExtent::Bound::size && lost_something;
  const bool starved = has_own ? found.only_filler : found.shared;
  has_starved_ = has_starved_ || starved;
  for_each_word(extent.range, [&](Address address, WordId cell, std::uint8_t bytes) {
    Word word = word_at(cell);
    if ((word.untaken & bytes) != 0 && (word.repeated != 0 || (found.all_untaken_replaced && found.lost_a_value))) {
      word.lost_a_set = 1;
    }
    word.starved = word.starved != 0 || (starved && (word.written & bytes) != 0);
    word.untaken = static_cast<std::uint8_t>(word.untaken & ~bytes);
    keep(address, cell, word);
    if ((word.written & bytes) != 0 && word.site != 0) {
      takers_.set(cell, taker);
    }
  });
  return {has_own ? found.untaken : found.written, shares, clashes ? found.replaced : std::nullopt};
}

// The word must look like kernargs: the same line wrote those that were taken, or it holds a value in a pool.
std::optional<std::pair<Address, Address>> KernargProvenance::leftover() const {
  if (!has_starved_) {
    return std::nullopt;
  }
  const AddressSpace& memory = machine_->memory;
  std::map<std::pair<const Region*, std::uint64_t>, Address> starved;
  constexpr std::uint64_t any_site = UINT64_MAX;
  for (const auto& [address, cell] : cells_) {
    if (const Word word = word_at(cell); word.starved != 0) {
      starved.try_emplace({memory.regions.find(address), any_site}, address);
      if (!holds_filler(cell)) {
        starved.try_emplace({memory.regions.find(address), std::uint64_t{word.site}}, address);
      }
    }
  }
  for (const auto& [address, cell] : cells_) {
    const Word word = word_at(cell);
    const Region* buffer =
        word.untaken != 0 && word.starved == 0 && !starved.empty() ? memory.regions.find(address) : nullptr;
    auto twin = starved.find({buffer, std::uint64_t{word.site}});
    if (twin == starved.end() && buffer != nullptr && memory.layout.buffers[buffer->object].kernarg_block.value != 0 &&
        !holds_filler(cell) && takers_[cell] == 0) {
      twin = starved.find({buffer, any_site});
    }
    if (twin != starved.end() && (!holds_filler(cell) || takers_[cell] == 0)) {
      return std::pair{address, twin->second};
    }
  }
  return std::nullopt;
}

} // namespace aqlsim::sim
