// Results as JUnit XML, which CI systems display.
#pragma once

#include <aqlsim/sim/check.hpp>

namespace aqlsim {

class JunitReport {
public:
  /// One test case, which passes if the result is clean. A violation is a failure, and inconclusive is an error.
  /// `remark` follows the findings. A clean result's assumptions are the case's output.
  void add(std::string_view scenario, const ProcessorResult& result, std::string_view remark = {});
  /// The same for a scenario that has an expected result.
  void add(std::string_view scenario, const ProcessorResult& result, bool as_expected, std::string_view remark);

  [[nodiscard]] std::string xml() const;

private:
  std::string cases_;
  std::size_t tests_ = 0;
  std::size_t failures_ = 0;
  std::size_t errors_ = 0;
  std::chrono::duration<double> elapsed_{};
};

} // namespace aqlsim
