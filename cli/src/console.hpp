// Where a command's output goes, and Ctrl-C.
#pragma once

#include "json.hpp"

#include <aqlsim/core/shell.hpp>

#include <atomic>

namespace aqlsim::cli {

class Console {
public:
  explicit Console(bool json);

  [[nodiscard]] bool json() const { return json_; }

  /// Text for people, with its own line ends. Dropped under --json.
  void print(std::string_view text) const;
  /// One line on standard output. Dropped without --json.
  void print_json(const Json& value) const;
  /// "aqlsim: <text>" on standard error, made printable.
  void note(std::string_view text) const;
  /// Replaces the progress line, if standard error is a terminal. Any other output clears it.
  void progress(std::string_view text) const;

  /// `text` in the verdict's colour, if standard output is a terminal and NO_COLOR is not set. Pad before painting.
  [[nodiscard]] std::string paint(Verdict verdict, std::string_view text) const;
  [[nodiscard]] std::string paint(Verdict verdict) const { return paint(verdict, name(verdict)); }

private:
  void clear_progress() const;

  bool json_;
  bool colour_;
  bool progress_;
  mutable bool progress_shown_ = false;
};

/// From the first call on, Ctrl-C or SIGTERM sets this flag, and the command should report what it has. A second
/// signal ends the process.
const std::atomic<bool>& interrupt_flag();

} // namespace aqlsim::cli
