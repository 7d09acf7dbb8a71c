// The three writers. Each exists once, as a template over a port: NativePort makes it bare instructions,
// EventPort makes it events. A submission is reserve, write_kernargs, publish, commit.
#pragma once

#include <aqlsim/core/native_port.hpp>
#include <aqlsim/core/queue.hpp>

#include <cstddef>
#include <span>

namespace aqlsim {

enum class WriterKind : std::uint8_t { plain, nt, movdir64b };
constexpr auto names_of(WriterKind) { return name_list("plain", "nt", "movdir64b"); }

enum class Reservation : std::uint8_t {
  /// On the visible write index, which then covers a slot that is still being written.
  fetch_add,
  /// On a private counter; the write index moves only over finished slots.
  ordered,
};
constexpr auto names_of(Reservation) { return name_list("fetch-add", "ordered"); }

/// Fences to leave out, in order to see what breaks.
struct OmittedFences {
  bool body = false;
  bool kernarg = false;
  bool doorbell = false;

  friend constexpr bool operator==(OmittedFences, OmittedFences) = default;
};

/// The steps below are always inlined, so a constant Writer costs no branch.
struct Writer {
  WriterKind kind = WriterKind::plain;
  Reservation reservation = Reservation::fetch_add;
  OmittedFences omit;

  friend constexpr bool operator==(Writer, Writer) = default;
};

/// Whether kernargs were written since the reservation.
enum class Kernargs : std::uint8_t { none, written };

/// Takes `count` ids, at most a ring's worth, and waits until the last one's slot is free.
template <class Port>
[[gnu::always_inline]] inline PacketId reserve(Port& port, const Queue& queue, Writer writer, PacketCount count,
                                               Site site = Site::here()) {
  const Address counter = writer.reservation == Reservation::ordered ? queue.reserved : queue.write_index;
  const PacketId first{port.fetch_add(counter, count.value, site)};
  // No fence: x86 keeps a load ahead of every later store.
  port.wait(queue.read_index, at_least(static_cast<std::int64_t>((first + count).value - queue.slots.value)));
  return first;
}

/// `to` is 8-byte aligned. `publish` supplies the fence.
template <class Port>
[[gnu::always_inline]] inline void write_kernargs(Port& port, Address to, std::span<const std::uint64_t> words,
                                                  Site site = Site::here()) {
  for (std::size_t word = 0; word < words.size(); ++word) {
    port.store_nt(to + Bytes{8 * word}, words[word], site);
  }
}

/// Bytes 4 to 63 by ordinary stores.
template <class Port>
[[gnu::always_inline]] inline void write_body_plain(Port& port, Address slot, const Packet& packet) {
  port.store(slot + Bytes{4}, packet.second_dword());
#pragma GCC unroll 7
  for (std::size_t word = 1; word < 8; ++word) {
    port.store(slot + Bytes{8 * word}, packet.words[word]);
  }
}

/// Bytes 4 to 63 by non-temporal stores.
template <class Port> [[gnu::always_inline]] inline void write_body_nt(Port& port, Address slot, const Packet& packet) {
  port.store_nt(slot + Bytes{4}, packet.second_dword());
  port.store_nt(slot + Bytes{8}, packet.words[1]);
#pragma GCC unroll 3
  for (std::size_t word = 2; word < 8; word += 2) {
    port.store_nt(slot + Bytes{8 * word}, WordPair{packet.words[word], packet.words[word + 1]});
  }
}

/// Whether the writer puts an sfence between bodies and headers. Ordinary stores to write-back memory stay in
/// order, and MOVDIR64B has no separate header.
constexpr bool has_body_fence(WriterKind kind, MemoryType ring) {
  return kind == WriterKind::nt || (kind == WriterKind::plain && ring == MemoryType::write_combining);
}

/// Writes the packets to the reserved slots and makes them valid. A batch shares one fence.
template <class Port>
[[gnu::always_inline]] inline void publish(Port& port, const Queue& queue, Writer writer, PacketId first,
                                           std::span<const Packet> packets, Kernargs kernargs = Kernargs::none) {
  const bool body_fence = has_body_fence(writer.kind, queue.ring_type);
  if (kernargs == Kernargs::written && !body_fence && !writer.omit.kernarg) {
    port.sfence(); // kernarg-fence: any later store may pass non-temporal kernargs
  }
  if (writer.kind == WriterKind::movdir64b) {
    for (std::size_t index = 0; index < packets.size(); ++index) {
      port.store_direct(queue.slot(first + PacketCount{index}), packets[index]);
    }
    return;
  }
  for (std::size_t index = 0; index < packets.size(); ++index) {
    const Address slot = queue.slot(first + PacketCount{index});
    if (writer.kind == WriterKind::nt) {
      write_body_nt(port, slot, packets[index]);
    } else {
      write_body_plain(port, slot, packets[index]);
    }
  }
  if (body_fence && !writer.omit.body) {
    port.sfence(); // body-fence: a header may pass weakly ordered bodies and kernargs
  }
  for (std::size_t index = 0; index < packets.size(); ++index) {
    port.store_release(queue.slot(first + PacketCount{index}), packets[index].first_dword());
  }
}

/// Tells the processor about the published packets.
template <class Port>
[[gnu::always_inline]] inline void commit(Port& port, const Queue& queue, Writer writer, PacketId first,
                                          PacketCount count) {
  const PacketId end = first + count;
  const PacketId last{end.value - 1};
  const bool ordered = writer.reservation == Reservation::ordered;
  if (ordered) {
    port.wait(queue.committed, equal_to(static_cast<std::int64_t>(first.value)));
    port.sfence(); // the write index may pass a direct store or a write-combining header
    port.store_release(queue.write_index, end.value);
  }
  if (writer.omit.doorbell) {
    port.store(queue.doorbell, last.value);
  } else {
    port.ring(queue, last); // doorbell-fence: a write-combining doorbell may pass any earlier store
  }
  if (ordered) {
    // No fence: doorbells may land out of turn, since only the highest value counts.
    port.store_release(queue.committed, end.value);
  }
}

/// Submits packets that need no kernargs written, and returns the first one's id.
template <class Port>
[[gnu::always_inline]] inline PacketId submit(Port& port, const Queue& queue, Writer writer,
                                              std::span<const Packet> packets) {
  const PacketCount count{packets.size()};
  const PacketId first = reserve(port, queue, writer, count);
  publish(port, queue, writer, first, packets);
  commit(port, queue, writer, first, count);
  return first;
}

template <class Port>
[[gnu::always_inline]] inline PacketId submit(Port& port, const Queue& queue, Writer writer, const Packet& packet) {
  return submit(port, queue, writer, std::span{&packet, 1});
}

} // namespace aqlsim
