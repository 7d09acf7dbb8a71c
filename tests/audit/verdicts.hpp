#pragma once

#include <aqlsim/hw/audit.hpp>
#include <aqlsim/sim/check.hpp>

namespace aqlsim::test {

inline Audit judged(Capture capture) {
  SimBackend checker;
  return audit(std::move(capture), checker);
}

/// For hsa, amd and amd-split: "clean clean torn-packet".
inline std::string outcomes(const Audit& done) {
  std::string text;
  for (const AuditRow& row : done.rows) {
    text += text.empty() ? "" : " ";
    text += row.result.finding ? name(row.result.finding->kind) : name(row.result.verdict);
  }
  return text;
}

/// The write index covers the slot while it is written, which only a split fetch can tell.
inline constexpr std::string_view right_but_exposed = "clean clean torn-packet";
inline constexpr std::string_view right_everywhere = "clean clean clean";

} // namespace aqlsim::test
