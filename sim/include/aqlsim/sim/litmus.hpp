// Litmus tests in herd7's X86_64 and X86 syntax, answered by the same engine as every check. See docs/litmus.md.
#pragma once

#include <aqlsim/sim/check.hpp>

#include <filesystem>

namespace aqlsim {

enum class LitmusVerdict : std::uint8_t {
  /// Some final state meets the condition's proposition.
  allowed,
  forbidden,
  inconclusive,
};
constexpr auto names_of(LitmusVerdict) { return name_list("Allowed", "Forbidden", "inconclusive"); }

enum class Quantifier : std::uint8_t { exists, not_exists, forall };
constexpr auto names_of(Quantifier) { return name_list("exists", "~exists", "forall"); }

struct FinalState {
  /// As herd7 prints it: "1:rax=0; [x]=1;".
  std::string text;
  bool meets_proposition = false;
};

struct LitmusAnswer {
  std::string name;
  Quantifier quantifier = Quantifier::exists;
  LitmusVerdict verdict = LitmusVerdict::inconclusive;
  /// Why it is inconclusive.
  std::string reason;
  /// All of them, in herd7's order; none if it is inconclusive.
  std::vector<FinalState> states;

  /// Whether the condition is true, quantifier included. Empty if it is inconclusive.
  [[nodiscard]] std::optional<bool> condition_holds() const;
};

namespace limits {
inline constexpr Bytes litmus_file{std::uint64_t{1} << 20U};
/// In each thread.
inline constexpr std::size_t litmus_instructions = 256;
inline constexpr std::size_t litmus_variables = 256;
/// In a condition.
inline constexpr std::size_t litmus_terms = 4096;
inline constexpr std::size_t litmus_nesting = 64;
} // namespace limits

/// Only the budgets, `cancel`, `on_progress` and `reductions` of `options` matter.
/// Throws InputError, naming the line, if the text is malformed, unsupported or past a limit.
LitmusAnswer answer_litmus(std::string_view text, const CheckOptions& options = {});

/// The same; the error also names the file.
LitmusAnswer answer_litmus_file(const std::filesystem::path& path, const CheckOptions& options = {});

} // namespace aqlsim
