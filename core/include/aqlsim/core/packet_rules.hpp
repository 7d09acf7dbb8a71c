// What a packet means: validity, dependencies, completion. Every packet processor here calls this.
#pragma once

#include <aqlsim/core/condition.hpp>
#include <aqlsim/core/packet.hpp>

#include <optional>
#include <span>
#include <string_view>

namespace aqlsim {

/// The header's type with vendor formats told apart.
enum class PacketKind : std::uint8_t {
  kernel_dispatch,
  barrier_and,
  barrier_or,
  barrier_value,
  agent_dispatch,
  pm4,
  extended_dispatch,
  unpublished,
  unknown
};
constexpr auto names_of(PacketKind) {
  return name_list("kernel_dispatch", "barrier_and", "barrier_or", "barrier_value", "agent_dispatch", "pm4",
                   "extended_dispatch", "unpublished", "unknown");
}

constexpr PacketKind kind_of_first_dword(std::uint32_t dword) {
  switch (Header{static_cast<std::uint16_t>(dword)}.type()) {
  case PacketType::invalid: return PacketKind::unpublished;
  case PacketType::kernel_dispatch: return PacketKind::kernel_dispatch;
  case PacketType::barrier_and: return PacketKind::barrier_and;
  case PacketType::barrier_or: return PacketKind::barrier_or;
  case PacketType::agent_dispatch: return PacketKind::agent_dispatch;
  case PacketType::vendor:
    switch (static_cast<VendorFormat>(dword >> 16U)) {
    case VendorFormat::pm4_indirect_buffer: return PacketKind::pm4;
    case VendorFormat::barrier_value: return PacketKind::barrier_value;
    case VendorFormat::extended_dispatch: return PacketKind::extended_dispatch;
    case VendorFormat::none: break;
    }
  }
  return PacketKind::unknown;
}

constexpr PacketKind kind_of(const Packet& packet) { return kind_of_first_dword(packet.first_dword()); }

/// A barrier packet holds back every later packet of its queue until it completes.
constexpr bool is_barrier(PacketKind kind) {
  return kind == PacketKind::barrier_and || kind == PacketKind::barrier_or || kind == PacketKind::barrier_value;
}

constexpr bool runs_kernel(PacketKind kind) {
  return kind == PacketKind::kernel_dispatch || kind == PacketKind::extended_dispatch;
}

inline constexpr Bytes kernarg_alignment{16};

/// Both formats of dispatch have their kernarg address in this word.
inline constexpr std::size_t kernarg_word = offsetof(KernelDispatch, kernarg_address) / 8;

/// Zero if the packet has no kernargs.
constexpr Address kernarg_address_of(const Packet& packet) {
  return runs_kernel(kind_of(packet)) ? Address{packet.words[kernarg_word]} : Address{};
}

enum class PacketDefect : std::uint8_t {
  unknown_type,
  unknown_vendor_format,
  bad_header,
  bad_dimensions,
  null_kernel,
  misaligned_kernarg,
  bad_condition,
  reserved_not_zero
};
constexpr auto names_of(PacketDefect) {
  return name_list("unknown packet type", "unknown vendor format", "reserved header bits or scope", "bad dimensions",
                   "null kernel object", "kernarg address not 16-byte aligned", "unknown barrier-value condition",
                   "reserved field not zero");
}

/// Why a packet processor would reject a published packet, if it would.
std::optional<PacketDefect> defect_of(const Packet& packet);

struct Dependency {
  Signal signal;
  Condition condition;
};

using DependencyIndex = Strong<struct DependencyIndexTag, std::uint8_t>;

/// The signals a packet waits for, null handles left out. A DependencyLatch says when they let it pass.
struct Dependencies {
  std::array<Dependency, 5> entries{};
  std::uint8_t count = 0;
  /// One is enough (barrier-OR). With none it never proceeds.
  bool any = false;

  [[nodiscard]] std::span<const Dependency> list() const { return {entries.data(), count}; }
  [[nodiscard]] const Dependency& operator[](DependencyIndex index) const { return entries[index.value]; }
};

Dependencies dependencies_of(const Packet& packet);

/// What completion adds to the packet's completion signal, after the release fence.
inline constexpr std::int64_t completion_step = -1;

/// The first dword of a slot after the processor has given it back. The body stays.
inline constexpr std::uint32_t reset_dword = Header{}.bits;

/// One bit for each byte of a packet.
using ByteMask = std::uint64_t;

struct PacketField {
  std::string_view name;
  std::uint8_t offset;
  std::uint8_t size;
  bool reserved = false;

  [[nodiscard]] constexpr ByteMask bytes() const { return ~ByteMask{0} >> (64U - size) << offset; }
};

std::span<const PacketField> fields_of(PacketKind kind);

/// The bytes that the processor acts on, which a producer must therefore write on every lap.
ByteMask meaningful_bytes(PacketKind kind);

} // namespace aqlsim
