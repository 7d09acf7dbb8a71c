#include <aqlsim/hw/environment.hpp>

#include <cstdlib>

namespace aqlsim {
namespace {

void prepend_entry(Environment& environment, const std::string& list, std::string entry, char separator) {
  const char* inherited = std::getenv(list.c_str());
  const std::string& rest = environment.try_emplace(list, inherited != nullptr ? inherited : "").first->second;
  environment[list] = rest.empty() ? std::move(entry) : entry + separator + rest;
}

} // namespace

void prepend_library(Environment& environment, const std::string& list, const std::filesystem::path& library) {
  if (library.string().find(' ') == std::string::npos) {
    prepend_entry(environment, list, library, ' ');
    return;
  }
  // The list cannot quote a space, but the search path can hold one.
  prepend_entry(environment, "LD_LIBRARY_PATH", library.parent_path(), ':');
  prepend_entry(environment, list, library.filename(), ' ');
}

} // namespace aqlsim
