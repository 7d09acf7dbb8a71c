#include "probe_kernel.hpp"

using aqlsim::rocr::GpuWord;

struct Kernargs {
  GpuWord words[8];
};

extern "C" {

/// The host sets it before the first launch.
__attribute__((device)) const aqlsim::rocr::QueueLog* aqlsim_probe_log;

/// The packet's id, from a register that the packet processor fills. Clang has no builtin for it.
__attribute__((device)) GpuWord dispatch_id() __asm("llvm.amdgcn.dispatch.id");

// It does not read its own packet: the slot shows what was written, not what was fetched.
__attribute__((global)) void aqlsim_probe(Kernargs) {
  aqlsim::rocr::report_launch(aqlsim_probe_log, (GpuWord)__builtin_amdgcn_queue_ptr(), dispatch_id(),
                              __builtin_amdgcn_workgroup_id_x(),
                              (const volatile GpuWord*)__builtin_amdgcn_kernarg_segment_ptr());
}
}
