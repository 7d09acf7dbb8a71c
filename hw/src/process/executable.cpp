#include "process/executable.hpp"

#include <aqlsim/core/error.hpp>

#include <fmt/core.h>

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <system_error>

namespace aqlsim {

Executable::Executable(std::vector<std::string> words) : words_(std::move(words)) {
  if (words_.empty()) {
    throw InputError("no program was given");
  }
  if (pipe2(error_pipe_.data(), O_CLOEXEC | O_NONBLOCK) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot open a pipe");
  }
}

Executable::~Executable() {
  close(error_pipe_[0]);
  close(error_pipe_[1]);
}

void Executable::replace_this_process(const Environment& environment) const {
  for (const auto& [variable, value] : environment) {
    setenv(variable.c_str(), value.c_str(), 1);
  }
  std::vector<char*> arguments;
  arguments.reserve(words_.size() + 1);
  for (const std::string& word : words_) {
    arguments.push_back(const_cast<char*>(word.c_str()));
  }
  arguments.push_back(nullptr);
  execvp(arguments.front(), arguments.data());
  const int error = errno;
  [[maybe_unused]] const ssize_t sent = write(error_pipe_[1], &error, sizeof error);
  _exit(127);
}

void Executable::require_started() const {
  if (int error = 0; read(error_pipe_[0], &error, sizeof error) == sizeof error) {
    throw InputError(fmt::format("cannot run {}: {}", words_.front(), std::strerror(error)));
  }
}

} // namespace aqlsim
