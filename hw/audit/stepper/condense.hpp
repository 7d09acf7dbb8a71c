#pragma once

#include "submission.hpp"

namespace aqlsim::stepper {

/// Logs what a submission did to one queue, unless the log has that path already. Ids become packet numbers, and
/// what cannot change a verdict is left out: packets that were written like earlier ones, the turns of a spin loop,
/// and all but the last of a run of kernarg stores. Null if a limit is passed.
capture::LoggedPath* log_path(Process& process, const Submission& submission, const QueueUse& use);

} // namespace aqlsim::stepper
