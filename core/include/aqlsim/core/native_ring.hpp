// The consumer's side of an AQL ring in this process's memory.
#pragma once

#include <aqlsim/core/life_cycle.hpp>
#include <aqlsim/core/native_port.hpp>

namespace aqlsim {

/// The processor's own copy. The slot may be written again as soon as it is released.
struct FetchedPacket {
  Packet copy;
  PacketId id;
  PacketProgress progress;

  [[nodiscard]] const Packet& packet() const { return copy; }
};

/// The PacketSteps of a processor whose kernels do nothing. One that does more derives from it.
class NativeRing {
public:
  NativeRing() = default;
  /// Uses the queue's ring, size and read index.
  NativeRing(const Queue& queue, PacketId first) : queue_(queue), next_(first) {}

  void restart(const Queue& queue, PacketId first) { *this = {queue, first}; }

  [[nodiscard]] const Queue& queue() const { return queue_; }
  /// The packet that is to be fetched next.
  [[nodiscard]] PacketId next() const { return next_; }

  /// The header is loaded first and x86 keeps loads in order, so the body is no older than the header.
  [[nodiscard]] Packet read_slot(PacketId id) const {
    Packet packet;
    for (std::size_t word = 0; word < packet.words.size(); ++word) {
      packet.words[word] = NativePort::load(queue_.slot(id) + Bytes{8 * word});
    }
    return packet;
  }

  /// Numbers what was read from the slot of `next()`, and moves on.
  FetchedPacket take(const Packet& packet) { return {packet, PacketId{next_.value++}, {}}; }

  static bool launch(const FetchedPacket&) { return true; }
  static bool is_met(const FetchedPacket&, DependencyIndex, const Dependency& dependency) {
    return dependency.condition.holds(NativePort::load(dependency.signal.value()));
  }
  static bool run(const FetchedPacket&) { return true; }

  /// A producer that sees the read index must see the header reset. No fence: ordinary stores stay in order.
  void release_slot(const FetchedPacket& fetched) const {
    NativePort::store(queue_.slot(fetched.id), reset_dword);
    NativePort::store_release(queue_.read_index, fetched.id.value + 1);
  }

  static void complete(const FetchedPacket& fetched) {
    if (const Signal signal = fetched.copy.completion_signal(); !signal.null()) {
      NativePort::fetch_add(signal.value(), completion_step);
    }
  }

private:
  Queue queue_;
  PacketId next_;
};

} // namespace aqlsim
