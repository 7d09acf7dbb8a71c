// The parts of a check's rows as plain lists.
#pragma once

#include <aqlsim/sim/check.hpp>

#include <span>

namespace aqlsim {

/// Points into a ProcessorResult.
struct ListedFinding {
  const Finding* finding = nullptr;
  /// Null if the row has none for it.
  const Witness* witness = nullptr;
  bool follows_another = false;
};

/// The row's first finding, then its further ones.
std::vector<ListedFinding> findings_of(const ProcessorResult& row);

/// Each kind once, in that order.
std::vector<FindingKind> finding_kinds(const ProcessorResult& row);

/// All that the clean ones among the rows take for granted, their endless loops included. Each is listed once.
std::vector<std::string> assumptions_of(std::span<const ProcessorResult> rows);
inline std::vector<std::string> assumptions_of(const ProcessorResult& row) { return assumptions_of({&row, 1}); }

} // namespace aqlsim
