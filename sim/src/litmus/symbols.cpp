#include "symbols.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace aqlsim::litmus {
namespace {

/// Of 8, 4, 2 and 1 bytes.
constexpr std::array<std::array<std::string_view, 4>, register_count> register_names{{
    {"rax", "eax", "ax", "al"},
    {"rbx", "ebx", "bx", "bl"},
    {"rcx", "ecx", "cx", "cl"},
    {"rdx", "edx", "dx", "dl"},
    {"rsi", "esi", "si", "sil"},
    {"rdi", "edi", "di", "dil"},
    {"rbp", "ebp", "bp", "bpl"},
    {"rsp", "esp", "sp", "spl"},
    {"r8", "r8d", "r8w", "r8b"},
    {"r9", "r9d", "r9w", "r9b"},
    {"r10", "r10d", "r10w", "r10b"},
    {"r11", "r11d", "r11w", "r11b"},
    {"r12", "r12d", "r12w", "r12b"},
    {"r13", "r13d", "r13w", "r13b"},
    {"r14", "r14d", "r14w", "r14b"},
    {"r15", "r15d", "r15w", "r15b"},
}};
constexpr auto intel_register_names = name_list("EAX", "EBX", "ECX", "EDX", "ESI", "EDI", "EBP", "ESP");

} // namespace

std::optional<RegisterName> find_register(std::string_view name) {
  for (std::uint32_t index = 0; index < register_count; ++index) {
    for (unsigned halvings = 0; halvings < 4; ++halvings) {
      if (same_word(name, register_names.at(index).at(halvings))) {
        return RegisterName{index, static_cast<std::uint8_t>(8U >> halvings)};
      }
    }
  }
  return std::nullopt;
}

std::string_view register_text(RegisterName name, Syntax syntax) {
  return syntax == Syntax::intel && name.index < intel_register_names.size() ? intel_register_names.at(name.index)
                                                                             : register_names.at(name.index).front();
}

std::optional<ThreadId> thread_named(std::string_view word) {
  word.remove_prefix(same_word(word.substr(0, 1), "p") ? 1 : 0);
  ThreadId thread;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), thread.value);
  return error == std::errc{} && end == word.end() ? std::optional{thread} : std::nullopt;
}

std::optional<BufferId> Reading::find_variable(std::string_view name) const {
  const auto found = std::ranges::find(program.variables, name, &Variable::name);
  if (found == program.variables.end()) {
    return std::nullopt;
  }
  return BufferId{static_cast<std::uint32_t>(found - program.variables.begin())};
}

BufferId Reading::variable(std::string_view name) {
  if (const auto known = find_variable(name)) {
    return *known;
  }
  if (program.variables.size() == limits::litmus_variables) {
    tokens.fail(fmt::format("the test is past the limit of {} variables", limits::litmus_variables));
  }
  program.variables.push_back({.name = std::string{name}});
  return BufferId{static_cast<std::uint32_t>(program.variables.size() - 1)};
}

RegisterName Reading::take_register() {
  tokens.accept("%");
  const auto found = find_register(tokens.peek());
  if (!found) {
    tokens.fail_expecting("a general-purpose register");
  }
  tokens.take();
  return *found;
}

std::uint64_t Reading::take_constant() {
  if (tokens.at_number()) {
    return tokens.number();
  }
  tokens.accept("&");
  return address_of(variable(tokens.name("a number or a variable"))).value;
}

} // namespace aqlsim::litmus
