#include "console.hpp"

#include <fmt/format.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <unistd.h>

namespace aqlsim::cli {
namespace {

std::atomic<bool> interrupted{false};

std::string_view environment(const char* variable) {
  const char* value = std::getenv(variable);
  return value == nullptr ? "" : value;
}

bool is_terminal(int descriptor) { return ::isatty(descriptor) != 0 && environment("TERM") != "dumb"; }

/// Flushed at once, so that long commands show each row as it comes. `main` notices a failure.
void put(std::FILE* stream, std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

} // namespace

Console::Console(bool json)
    : json_(json), colour_(is_terminal(STDOUT_FILENO) && environment("NO_COLOR").empty()),
      progress_(is_terminal(STDERR_FILENO)) {}

void Console::print(std::string_view text) const {
  if (!json_) {
    clear_progress();
    put(stdout, text);
  }
}

void Console::print_json(const Json& value) const {
  if (json_) {
    clear_progress();
    put(stdout, value.text() + '\n');
  }
}

void Console::note(std::string_view text) const {
  clear_progress();
  put(stderr, fmt::format("aqlsim: {}\n", printable(text)));
}

void Console::progress(std::string_view text) const {
  if (progress_) {
    // A line that wraps could not be replaced.
    put(stderr, fmt::format("\r\x1b[K{:.79}", printable(text)));
    progress_shown_ = true;
  }
}

void Console::clear_progress() const {
  if (std::exchange(progress_shown_, false)) {
    put(stderr, "\r\x1b[K");
  }
}

std::string Console::paint(Verdict verdict, std::string_view text) const {
  constexpr std::array green_yellow_red{32, 33, 31};
  return colour_ ? fmt::format("\x1b[1;{}m{}\x1b[0m", green_yellow_red.at(static_cast<std::size_t>(verdict)), text)
                 : std::string{text};
}

const std::atomic<bool>& interrupt_flag() {
  [[maybe_unused]] static const bool installed = [] {
    struct sigaction action{};
    action.sa_handler = [](int) { interrupted = true; };
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
    return ::sigaction(SIGINT, &action, nullptr) == 0 && ::sigaction(SIGTERM, &action, nullptr) == 0;
  }();
  return interrupted;
}

} // namespace aqlsim::cli
