#pragma once

#include <stdexcept>

namespace aqlsim::sim {

/// Ends a search with "inconclusive".
class Undecided : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

} // namespace aqlsim::sim
