#include <aqlsim/core/error.hpp>
#include <aqlsim/core/files.hpp>

#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <fcntl.h>
#include <memory>
#include <random>
#include <sys/stat.h>
#include <unistd.h>
#include <utility>

namespace aqlsim {
namespace {

[[noreturn]] void throw_file_error(std::string_view verb, const std::filesystem::path& path) {
  const std::string cause = std::generic_category().message(errno);
  throw InputError(fmt::format("cannot {} {}: {}", verb, path.string(), cause));
}

/// Standard output or error, if `file` is where it goes. Replacing that file would lose the rest of the output.
int standard_stream_to(const struct stat& file) {
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat open{};
    if (::fstat(stream, &open) == 0 && open.st_dev == file.st_dev && open.st_ino == file.st_ino) {
      return stream;
    }
  }
  return -1;
}

} // namespace

AtomicFile::AtomicFile(std::filesystem::path path) : path_(std::move(path)) {
  struct stat existing{};
  const bool exists = ::stat(path_.c_str(), &existing) == 0;
  if (const int stream = exists ? standard_stream_to(existing) : -1; stream >= 0) {
    std::fflush(nullptr);
    descriptor_ = ::fcntl(stream, F_DUPFD_CLOEXEC, 0);
  } else if (exists && !S_ISREG(existing.st_mode)) {
    descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  } else if (!path_.empty() && (!exists || ::access(path_.c_str(), W_OK) == 0)) {
    // A symbolic link stays one: the file that it names is replaced.
    target_ = exists ? std::filesystem::canonical(path_) : path_;
    temporary_ = target_.parent_path() / fmt::format(".aqlsim-{:08x}.partial", std::random_device{}());
    descriptor_ = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (exists && descriptor_ >= 0) {
      ::fchmod(descriptor_, existing.st_mode & 0777U);
    }
  }
  if (descriptor_ < 0) {
    fail();
  }
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) {
    ::close(descriptor_);
  }
  if (!temporary_.empty()) {
    ::unlink(temporary_.c_str());
  }
}

void AtomicFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno != EINTR) {
      fail();
    }
  }
}

void AtomicFile::commit() {
  const bool direct = temporary_.empty();
  if ((!direct && ::fsync(descriptor_) != 0) || ::close(std::exchange(descriptor_, -1)) != 0 ||
      (!direct && ::rename(temporary_.c_str(), target_.c_str()) != 0)) {
    fail();
  }
  temporary_.clear();
}

void AtomicFile::fail() const { throw_file_error("write", path_); }

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  AtomicFile file{path};
  file.write(bytes);
  file.commit();
}

std::string read_file(const std::filesystem::path& path, Bytes limit) {
  const auto close = [](std::FILE* open) { std::fclose(open); };
  const std::unique_ptr<std::FILE, decltype(close)> file{std::fopen(path.c_str(), "rbe")};
  if (!file) {
    throw_file_error("read", path);
  }
  std::string bytes;
  std::array<char, 16384> piece;
  while (const std::size_t count = std::fread(piece.data(), 1, piece.size(), file.get())) {
    if (bytes.size() + count > limit.value) {
      throw InputError(fmt::format("{} is past the limit of {} bytes", path.string(), limit.value));
    }
    bytes.append(piece.data(), count);
  }
  if (std::ferror(file.get()) != 0) {
    throw_file_error("read", path);
  }
  return bytes;
}

} // namespace aqlsim
