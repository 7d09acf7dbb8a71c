# Turns the C++ blocks of Markdown pages into one test file, with a namespace for each page. A block that defines
# nothing becomes the body of a test. After the comment <!-- fails -->, a block's tests must fail.
function close_page() { if (page != "") code = code "}\n" }

FNR == 1 { close_page(); page = FILENAME; code = code "namespace page_" NR " {\n" }
/^<!-- fails -->$/ { fails = 1 }
/^```cpp$/ { inside = 1; defines = 0; block = "#line " FNR + 1 " \"" page "\"\n"; next }
inside && /^```$/ {
  code = code (defines ? block : "TEST_CASE_FIXTURE(JobFolder, \"example " NR "\") {\n" block "}\n")
  inside = fails = 0
}
inside {
  if (/^#include/) { includes = includes $0 "\n"; $0 = "" }
  if (/^(TEST_CASE|template|class|struct)/ || /^[A-Za-z:]+ [a-z_]+\(.*\) \{$/) defines = 1
  if (fails && /^TEST_CASE/) sub(/\) \{$/, " * doctest::should_fail()) {")
  block = block $0 "\n"
}
END { close_page(); print "#include \"surroundings.hpp\"\n" includes code > output }
