#include "commands.hpp"

#include <cstdio>
#include <new>

namespace aqlsim::cli {
namespace {

ExitStatus fail(const CommandLine& line, ExitStatus status, std::string_view message) {
  const Console console{line.json()};
  console.note(message);
  console.print_json(Json::object({{"error", message}, {"status", static_cast<int>(status)}}));
  return status;
}

ExitStatus run(std::vector<std::string> words) {
  CommandLine line{description, version};
  for (const auto add : all_commands) {
    add(line);
  }
  try {
    const ExitStatus status = line.run(std::move(words));
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      throw InputError("cannot write to standard output");
    }
    return status;
  } catch (const Unavailable& error) {
    return fail(line, ExitStatus::unavailable, error.what());
  } catch (const std::bad_alloc&) {
    return fail(line, ExitStatus::inconclusive, "out of memory");
  } catch (const std::exception& error) {
    return fail(line, ExitStatus::bad_input, error.what());
  }
}

} // namespace
} // namespace aqlsim::cli

int main(int argc, char** argv) { return static_cast<int>(aqlsim::cli::run({argv + 1, argv + argc})); }
