// The writers as a runtime would instantiate them, for native_code_test.cpp to disassemble.
#include <aqlsim/core/writers.hpp>

using namespace aqlsim;

namespace {

template <WriterKind Kind, Reservation Reserve = Reservation::fetch_add>
[[gnu::always_inline]] inline void submit_one(const Queue& given, const Packet& packet, Address kernargs = {}) {
  const Queue queue{given.ring,     given.slots,    given.write_index, given.read_index,
                    given.doorbell, given.reserved, given.committed};
  constexpr Writer writer{Kind, Reserve};
  NativePort port;
  const PacketId id = reserve(port, queue, writer, PacketCount{1});
  if (kernargs.value != 0) {
    write_kernargs(port, kernargs, std::array{id.value});
  }
  publish(port, queue, writer, id, {&packet, 1}, kernargs.value != 0 ? Kernargs::written : Kernargs::none);
  commit(port, queue, writer, id, PacketCount{1});
}

std::uint64_t kernarg_word;

} // namespace

extern "C" {
void plain_writer(const Queue& queue, const Packet& packet) { submit_one<WriterKind::plain>(queue, packet); }
void nt_writer(const Queue& queue, const Packet& packet) { submit_one<WriterKind::nt>(queue, packet); }
void direct_writer(const Queue& queue, const Packet& packet) { submit_one<WriterKind::movdir64b>(queue, packet); }
void direct_writer_with_kernargs(const Queue& queue, const Packet& packet) {
  submit_one<WriterKind::movdir64b>(queue, packet, address_of(&kernarg_word));
}
void ordered_direct_writer(const Queue& queue, const Packet& packet) {
  submit_one<WriterKind::movdir64b, Reservation::ordered>(queue, packet);
}
}
