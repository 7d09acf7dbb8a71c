#pragma once

#include <aqlsim/hw/environment.hpp>

#include <array>
#include <vector>

namespace aqlsim {

/// A user's program, for a forked child to become. Its parent can learn why that failed.
class Executable {
public:
  /// The first word is looked up as a shell would. Throws InputError if there is none.
  explicit Executable(std::vector<std::string> words);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  ~Executable();

  /// In the child.
  [[noreturn]] void replace_this_process(const Environment& environment) const;
  /// In the parent, once the child has ended. Throws InputError if it never became the program.
  void require_started() const;

private:
  std::vector<std::string> words_;
  std::array<int, 2> error_pipe_{};
};

} // namespace aqlsim
