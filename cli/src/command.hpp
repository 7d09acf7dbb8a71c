// How a command declares its arguments. The parser behind it is slow to compile, so only command.cpp sees it.
//
//   void add_greet_command(CommandLine& line) {
//     auto name = std::make_shared<std::string>();
//     Command command = line.add("greet", "Say hello", [name](const Console& console) { return greet(*name, console);
//     }); command.option("NAME", *name, "Whom to greet").required();
//   }
#pragma once

#include "console.hpp"
#include "values.hpp"

#include <functional>
#include <map>
#include <memory>

namespace CLI {
class App;
class Option;
} // namespace CLI

namespace aqlsim::cli {

enum class ExitStatus : std::uint8_t { clean = 0, violation = 1, bad_input = 2, inconclusive = 3, unavailable = 77 };

constexpr ExitStatus exit_status(Verdict verdict) {
  return verdict == Verdict::clean       ? ExitStatus::clean
         : verdict == Verdict::violation ? ExitStatus::violation
                                         : ExitStatus::inconclusive;
}

class Option {
public:
  explicit Option(CLI::Option* option) : option_(option) {}

  Option required() const;
  Option excludes(Option other) const;
  Option needs(Option other) const;
  /// What the help shows for the value.
  Option placeholder(const std::string& text) const;
  /// The heading under which the help lists it.
  Option group(const std::string& heading) const;
  /// After parsing: whether the user gave it.
  [[nodiscard]] bool given() const;

private:
  CLI::Option* option_;
};

class CommandLine;

/// Targets are filled before the command's action runs, and must live as long as it does.
class Command {
public:
  Command(CommandLine& line, CLI::App* app) : line_(&line), app_(app) {}

  /// `names` is "--runs", "-o,--output", or "FILE" for a positional argument. See values.hpp for the types of
  /// `target`; a std::vector may be given many times.
  template <class T> Option option(const std::string& names, T& target, const std::string& help) const {
    const auto parse = [&target](const std::string& text) { parse_value(text, target); };
    return add_option(names, help, repeats<T>, parse).placeholder(placeholder_of(target));
  }
  Option flag(const std::string& names, bool& target, const std::string& help) const;
  /// The required `-- PROGRAM...`, word for word.
  void program(std::vector<std::string>& target, const std::string& help) const;
  /// Shown at the end of the help.
  void examples(const std::string& text) const;

private:
  Option add_option(const std::string& names, const std::string& help, bool many,
                    const std::function<void(const std::string&)>& parse) const;

  CommandLine* line_;
  CLI::App* app_;
};

class CommandLine {
public:
  /// May throw InputError (status 2) or Unavailable (77).
  using Action = std::function<ExitStatus(const Console&)>;

  CommandLine(const std::string& description, const std::string& version);
  CommandLine(const CommandLine&) = delete;
  CommandLine& operator=(const CommandLine&) = delete;
  ~CommandLine();

  /// Every command takes --json.
  Command add(const std::string& name, const std::string& summary, Action action);

  /// `words` lacks the program's name. Throws what the action throws, and InputError for bad usage.
  ExitStatus run(std::vector<std::string> words);

  [[nodiscard]] bool json() const { return json_; }

private:
  friend class Command;

  std::unique_ptr<CLI::App> app_;
  std::map<std::string, Action> actions_;
  std::map<std::string, std::vector<std::string>*> programs_;
  bool json_ = false;
};

} // namespace aqlsim::cli
