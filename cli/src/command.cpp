#include "command.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <fmt/format.h>

namespace aqlsim::cli {

Option Option::required() const { return Option{option_->required()}; }
Option Option::excludes(Option other) const { return Option{option_->excludes(other.option_)}; }
Option Option::needs(Option other) const { return Option{option_->needs(other.option_)}; }
Option Option::group(const std::string& heading) const { return Option{option_->group(heading)}; }
bool Option::given() const { return option_->count() > 0; }

Option Option::placeholder(const std::string& text) const {
  return Option{option_->option_text(option_->get_positional() ? " " : text)};
}

Option Command::add_option(const std::string& names, const std::string& help, bool many,
                           const std::function<void(const std::string&)>& parse) const {
  const auto parse_all = [names, parse](const CLI::results_t& values) {
    try {
      std::ranges::for_each(values, parse);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", names, error.what()));
    }
    return true;
  };
  CLI::Option* option = app_->add_option(names, CLI::callback_t{parse_all}, help);
  if (many) {
    // Only a positional argument takes several words at once: `--omit a NAME` must leave NAME alone.
    option->expected(1, -1)->allow_extra_args(option->get_positional())->take_all();
  }
  return Option{option};
}

Option Command::flag(const std::string& names, bool& target, const std::string& help) const {
  return Option{app_->add_flag(names, target, help)};
}

void Command::program(std::vector<std::string>& target, const std::string& help) const {
  option("PROGRAM", target, help + "; put -- before it");
  line_->programs_[app_->get_name()] = &target;
}

void Command::examples(const std::string& text) const { app_->footer("Examples:\n" + text); }

CommandLine::CommandLine(const std::string& description, const std::string& version)
    : app_(std::make_unique<CLI::App>(description, "aqlsim")) {
  app_->get_formatter()->column_width(36);
  app_->get_formatter()->label("SUBCOMMAND", "COMMAND");
  app_->set_version_flag("--version", version);
  app_->add_flag("--json", json_)->group("");
  app_->require_subcommand(0, 1);
}

CommandLine::~CommandLine() = default;

Command CommandLine::add(const std::string& name, const std::string& summary, Action action) {
  actions_[name] = std::move(action);
  const Command command{*this, app_->add_subcommand(name, summary)->group("Commands")};
  command.flag("--json", json_, "Print only JSON on standard output");
  return command;
}

ExitStatus CommandLine::run(std::vector<std::string> words) {
  const auto first = std::ranges::find_if(words, [](const std::string& word) { return !word.starts_with('-'); });
  const std::string name = first == words.end() ? "" : *first;
  const std::string hint = fmt::format("see 'aqlsim {}--help'", name.empty() ? "" : name + " ");

  // The parser never sees a program's words: it would split one that looks like a [list].
  const auto program = programs_.find(name);
  const auto dashes = program == programs_.end() ? words.end() : std::ranges::find(words, "--");
  std::vector<std::string> reversed{std::make_reverse_iterator(dashes), words.rend()};
  json_ = std::ranges::count(reversed, "--json") > 0;
  if (!name.empty() && !actions_.contains(name)) {
    throw InputError(fmt::format("there is no command '{}'; see 'aqlsim --help'", name));
  }
  try {
    app_->parse(reversed);
  } catch (const CLI::Success& shown) {
    app_->exit(shown);
    return ExitStatus::clean;
  } catch (const CLI::ParseError& error) {
    throw InputError(fmt::format("{}; {}", error.what(), hint));
  }
  if (name.empty()) {
    fmt::print(stderr, "{}", app_->help());
    return ExitStatus::bad_input;
  }
  if (program != programs_.end()) {
    program->second->insert(program->second->end(), dashes + (dashes == words.end() ? 0 : 1), words.end());
    if (program->second->empty()) {
      throw InputError(fmt::format("name the program to run after --; {}", hint));
    }
  }
  return actions_.at(name)(Console{json_});
}

} // namespace aqlsim::cli
