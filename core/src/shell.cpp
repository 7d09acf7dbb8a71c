#include <aqlsim/core/finding.hpp>
#include <aqlsim/core/shell.hpp>

#include <algorithm>
#include <cctype>

namespace aqlsim {

std::string shell_word(std::string_view word) {
  const auto plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view{"+,-./:=@_"}.find(static_cast<char>(letter)) != std::string::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) {
    return std::string{word};
  }
  std::string quoted = "'";
  for (const char letter : printable(word)) {
    quoted += letter == '\'' ? std::string{R"('\'')"} : std::string{letter};
  }
  return quoted + "'";
}

} // namespace aqlsim
