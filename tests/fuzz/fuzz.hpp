#pragma once

#include <string_view>

namespace aqlsim::test {

/// It may throw InputError. Anything else that it throws, and any crash, is a finding.
void fuzz(std::string_view bytes);

} // namespace aqlsim::test
