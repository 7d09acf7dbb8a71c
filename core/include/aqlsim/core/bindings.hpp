#pragma once

#include <aqlsim/core/layout.hpp>
#include <aqlsim/core/probe.hpp>
#include <aqlsim/core/queue.hpp>

#include <vector>

namespace aqlsim {

/// Where a backend put the objects of a Layout, in the Layout's order.
struct Bindings {
  std::vector<Queue> queues;
  std::vector<Address> buffers;
  std::vector<Signal> signals;
  std::vector<Address> kernels;
  std::vector<Address> hdp_flush_registers;
  Probe probe;
};

/// Where the simulator puts objects unless a scenario says otherwise. Adding an object to a layout moves no other.
Bindings model_bindings(const Layout& layout);

/// The part of a scenario's port that turns ids into addresses.
class BoundPort {
public:
  explicit BoundPort(const Bindings& bindings) : bindings_(&bindings) {}

  const Queue& operator[](QueueId id) const { return bindings_->queues.at(id.value); }
  Address operator[](BufferId id) const { return bindings_->buffers.at(id.value); }
  Signal operator[](SignalId id) const { return bindings_->signals.at(id.value); }
  Address operator[](KernelId id) const { return bindings_->kernels.at(id.value); }
  /// A 32-bit uncached register.
  [[nodiscard]] Address hdp_flush_register(GpuId id) const { return bindings_->hdp_flush_registers.at(id.value); }

  /// A dispatch that is harmless on this backend and tagged with `id`.
  [[nodiscard]] KernelDispatch probe(PacketId id, Address kernargs = {}) const {
    return probe_dispatch(bindings_->probe, id, kernargs);
  }
  [[nodiscard]] const Bindings& bindings() const { return *bindings_; }

private:
  const Bindings* bindings_;
};

} // namespace aqlsim
