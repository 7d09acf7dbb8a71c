// The code with which a simulated thread or wavefront starts.
#pragma once

#include <aqlsim/core/scenario.hpp>
#include <aqlsim/exec/x86/thread_graph.hpp>

namespace aqlsim::sim {

/// The result refers to the body and the bindings.
x86::ThreadCode code_of(const std::function<void(EventPort&)>& body, const Bindings& bindings);
x86::ThreadCode code_of(const KernelBody& body, const Bindings& bindings, WaveIdentity identity);

} // namespace aqlsim::sim
