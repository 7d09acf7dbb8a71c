#include <aqlsim/core/error.hpp>
#include <aqlsim/core/files.hpp>

#include <fmt/format.h>

#include <cstdlib>
#include <vector>

namespace aqlsim {
namespace {

/// The installed command is in bin/ under its prefix. A build folder is laid out like a prefix, with the command at
/// its top and tests two folders down. A user's own program is elsewhere, and relies on the configured prefix or the
/// Debian package's.
std::vector<std::filesystem::path> prefixes() {
  if (const char* chosen = std::getenv("AQLSIM_PREFIX"); chosen != nullptr && *chosen != '\0') {
    return {std::filesystem::absolute(chosen)};
  }
  const std::filesystem::path folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  return {folder, folder.parent_path(), folder.parent_path().parent_path(), AQLSIM_INSTALL_PREFIX, "/usr"};
}

std::filesystem::path find_installed(std::string_view folder, std::string_view name) {
  std::vector<std::string> tried;
  for (const std::filesystem::path& prefix : prefixes()) {
    std::error_code unreadable;
    if (std::filesystem::exists(prefix / folder / name, unreadable)) {
      return prefix / folder / name;
    }
    tried.push_back(prefix / folder);
  }
  throw Unavailable(
      fmt::format("{} is in none of {}; set AQLSIM_PREFIX to where aqlsim is installed", name, fmt::join(tried, ", ")));
}

} // namespace

std::filesystem::path installed_helper(std::string_view name) { return find_installed("lib/aqlsim", name); }

std::filesystem::path installed_data(std::string_view name) { return find_installed("share/aqlsim", name); }

} // namespace aqlsim
