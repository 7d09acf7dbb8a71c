#include "rocr/gpu_queue.hpp"

#include "rocr/probe_log.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace aqlsim::rocr {
namespace {

unsigned workgroups_in(const LaunchReport& report) {
  return static_cast<unsigned>(std::ranges::count(report.workgroups, 1));
}

/// Judges one packet of the run that has just been flushed.
class LaunchJudge {
public:
  LaunchJudge(const GpuQueue& gpu, const MemoryMap& memory, PacketId id)
      : gpu_(gpu), memory_(memory), id_(id), report_(gpu.report_of(id)), kernargs_(report_.kernarg_address),
        in_ring_(id.value + gpu.queue.slots.value > gpu.flush_id().value) {}

  [[nodiscard]] std::optional<Finding> finding() const {
    if (report_.tag != id_.value + 1) {
      const bool only_dispatches = gpu_.use.kinds.size() == 1 && gpu_.use.kinds.contains(PacketKind::kernel_dispatch);
      return only_dispatches ? torn("was taken, but launched no kernel", 0) : std::optional<Finding>{};
    }
    if ((in_ring_ || gpu_.use.tagged_grids) &&
        workgroups_in(report_) !=
            reported_workgroups(gpu_.use.tagged_grids ? probe_dispatch(gpu_.probe, id_) : written())) {
      return torn("launched the grid of an earlier lap",
                  PacketField{"", offsetof(KernelDispatch, grid_size), 4}.bytes());
    }
    const bool own_kernargs = memory_.holding(kernargs_, Bytes{1}) != nullptr;
    const bool address_known = in_ring_ || (gpu_.use.tagged_grids && !own_kernargs);
    if (kernargs_ == stale_probe(gpu_.probe).kernarg_address ||
        (address_known && kernargs_ != written().kernarg_address)) {
      return old_kernarg_address();
    }
    return own_kernargs ? kernarg_finding() : std::nullopt;
  }

private:
  /// The processor resets only the header, so the last lap's bodies are still there.
  [[nodiscard]] KernelDispatch written() const {
    KernelDispatch dispatch =
        in_ring_ ? pointer_to<Packet>(gpu_.queue.slot(id_))->as<KernelDispatch>() : probe_dispatch(gpu_.probe, id_);
    dispatch.header = KernelDispatch{}.header;
    dispatch.setup = KernelDispatch{}.setup;
    return dispatch;
  }

  [[nodiscard]] std::optional<Finding> kernarg_finding() const {
    const ProbeKernargs expected = probe_kernargs(id_);
    for (std::size_t word = 0; word < expected.size(); ++word) {
      if (!gpu_.use.tagged_kernargs[word] || report_.kernargs[word] == expected.at(word)) {
        continue;
      }
      const Address at = kernargs_ + Bytes{8 * word};
      // If the last lap's kernargs are still there, it was the address that was old.
      if (!in_ring_ && NativePort::load(at) + gpu_.queue.slots.value == expected.at(word)) {
        return old_kernarg_address();
      }
      return Finding{FindingKind::stale_kernarg,
                     fmt::format("the kernel of packet {} in queue {} read {:#x} from {}, not {:#x}", id_.value,
                                 gpu_.id.value, report_.kernargs[word], memory_.describe(at), expected.at(word))};
    }
    return std::nullopt;
  }

  [[nodiscard]] Finding old_kernarg_address() const {
    return torn("launched with the kernarg address of an earlier lap",
                PacketField{"", offsetof(KernelDispatch, kernarg_address), 8}.bytes());
  }

  [[nodiscard]] Finding torn(std::string_view how, ByteMask stale) const {
    KernelDispatch taken = written();
    taken.grid_size[0] = workgroups_in(report_) * taken.workgroup_size[0];
    taken.kernarg_address = kernargs_;
    return {FindingKind::torn_packet, fmt::format("packet {} in queue {} {}", id_.value, gpu_.id.value, how),
            PacketPicture{gpu_.id, id_, Packet{taken}.words, stale}};
  }

  const GpuQueue& gpu_;
  const MemoryMap& memory_;
  PacketId id_;
  const LaunchReport& report_;
  Address kernargs_;
  bool in_ring_;
};

} // namespace

void GpuQueue::submit_flush() const {
  const PacketId next = read_index();
  NativePort port;
  NativePort::store(queue.reserved, next.value);
  NativePort::store(queue.committed, next.value);
  NativePort::store(flushed.value(), std::int64_t{1});
  KernelDispatch flush = probe_dispatch(probe, next);
  flush.completion_signal = flushed;
  // Ordered, so that not even a split fetch can tear it.
  submit(port, queue, {.reservation = Reservation::ordered}, flush);
}

bool GpuQueue::flush_reported_itself() const {
  const KernelDispatch flush = probe_dispatch(probe, flush_id());
  const LaunchReport& report = report_of(flush_id());
  return report.tag == flush.reserved2 && workgroups_in(report) == reported_workgroups(flush) &&
         report.kernarg_address == flush.kernarg_address.value;
}

std::optional<Finding> GpuQueue::judge(const MemoryMap& memory) const {
  const PacketId end = flush_id();
  // A run more than twice as long as the dry run has mixed its reports up.
  for (PacketId packet = first; packet < end && end.value - first.value < reports.size(); ++packet.value) {
    if (auto finding = LaunchJudge{*this, memory, packet}.finding()) {
      return finding;
    }
  }
  return std::nullopt;
}

void GpuQueue::make_stale(PacketId from, PacketId end) const {
  for (end = std::min(end, from + PacketCount{queue.slots.value}); from < end; ++from.value) {
    *pointer_to<Packet>(queue.slot(from)) = stale;
  }
}

void GpuQueue::begin_next_run() {
  const PacketId end = read_index();
  make_stale(first, end);
  for (; first < end; ++first.value) {
    report_of(first) = {};
  }
}

} // namespace aqlsim::rocr
