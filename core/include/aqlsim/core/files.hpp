// Reading and writing whole files, and finding the ones that are installed with aqlsim.
#pragma once

#include <aqlsim/core/types.hpp>

#include <filesystem>
#include <string>
#include <string_view>

namespace aqlsim {

/// A file that takes the place of `path` only once it is complete and on disk. Until `commit`, whatever was at
/// `path` stays as it was. Devices and pipes, such as /dev/stdout, are written directly.
/// Every failure is an InputError that names the file.
class AtomicFile {
public:
  explicit AtomicFile(std::filesystem::path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  /// Unbuffered: pass large pieces.
  void write(std::string_view bytes);
  void commit();

private:
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  /// Both are empty when writing directly.
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  int descriptor_ = -1;
};

/// Through an AtomicFile.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// Throws InputError if the file cannot be read or is larger than `limit`.
std::string read_file(const std::filesystem::path& path, Bytes limit);

/// A helper program or shared library, from lib/aqlsim. Throws Unavailable, saying where it looked.
std::filesystem::path installed_helper(std::string_view name);

/// A profile, kernel or sample, or a folder of them, from share/aqlsim. Throws as above.
std::filesystem::path installed_data(std::string_view name);

} // namespace aqlsim
