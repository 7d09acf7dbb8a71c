#pragma once

#include <aqlsim/core/account.hpp>
#include <aqlsim/core/witness.hpp>

namespace aqlsim {

/// A moment for each step of the witness, up to where it diverges, if it does. Throws InputError if it is malformed.
std::vector<Moment> account_of(const Witness& witness);

} // namespace aqlsim
