// A folder for one test, and shell commands run in it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace aqlsim::test {

struct Ran {
  int status = 0;
  std::string out;
  std::string err;
};

/// Removed with all that it holds when the test ends.
class Scratch {
public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] std::filesystem::path operator/(const std::filesystem::path& name) const { return folder_ / name; }
  [[nodiscard]] std::string read(const std::filesystem::path& name) const;
  void write(const std::filesystem::path& name, std::string_view bytes) const;
  /// The names in it, sorted.
  [[nodiscard]] std::vector<std::string> files() const;

  /// Runs a bash command here, without input. The `aqlsim` of this build is first on the PATH.
  [[nodiscard]] Ran run(const std::string& command) const;

private:
  std::filesystem::path root_;
  std::filesystem::path folder_;
};

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

std::vector<std::string> split(std::string_view text, std::string_view separator = "\n");

/// `relative` under $AQLSIM_SHARED, the folder of outside data.
std::optional<std::filesystem::path> shared_path(const std::filesystem::path& relative);

} // namespace aqlsim::test
