#include <aqlsim/core/assumptions.hpp>
#include <aqlsim/core/finding.hpp>

#include <algorithm>

namespace aqlsim {

void add_assumptions(std::vector<std::string>& all, const std::vector<std::string>& more) {
  for (const std::string& assumption : more) {
    if (std::ranges::count(all, assumption) == 0) {
      all.push_back(assumption);
    }
  }
}

std::string assumption_lines(const std::vector<std::string>& assumptions) {
  std::string text;
  for (const std::string& assumption : assumptions) {
    text += "  assuming that " + printable(assumption) + '\n';
  }
  return text;
}

} // namespace aqlsim
