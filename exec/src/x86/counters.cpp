#include "x86/counters.hpp"

namespace aqlsim::x86 {
namespace {

using Rounds = RoundDependence::Rounds;

/// For how many steps a number of `size` bytes stays zero, positive or negative. Meanwhile it does not wrap, whether it
/// is read as signed or not.
Rounds rounds_with_same_sign(std::uint64_t bits, std::int64_t any_step, std::uint32_t size) {
  const std::int64_t value = sign_extended(bits, size);
  const std::int64_t step = sign_extended(static_cast<std::uint64_t>(any_step), size);
  if (step == 0 || value == 0) {
    return step == 0 ? RoundDependence::any_number : 0;
  }
  const std::int64_t highest = INT64_MAX >> (64 - 8 * size);
  const std::int64_t bound = step > 0 ? (value > 0 ? highest : -1) : (value > 0 ? 1 : -highest - 1);
  const auto distance = [](std::int64_t from, std::int64_t to) {
    return static_cast<std::uint64_t>(std::max(from, to)) - static_cast<std::uint64_t>(std::min(from, to));
  };
  return distance(value, bound) / distance(0, step);
}

} // namespace

RoundDependence::RoundDependence(std::span<const Counter> counters) {
  for (const Counter& counter : counters) {
    write(counter.cells, counter.size, {counter.value, counter.step});
  }
}

RoundDependence::Steadiness RoundDependence::follow(const Trace& trace) {
  Steadiness same;
  auto next_sum = trace.sums.begin();
  const Sum* sum = nullptr;
  // What the computation at hand gives. Only the result of a sum has a step.
  Progression result;
  for (const Flow& flow : trace.flows) {
    switch (flow.kind) {
    case Flow::Kind::copy: copy(flow); break;
    case Flow::Kind::constant: write(flow.cells, flow.size, {}); break;
    case Flow::Kind::decide:
      if (const Rounds rounds = steady(flow.cells, flow.size); rounds != any_number) {
        Rounds& least =
            flow.source == Cell{} ? same.others : same.jumps.try_emplace(flow.source.value, rounds).first->second;
        least = std::min(least, rounds);
      }
      break;
    case Flow::Kind::compute:
    case Flow::Kind::sum:
      sum = flow.kind == Flow::Kind::sum ? &*next_sum++ : nullptr;
      result = sum != nullptr ? evaluate(*sum) : Progression{};
      break;
    case Flow::Kind::input: result.rounds = std::min(result.rounds, steady(flow.cells, flow.size)); break;
    case Flow::Kind::addend: break;
    case Flow::Kind::update:
      write(flow.cells, flow.size, {.rounds = std::min(result.rounds, steady(flow.cells, flow.size))});
      break;
    case Flow::Kind::output:
      write(flow.cells, flow.size,
            sum != nullptr && flow.cells == sum->result ? result : Progression{.rounds = result.rounds});
      if (result.step != 0 && (mask_of(flow.cells, flow.size) & mask_of(sum->parity, 1)) != 0 &&
          line_of(flow.cells) == line_of(sum->parity)) {
        write(sum->parity, 1, {.rounds = 0});
      }
    }
  }
  return same;
}

void RoundDependence::admit(const RoundDependence& other, const CellSet& unlike, Rounds rounds) {
  CellSet either = cells();
  either.add(other.cells());
  either.add(unlike);
  for (const auto& [line, mask] : either.entries()) {
    for_each_run({}, mask, 1, [&, first = first_cell(line)](std::uint32_t offset, std::uint32_t /*size*/) {
      const auto theirs = other.bytes_.find(first + offset);
      Byte& own = bytes_[first + offset];
      if (unlike.contains(first + offset) || theirs == other.bytes_.end() || theirs->second != own) {
        own.of.rounds = std::min(own.of.rounds, rounds);
      }
      return true;
    });
  }
}

RoundDependence::Progression RoundDependence::evaluate(const Sum& sum) const {
  Progression total{.value = sum.constant};
  for (const Sum::Term& term : sum.terms) {
    const Progression number = read(term.cells, term.size, term.value);
    const auto factor = static_cast<std::uint64_t>(std::int64_t{term.factor});
    total = {total.value + factor * term.value,
             static_cast<std::int64_t>(static_cast<std::uint64_t>(total.step) +
                                       factor * static_cast<std::uint64_t>(number.step)),
             std::min(total.rounds, number.rounds)};
  }
  total.step = sign_extended(static_cast<std::uint64_t>(total.step), sum.size);
  total.rounds = std::min(total.rounds, rounds_with_same_sign(total.value, total.step, sum.size));
  return total;
}

// The low bytes of one progression, and above them bytes that stay as they are.
RoundDependence::Progression RoundDependence::read(Cell first, std::uint32_t size, std::uint64_t value) const {
  const auto lowest = bytes_.find(first);
  std::uint32_t moving = 0;
  for (auto byte = lowest; moving < size && byte != bytes_.end() && byte->first == first + moving &&
                           byte->second == Byte{lowest->second.of, moving} && byte->second.of.step != 0;
       ++byte) {
    ++moving;
  }
  Progression number{.value = value, .rounds = steady(first + moving, size - moving)};
  if (moving != 0) {
    const Progression& of = lowest->second.of;
    number.step = sign_extended(static_cast<std::uint64_t>(of.step), moving);
    number.rounds = std::min({number.rounds, of.rounds, rounds_with_same_sign(value, of.step, moving),
                              rounds_with_same_sign(value, number.step, size)});
  }
  return number;
}

void RoundDependence::write(Cell first, std::uint32_t size, Progression number) {
  const auto after = bytes_.erase(bytes_.lower_bound(first), bytes_.lower_bound(first + size));
  for (std::uint32_t index = 0; (number.step != 0 || number.rounds != any_number) && index < size; ++index) {
    bytes_.emplace_hint(after, first + index, Byte{number, index});
  }
}

void RoundDependence::copy(const Flow& flow) {
  const std::vector<std::pair<Cell, Byte>> moved{bytes_.lower_bound(flow.source),
                                                 bytes_.lower_bound(flow.source + flow.size)};
  write(flow.cells, flow.size, {});
  for (const auto& [cell, byte] : moved) {
    bytes_.emplace(flow.cells + (cell.value - flow.source.value), byte);
  }
}

Rounds RoundDependence::steady(Cell first, std::uint32_t size) const {
  Rounds rounds = any_number;
  for (auto byte = bytes_.lower_bound(first); byte != bytes_.end() && byte->first < first + size; ++byte) {
    rounds = std::min(rounds, byte->second.of.step != 0 ? 0 : byte->second.of.rounds);
  }
  return rounds;
}

Rounds RoundDependence::steady(const CellSet& cells) const {
  Rounds rounds = any_number;
  for (const auto& [cell, byte] : bytes_) {
    rounds = cells.contains(cell) ? std::min(rounds, steady(cell, 1)) : rounds;
  }
  return rounds;
}

std::optional<Rounds> RoundDependence::holds_next(const Counter& counter, std::uint32_t size) const {
  const auto step = static_cast<std::uint64_t>(counter.step);
  const Progression found = read(counter.cells, size, counter.value + step);
  return found.step == sign_extended(step, size) ? std::optional{found.rounds} : std::nullopt;
}

bool RoundDependence::agrees_on(const RoundDependence& other, const CellSet& cells) const {
  const auto among = [&cells](const std::map<Cell, Byte>& all) {
    std::vector<std::pair<Cell, Byte>> some;
    std::ranges::copy_if(all, std::back_inserter(some),
                         [&cells](const auto& entry) { return cells.contains(entry.first); });
    return some;
  };
  return among(bytes_) == among(other.bytes_);
}

CellSet RoundDependence::cells() const {
  std::vector<CellSet::Entry> entries;
  for (const auto& [cell, byte] : bytes_) {
    if (entries.empty() || entries.back().first != line_of(cell)) {
      entries.emplace_back(line_of(cell), 0);
    }
    entries.back().second |= mask_of(cell, 1);
  }
  return CellSet{std::move(entries)};
}

} // namespace aqlsim::x86
