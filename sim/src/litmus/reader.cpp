// Reads a test's header, initial state and table of threads.
#include "symbols.hpp"

#include <aqlsim/core/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim::litmus {
namespace {

constexpr std::array<std::pair<std::string_view, ValueType>, 12> type_names{{
    {"char", {1, true}},
    {"short", {2, true}},
    {"int", {4, true}},
    {"long", {8, true}},
    {"int8_t", {1, true}},
    {"int16_t", {2, true}},
    {"int32_t", {4, true}},
    {"int64_t", {8, true}},
    {"uint8_t", {1, false}},
    {"uint16_t", {2, false}},
    {"uint32_t", {4, false}},
    {"uint64_t", {8, false}},
}};

void read_memory_types(Reading& reading) {
  Tokens& tokens = reading.tokens;
  tokens.expect("=");
  while (!tokens.at_line_start()) {
    const BufferId named = reading.variable(tokens.name("a variable"));
    tokens.expect(":");
    const auto names = names_of(MemoryType{});
    const auto* found = std::ranges::find_if(names, [&tokens](std::string_view word) { return tokens.at(word); });
    if (found == names.end()) {
      tokens.fail_expecting("WB, WC or UC");
    }
    tokens.take();
    reading.program.variables[named.value].memory = static_cast<MemoryType>(found - names.begin());
    tokens.accept(",");
  }
}

void read_header(Reading& reading) {
  Tokens& tokens = reading.tokens;
  bool named = false;
  while (!named || !tokens.accept("{")) {
    if (!named && tokens.peek().empty()) {
      throw InputError("no line starts with X86_64 or X86, so this is not an x86 litmus test");
    }
    if (tokens.peek().empty()) {
      tokens.fail_expecting("a line that starts with '{'");
    }
    // The last such line counts, since a title above it may start with the same word.
    if (tokens.at("x86_64") || tokens.at("x86")) {
      reading.syntax = same_word(tokens.take(), "x86") ? Syntax::intel : Syntax::att;
      reading.program.name = tokens.at_line_start() ? "" : tokens.rest_of_line();
      named = true;
    } else if (named && tokens.accept("mt")) {
      read_memory_types(reading);
    } else {
      tokens.rest_of_line();
    }
  }
}

ValueType read_type(Tokens& tokens) {
  const auto* found = std::ranges::find_if(type_names, [&tokens](const auto& type) { return tokens.at(type.first); });
  if (found == type_names.end()) {
    return {};
  }
  tokens.take();
  return tokens.accept("*") ? ValueType{8, false} : found->second;
}

void read_initial_value(Reading& reading) {
  Tokens& tokens = reading.tokens;
  const ValueType type = read_type(tokens);
  const bool bracketed = tokens.accept("[");
  const auto thread = thread_named(tokens.peek());
  const std::string_view word = tokens.at_number() && thread ? tokens.take() : tokens.name("a register or a variable");
  if (bracketed) {
    tokens.expect("]");
  }
  if (thread && tokens.accept(":")) {
    if (thread->value >= limits::threads.value) {
      tokens.fail(fmt::format("the test is past the limit of {} threads", limits::threads.value));
    }
    reading.registers.resize(std::max<std::size_t>(reading.registers.size(), thread->value + 1));
    RegisterState& state = reading.registers[thread->value].at(reading.take_register().index);
    state.type = type.width != 0 ? type : state.type;
    state.value = tokens.accept("=") ? Value{reading.take_constant()} : state.value;
    return;
  }
  const BufferId id = reading.variable(word);
  const auto initial = tokens.accept("=") ? std::optional{reading.take_constant()} : std::nullopt;
  Variable& variable = reading.program.variables[id.value];
  variable.type = type.width != 0 ? type : variable.type;
  variable.initial = initial.value_or(variable.initial);
}

void read_initial_state(Reading& reading) {
  Tokens& tokens = reading.tokens;
  while (!tokens.accept("}")) {
    if (!tokens.accept(";")) {
      read_initial_value(reading);
      if (!tokens.at("}")) {
        tokens.expect(";");
      }
    }
  }
  tokens.accept(";");
}

void read_thread_names(Reading& reading) {
  Tokens& tokens = reading.tokens;
  auto& threads = reading.program.threads;
  do {
    if (threads.size() == limits::threads.value) {
      tokens.fail(fmt::format("the test is past the limit of {} threads", limits::threads.value));
    }
    tokens.expect(fmt::format("p{}", threads.size()));
    threads.emplace_back();
  } while (tokens.accept("|"));
  tokens.expect(";");
  if (reading.registers.size() > threads.size()) {
    tokens.fail(fmt::format("the initial state names thread {}, which is not here", reading.registers.size() - 1));
  }
  reading.registers.resize(threads.size());
}

void read_code(Reading& reading) {
  Tokens& tokens = reading.tokens;
  std::vector<std::size_t> instructions(reading.program.threads.size());
  while (!at_condition(tokens)) {
    for (std::uint32_t thread = 0; thread < instructions.size(); ++thread) {
      if (!tokens.at("|") && !tokens.at(";")) {
        read_instruction(reading, ThreadId{thread});
        if (++instructions[thread] > limits::litmus_instructions) {
          tokens.fail(fmt::format("P{} is past the limit of {} instructions", thread, limits::litmus_instructions));
        }
      }
      tokens.expect(thread + 1 < instructions.size() ? "|" : ";");
    }
  }
}

} // namespace

Program read_program(std::string_view text) {
  if (text.size() > limits::litmus_file.value) {
    throw InputError(fmt::format("the test is past the limit of {} bytes", limits::litmus_file.value));
  }
  Reading reading{Tokens{text}};
  read_header(reading);
  read_initial_state(reading);
  read_thread_names(reading);
  read_code(reading);
  read_condition(reading);
  return std::move(reading.program);
}

} // namespace aqlsim::litmus
