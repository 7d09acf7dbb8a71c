#include <aqlsim/core/error.hpp>
#include <aqlsim/core/writer_choice.hpp>

#include <doctest/doctest.h>

using namespace aqlsim;

TEST_CASE("MOVDIR64B is chosen only where the CPU has it and the environment allows it") {
  CHECK(choose_writer(true, nullptr).kind == WriterKind::movdir64b);
  CHECK(choose_writer(true, "1").kind == WriterKind::movdir64b);
  CHECK(choose_writer(true, "0").kind == WriterKind::nt);
  CHECK(choose_writer(true, "0").reason.starts_with("DEBUG_CLR_USE_MOVDIR64B"));
  CHECK(choose_writer(false, "1").kind == WriterKind::nt);
}

TEST_CASE("MOVDIR64B is refused exactly where the CPU lacks it") {
  CHECK_NOTHROW(require_runnable(automatic_writer().kind));
  if (cpu_has_movdir64b()) {
    CHECK_NOTHROW(require_runnable(WriterKind::movdir64b));
  } else {
    CHECK_THROWS_AS(require_runnable(WriterKind::movdir64b), Unavailable);
  }
}
