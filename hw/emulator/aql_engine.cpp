#include "aql_engine.hpp"

#include "settings.hpp"

#include <hsa/amd_hsa_signal.h>

#include <atomic>
#include <cstdlib>

namespace aqlsim::emulator {
namespace {

using LaunchHook = void (*)(const EmulatedLaunch&);
std::atomic<LaunchHook> launch_hook;

/// On all queues. Only the GPU's thread touches it.
PacketCount packets_taken;

// What firmware puts in a queue's error signal.
constexpr std::int64_t error_dimensions = 0x2;
constexpr std::int64_t error_code_object = 0x8;
constexpr std::int64_t error_format = 0x20;
constexpr std::int64_t error_vendor_format = 0x100;

constexpr std::int64_t error_for(PacketDefect defect) {
  switch (defect) {
  case PacketDefect::bad_dimensions: return error_dimensions;
  case PacketDefect::null_kernel: return error_code_object;
  case PacketDefect::unknown_vendor_format: return error_vendor_format;
  default: return error_format;
  }
}

Queue as_aql_queue(const Ring& ring) {
  return {.ring = ring.base,
          .slots = SlotCount{static_cast<std::uint32_t>(ring.size.value / packet_size.value)},
          .read_index = ring.read_index};
}

} // namespace

AqlEngine::AqlEngine(const Ring& ring, Events& events)
    : Engine(ring), NativeRing(as_aql_queue(ring), PacketId{0}), events_(events) {}

bool AqlEngine::step() {
  if (!stopped_ && packets_.in_flight().empty() && announced(next().value)) {
    fetch();
  }
  return packets_.step(*this);
}

Address AqlEngine::runtime_queue() const {
  return Address{ring().read_index.value - offsetof(amd_queue_t, read_dispatch_id)};
}

void AqlEngine::fetch() {
  const Packet packet = read_slot(next());
  if (!packet.header().published()) {
    return;
  }
  if (settings().fault && packets_taken >= settings().fault->after) {
    suffer_fault();
  } else if (const auto defect = defect_of(packet)) {
    raise_error(error_for(*defect));
  } else if (kind_of(packet) == PacketKind::agent_dispatch) {
    raise_error(error_format);
  } else {
    ++packets_taken.value;
    packets_.fetch(take(packet));
  }
}

void AqlEngine::suffer_fault() {
  switch (settings().fault->kind) {
  case EmulatedFaultKind::stall: stopped_ = true; break;
  case EmulatedFaultKind::error: raise_error(error_format); break;
  case EmulatedFaultKind::crash: std::abort(); // as ROCr does on a memory fault
  }
}

/// The bad packet stays in its slot, as on a real GPU.
void AqlEngine::raise_error(std::int64_t code) {
  stopped_ = true;
  const Signal error{Address{pointer_to<amd_queue_t>(runtime_queue())->queue_inactive_signal.handle}};
  NativePort::store_release(error.value(), code);
  interrupt(error);
}

bool AqlEngine::run(const FetchedPacket& fetched) {
  const Signal completion = fetched.copy.completion_signal();
  const std::uint64_t started = completion.null() ? 0 : clock_ticks();
  if (const LaunchHook hook = launch_hook; hook != nullptr && runs_kernel(kind_of(fetched.copy))) {
    hook({runtime_queue(), fetched.id, fetched.copy.as<KernelDispatch>()});
  }
  if (!completion.null()) {
    auto* record = pointer_to<amd_signal_t>(completion.handle);
    record->start_ts = started;
    record->end_ts = clock_ticks();
  }
  return true;
}

void AqlEngine::complete(const FetchedPacket& fetched) {
  NativeRing::complete(fetched);
  if (const Signal completion = fetched.copy.completion_signal(); !completion.null()) {
    interrupt(completion);
  }
}

void AqlEngine::interrupt(Signal signal) {
  const auto* record = pointer_to<const amd_signal_t>(signal.handle);
  if (const Address mailbox{record->event_mailbox_ptr}; mailbox.value != 0) {
    NativePort::store(mailbox, std::uint64_t{record->event_id});
    events_.set(EventId{record->event_id});
  }
}

extern "C" [[gnu::visibility("default")]] void aqlsim_emulator_on_launch(LaunchHook hook) { launch_hook = hook; }

} // namespace aqlsim::emulator
