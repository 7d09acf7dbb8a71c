#pragma once

#include "process/child.hpp"
#include "record/recorded_process.hpp"

namespace aqlsim {

/// Calls `launch` in a child, with the name of a socket for the recorder to connect to. Collects from every process
/// that does, until they and the child have ended.
void collect_recording(Recording& recording, const std::function<void(const std::string& socket)>& launch,
                       const std::atomic<bool>* cancel);

} // namespace aqlsim
