#include "scratch.hpp"

#include <aqlsim/core/files.hpp>
#include <aqlsim/core/shell.hpp>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sys/wait.h>

namespace aqlsim::test {

Scratch::Scratch() {
  std::string pattern = std::filesystem::temp_directory_path() / "aqlsim-test-XXXXXX";
  if (::mkdtemp(pattern.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), pattern);
  }
  root_ = pattern;
  folder_ = root_ / "work";
  std::filesystem::create_directory(folder_);
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(root_, ignored);
}

std::string Scratch::read(const std::filesystem::path& name) const {
  return read_file(folder_ / name, Bytes{std::uint64_t{1} << 30U});
}

void Scratch::write(const std::filesystem::path& name, std::string_view bytes) const {
  std::ofstream{folder_ / name, std::ios::binary} << bytes;
}

std::vector<std::string> Scratch::files() const {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator{folder_}) {
    names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

Ran Scratch::run(const std::string& command) const {
  write("../command", command);
  const std::string line = "cd " + shell_word(folder_.string()) + " && PATH=" + shell_word(AQLSIM_BUILD_FOLDER) +
                           ":$PATH AQLSIM_WITNESS_DIR= bash ../command </dev/null >../out 2>../err";
  const int status = std::system(line.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read("../out"), read("../err")};
}

std::vector<std::string> split(std::string_view text, std::string_view separator) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const std::size_t size = parts.emplace_back(text.substr(0, text.find(separator))).size();
    text.remove_prefix(std::min(text.size(), size + separator.size()));
  }
  return parts;
}

std::optional<std::filesystem::path> shared_path(const std::filesystem::path& relative) {
  const char* folder = std::getenv("AQLSIM_SHARED");
  return folder == nullptr || *folder == '\0' ? std::nullopt : std::optional{folder / relative};
}

} // namespace aqlsim::test
