// Searches a whole C program, whose main was compiled as `searched_main`. The exit status is 0 only if it is clean.
#include <aqlsim/testing/unit.hpp>

#include <cstdio>

extern "C" int searched_main();

int main() {
  using namespace aqlsim::unit;
  const Result result = check(Program{}.add_thread("main", [] { searched_main(); }), {{"hsa"}});
  std::fputs(result.report.c_str(), stdout);
  return result.verdict == "clean" ? 0 : 1;
}
