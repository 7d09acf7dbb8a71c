#include "fuzz.hpp"

#include <aqlsim/core/error.hpp>
#include <aqlsim/core/files.hpp>

#include <cstdio>
#include <span>

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  try {
    aqlsim::test::fuzz({bytes, size});
  } catch (const aqlsim::InputError&) { // NOLINT(bugprone-empty-catch): refusing bad input is right
  }
  return 0;
}

#if !AQLSIM_FUZZ
int main(int argc, char** argv) {
  for (const char* path : std::span{argv + 1, argv + argc}) {
    std::fprintf(stderr, "%s\n", path);
    const std::string bytes = aqlsim::read_file(path, aqlsim::Bytes{1U << 20U});
    LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
  }
  return argc > 1 ? 0 : 1;
}
#endif
