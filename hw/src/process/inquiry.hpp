// Asking a GPU runtime something without loading it here, where a broken driver could hang or kill this process.
#pragma once

#include "process/wire.hpp"

#include <functional>

namespace aqlsim {

std::string inquire_as_bytes(std::string_view runtime, const std::function<std::string()>& question);

/// What `question()` returns in a child process. Throws Unavailable if it throws, dies or takes 30 seconds.
template <class Question> auto inquire(std::string_view runtime, const Question& question) {
  const std::string answer = inquire_as_bytes(runtime, [&question] { return to_wire(question()); });
  return WireReader{answer}.take<decltype(question())>();
}

} // namespace aqlsim
