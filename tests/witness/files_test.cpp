#include <aqlsim/core/error.hpp>
#include <aqlsim/core/files.hpp>
#include <aqlsim/core/shell.hpp>

#include <doctest/doctest.h>
#include <scratch.hpp>

#include <csignal>
#include <sys/resource.h>

namespace aqlsim::test {

TEST_CASE("a file that is not committed leaves the old one as it was") {
  const Scratch scratch;
  write_file(scratch / "file", "old");
  {
    AtomicFile file{scratch / "file"};
    file.write("new");
    CHECK(scratch.read("file") == "old");
  }
  CHECK(scratch.read("file") == "old");
  CHECK(scratch.files() == std::vector<std::string>{"file"});
  write_file(scratch / "file", "new");
  CHECK(scratch.read("file") == "new");
}

TEST_CASE("a write that runs out of room is an error, and leaves the old file") {
  const Scratch scratch;
  write_file(scratch / "file", "old");
  rlimit usual{};
  REQUIRE(::getrlimit(RLIMIT_FSIZE, &usual) == 0);
  const rlimit tight{100, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  REQUIRE(::setrlimit(RLIMIT_FSIZE, &tight) == 0);
  std::string message;
  try {
    write_file(scratch / "file", std::string(1000, 'x'));
  } catch (const InputError& error) {
    message = error.what();
  }
  ::setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  CHECK(contains(message, "cannot write " + (scratch / "file").string()));
  CHECK(scratch.read("file") == "old");
  CHECK(scratch.files() == std::vector<std::string>{"file"});
}

TEST_CASE("writing through a symbolic link keeps the link") {
  const Scratch scratch;
  write_file(scratch / "file", "old");
  std::filesystem::create_symlink("file", scratch / "link");
  write_file(scratch / "link", "new");
  CHECK(std::filesystem::is_symlink(scratch / "link"));
  CHECK(scratch.read("file") == "new");
}

TEST_CASE("reading stops at the limit") {
  const Scratch scratch;
  scratch.write("file", "12345");
  CHECK(read_file(scratch / "file", Bytes{5}) == "12345");
  CHECK_THROWS_AS(read_file(scratch / "file", Bytes{4}), InputError);
  CHECK_THROWS_AS(read_file("/dev/zero", Bytes{100'000}), InputError);
  CHECK_THROWS_AS(read_file(scratch / "absent", Bytes{5}), InputError);
  CHECK_THROWS_AS(read_file(scratch / ".", Bytes{5}), InputError);
}

TEST_CASE("a shell reads a quoted word back") {
  const Scratch scratch;
  for (const char* word : {"plain.json", "", "two words", "it's", "$HOME `true` *", "a\"b\\c", "é"}) {
    CHECK(scratch.run("printf %s " + shell_word(word)).out == word);
  }
}

} // namespace aqlsim::test
