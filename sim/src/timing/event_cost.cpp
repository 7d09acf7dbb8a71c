#include "timing/clocks.hpp"

namespace aqlsim {
namespace {

Nanoseconds wave_fence_cost(const Event& fence, const Costs& costs) {
  // A wavefront sees its own accesses in order, so the narrowest fences compile to no instruction.
  if (fence.scope <= Scope::wavefront) {
    return {};
  }
  if (fence.scope == Scope::workgroup) {
    return costs[Cost::workgroup_fence];
  }
  // A wider one waits for the wavefront's accesses too, and then acts on the caches.
  const FenceScope scope = fence.scope == Scope::agent ? FenceScope::agent : FenceScope::system;
  return costs[Cost::workgroup_fence] +
         (fence.kind == EventKind::acquire ? acquire_cost(scope, costs) : release_cost(scope, costs));
}

Nanoseconds wave_access_cost(const Event& access, const Costs& costs) {
  const Cost depth = access.scope == Scope::system  ? Cost::system_access
                     : access.scope == Scope::agent ? Cost::agent_access
                                                    : Cost::global_access;
  return costs[depth] + (access.flat ? costs[Cost::flat_extra] : Nanoseconds{});
}

} // namespace

Nanoseconds cost_of(const Event& event, const Profile& profile, Issuer issuer) {
  const Costs& costs = profile.costs;
  if (event.same_instruction) {
    return {};
  }
  switch (event.kind) {
  case EventKind::observe:
  case EventKind::size_kernargs:
  case EventKind::fail: return {};
  case EventKind::acquire:
  case EventKind::release: return wave_fence_cost(event, costs);
  case EventKind::wait_for_memory:
  case EventKind::workgroup_barrier: return costs[Cost::workgroup_fence];
  default:
    return issuer == Issuer::wavefront && is_access(event.kind)
               ? wave_access_cost(event, costs)
               : costs[sim::ThreadClock::cost_of_instruction(event.kind)];
  }
}

} // namespace aqlsim
