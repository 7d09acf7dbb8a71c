#include <aqlsim/core/error.hpp>
#include <aqlsim/sim/calibration.hpp>

#include <doctest/doctest.h>

namespace aqlsim::test {
namespace {

TEST_CASE("a backend that runs no real instructions gives no profile") {
  struct Idle final : Backend {
    [[nodiscard]] std::string name() const override { return "idle"; }
    std::optional<std::string> refusal(const Scenario&, const RunOptions&) override { return {}; }
    RunResult run(const Scenario&, const RunOptions&) override { return {}; }
  } backend;
  CHECK_THROWS_WITH_AS(calibrate(backend, backend), doctest::Contains("as real instructions"), Unavailable);
  CHECK_THROWS_AS(calibrate(backend, backend, {.slots = SlotCount{512}}), InputError);
}

TEST_CASE("errors in both directions count, and do not cancel") {
  const auto off_by = [](double ratio) { return Prediction{{}, Nanoseconds{100}, Nanoseconds{100 * ratio}}; };
  const Calibration calibration{
      .tests = {{.writers = {off_by(0.5), off_by(1.25), off_by(1)}}, {.writers = {off_by(3)}}}};
  CHECK(calibration.tests.front().median_error() == 0.25);
  CHECK(calibration.median_error() == 0.375);
}

} // namespace
} // namespace aqlsim::test
