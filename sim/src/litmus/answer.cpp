// Runs a program on the engine, and reads its outcomes as final states.
#include "program.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/core/files.hpp>
#include <aqlsim/sim/outcomes.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <ranges>

namespace aqlsim::litmus {
namespace {

/// The widened values of the program's locations.
using Valuation = std::vector<std::uint64_t>;

void run_thread(const Program& program, ThreadId thread, EventPort& port) {
  const std::vector<Operation>& operations = program.threads[thread.value];
  std::vector<std::uint64_t> results(operations.size());
  for (OperationId id; id.value < operations.size(); ++id.value) {
    const Operation& operation = operations[id.value];
    const std::uint64_t left = operation.left.in(results);
    const std::uint64_t right = operation.right.in(results);
    if (const auto* arithmetic = std::get_if<Arithmetic>(&operation.kind)) {
      results[id.value] = calculate(*arithmetic, operation.width, left, right);
      continue;
    }
    // A site of its own keeps a second load of a variable from looking like a spin loop.
    Event event{.kind = std::get<EventKind>(operation.kind), .site = {.file = "operation", .line = id.value + 1}};
    if (is_access(event.kind)) {
      if (operation.left.source && (program.variable_at(Address{left}) == nullptr || left % 8 + operation.width > 8)) {
        port.require(false, "a computed address is not within a variable", event.site);
        return;
      }
      event.width = operation.width;
      event.address = Address{left};
      event.value = right & width_mask(operation.width);
    }
    results[id.value] = port.perform(event);
  }
  for (const Location& location : program.locations) {
    if (location.thread == thread) {
      port.observe(location.value.in(results));
    }
  }
}

Scenario scenario_of(const Program& program) {
  Scenario scenario{program.name};
  for (const Variable& variable : program.variables) {
    const std::uint64_t used = variable.type.width == 0 ? ~std::uint64_t{0} : width_mask(variable.type.width);
    // An undeclared variable is an int, so a negative one leaves the upper half zero.
    const auto as_int = static_cast<std::uint32_t>(variable.initial);
    const bool is_int = variable.type.width == 0 && variable.type.widen(as_int) == variable.initial;
    scenario.add_buffer({.name = variable.name,
                         .size = variable_size,
                         .type = variable.memory,
                         .initial = {is_int ? as_int : variable.initial & used}});
  }
  for (ThreadId thread; thread.value < program.threads.size(); ++thread.value) {
    scenario.add_thread(fmt::format("P{}", thread.value),
                        [&program, thread](EventPort& port) { run_thread(program, thread, port); });
  }
  return scenario;
}

Valuation valuation_of(const Program& program, const Outcome& outcome) {
  std::array<std::uint8_t, limits::threads.value> observed{};
  Valuation values;
  values.reserve(program.locations.size());
  for (const Location& location : program.locations) {
    const auto thread = location.thread;
    values.push_back(location.type.widen(thread ? outcome.observed.at(thread->value).at(observed.at(thread->value)++)
                                                : outcome.memory.at(location.index)));
  }
  return values;
}

bool holds(const Proposition& proposition, const Valuation& values) {
  std::array<bool, limits::litmus_terms> stack;
  std::size_t size = 0;
  for (const Term& term : proposition) {
    switch (term.kind) {
    case Term::Kind::truth: stack[size++] = true; break;
    case Term::Kind::equals: stack[size++] = values[term.location] == term.value; break;
    case Term::Kind::negation: stack[size - 1] = !stack[size - 1]; break;
    case Term::Kind::conjunction: --size, stack[size - 1] = stack[size - 1] && stack[size]; break;
    case Term::Kind::disjunction: --size, stack[size - 1] = stack[size - 1] || stack[size]; break;
    }
  }
  return size == 1 && stack[0];
}

/// Positions in the program's list: registers by thread, then variables by name.
std::vector<std::size_t> shown_locations(const Program& program) {
  std::vector<std::size_t> shown(program.locations.size());
  std::iota(shown.begin(), shown.end(), 0);
  std::erase_if(shown, [&program](std::size_t place) { return !program.locations[place].shown; });
  std::ranges::sort(shown, {}, [&program](std::size_t place) {
    const Location& location = program.locations[place];
    const std::string_view name = location.thread ? std::string_view{} : program.variables[location.index].name;
    return std::tuple{name, location.thread.value_or(ThreadId{}), location.index};
  });
  return shown;
}

void append_value(std::string& text, const Program& program, const Location& location, std::uint64_t value) {
  const Variable* pointee = value % variable_size.value == 0 ? program.variable_at(Address{value}) : nullptr;
  text.append(text.empty() ? "" : " ").append(location.name).append("=");
  text.append(pointee != nullptr        ? pointee->name
              : location.type.is_signed ? std::to_string(static_cast<std::int64_t>(value))
                                        : std::to_string(value));
  text += ';';
}

std::vector<FinalState> final_states(const Program& program, std::vector<Valuation> valuations) {
  const std::vector<std::size_t> shown = shown_locations(program);
  const auto before = [&](const Valuation& left, const Valuation& right) {
    const auto place = std::ranges::find_if(shown, [&](std::size_t at) { return left[at] != right[at]; });
    return place != shown.end() &&
           (program.locations[*place].type.is_signed
                ? static_cast<std::int64_t>(left[*place]) < static_cast<std::int64_t>(right[*place])
                : left[*place] < right[*place]);
  };
  std::ranges::sort(valuations, before);
  std::vector<FinalState> states;
  for (const Valuation* previous = nullptr; const Valuation& values : valuations) {
    if (previous == nullptr || before(*previous, values)) {
      FinalState& state = states.emplace_back(FinalState{{}, holds(program.proposition, values)});
      for (const std::size_t place : shown) {
        append_value(state.text, program, program.locations[place], values[place]);
      }
    }
    previous = &values;
  }
  return states;
}

/// The engine lets a write-combining load pass the load that gave it its address, and hardware cannot.
bool may_pass_its_address(const Program& program) {
  const auto has_computed_address = [](const Operation& operation) {
    return operation.kind == decltype(operation.kind){EventKind::load} && operation.left.source;
  };
  return std::ranges::count(program.variables, MemoryType::write_combining, &Variable::memory) != 0 &&
         std::ranges::any_of(std::views::join(program.threads), has_computed_address);
}

} // namespace
} // namespace aqlsim::litmus

namespace aqlsim {

std::optional<bool> LitmusAnswer::condition_holds() const {
  if (verdict == LitmusVerdict::inconclusive) {
    return std::nullopt;
  }
  return quantifier == Quantifier::forall ? std::ranges::all_of(states, &FinalState::meets_proposition)
                                          : (verdict == LitmusVerdict::allowed) == (quantifier == Quantifier::exists);
}

LitmusAnswer answer_litmus(std::string_view text, const CheckOptions& options) {
  const litmus::Program program = litmus::read_program(text);
  CheckOptions exhaustive = options;
  exhaustive.processors = {Processor::hsa};
  exhaustive.strategy = Strategy::exhaustive;
  LitmusAnswer answer{.name = program.name, .quantifier = program.quantifier};
  if (litmus::may_pass_its_address(program)) {
    answer.reason = "a load with a computed address may be a write-combining one, which may pass earlier loads";
    return answer;
  }
  const Outcomes outcomes = outcomes_of(litmus::scenario_of(program), exhaustive);
  if (outcomes.search.verdict != Verdict::clean) {
    answer.reason = outcomes.search.finding ? outcomes.search.finding->summary : outcomes.search.reason;
    return answer;
  }
  std::vector<litmus::Valuation> valuations;
  for (const Outcome& outcome : outcomes.set) {
    if (litmus::Valuation values = litmus::valuation_of(program, outcome); litmus::holds(program.filter, values)) {
      valuations.push_back(std::move(values));
    }
  }
  answer.states = litmus::final_states(program, std::move(valuations));
  const bool met = std::ranges::any_of(answer.states, &FinalState::meets_proposition);
  answer.verdict = met ? LitmusVerdict::allowed : LitmusVerdict::forbidden;
  return answer;
}

LitmusAnswer answer_litmus_file(const std::filesystem::path& path, const CheckOptions& options) {
  const std::string text = read_file(path, limits::litmus_file);
  try {
    return answer_litmus(text, options);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", path.string(), error.what()));
  }
}

} // namespace aqlsim
