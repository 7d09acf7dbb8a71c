#include "search_options.hpp"

#include <aqlsim/sim/litmus.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim::cli {
namespace {

struct LitmusArguments {
  std::vector<std::filesystem::path> files;
  SearchOptions search;
};

std::string litmus_text(const std::string& file, const LitmusAnswer& answer) {
  std::string text = fmt::format("{}: {}", printable(file), name(answer.verdict));
  if (answer.verdict == LitmusVerdict::inconclusive) {
    return fmt::format("{}: {}\n", text, printable(answer.reason));
  }
  text += fmt::format("; met by {} of {} final states",
                      std::ranges::count_if(answer.states, &FinalState::meets_proposition), answer.states.size());
  if (answer.quantifier != Quantifier::exists) {
    text += fmt::format(", so {} is {}", name(answer.quantifier), *answer.condition_holds());
  }
  for (const FinalState& state : answer.states) {
    text.append(state.meets_proposition ? "\n  * " : "\n    ").append(state.text);
  }
  return text + '\n';
}

Json litmus_json(const std::string& file, const LitmusAnswer& answer) {
  Json states = Json::array();
  for (const FinalState& state : answer.states) {
    states.push(state.text);
  }
  return Json::object({{"file", file}, {"verdict", answer.verdict}})
      .set("states", states)
      .set("name", answer.name)
      .set("holds", answer.condition_holds())
      .set("reason", answer.reason.empty() ? Json() : Json(answer.reason));
}

ExitStatus run_litmus(const LitmusArguments& arguments, const Console& console) {
  const CheckOptions options = arguments.search.options(console);
  bool refused = false;
  bool unanswered = false;
  for (const std::filesystem::path& file : arguments.files) {
    LitmusAnswer answer{.reason = "interrupted"};
    try {
      answer = interrupt_flag() ? answer : answer_litmus_file(file, options);
      console.print(console.json() ? "" : litmus_text(file, answer));
    } catch (const InputError& error) {
      // One bad file does not cost the others their answers.
      answer.reason = error.what();
      console.note(answer.reason);
      refused = true;
    }
    if (console.json()) {
      console.print_json(litmus_json(file, answer));
    }
    unanswered = unanswered || answer.verdict == LitmusVerdict::inconclusive;
  }
  return refused ? ExitStatus::bad_input : unanswered ? ExitStatus::inconclusive : ExitStatus::clean;
}

} // namespace

void add_litmus_command(CommandLine& line) {
  const auto arguments = std::make_shared<LitmusArguments>();
  const Command command = line.add("litmus", "List the final states of x86 litmus tests",
                                   [arguments](const Console& console) { return run_litmus(*arguments, console); });
  command.option("FILE", arguments->files, "Tests in herd7's X86_64 or X86 syntax").required();
  arguments->search.declare_budgets(command);
}

} // namespace aqlsim::cli
