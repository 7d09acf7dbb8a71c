// AQL packet layouts. What a packet means is in packet_rules.hpp.
#pragma once

#include <aqlsim/core/names.hpp>
#include <aqlsim/core/types.hpp>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace aqlsim {

inline constexpr Bytes packet_size{64};

/// Zero is a valid type, so a zeroed slot is a published packet.
enum class PacketType : std::uint8_t { vendor, invalid, kernel_dispatch, barrier_and, agent_dispatch, barrier_or };
enum class VendorFormat : std::uint8_t { none, pm4_indirect_buffer, barrier_value, extended_dispatch };
enum class FenceScope : std::uint8_t { none, agent, system };

struct Header {
  std::uint16_t bits = static_cast<std::uint16_t>(PacketType::invalid);

  [[nodiscard]] constexpr PacketType type() const { return static_cast<PacketType>(bits & 0xFFU); }
  [[nodiscard]] constexpr bool barrier() const { return (bits >> 8U & 1U) != 0; }
  [[nodiscard]] constexpr FenceScope acquire() const { return static_cast<FenceScope>(bits >> 9U & 3U); }
  [[nodiscard]] constexpr FenceScope release() const { return static_cast<FenceScope>(bits >> 11U & 3U); }
  /// Whether a packet processor would take a slot with this header.
  [[nodiscard]] constexpr bool published() const { return type() != PacketType::invalid; }
};

struct HeaderOptions {
  bool barrier = true;
  FenceScope acquire = FenceScope::system;
  FenceScope release = FenceScope::system;
};

constexpr Header make_header(PacketType type, HeaderOptions options = {}) {
  return Header{static_cast<std::uint16_t>(static_cast<unsigned>(type) | (options.barrier ? 1U << 8U : 0U) |
                                           static_cast<unsigned>(options.acquire) << 9U |
                                           static_cast<unsigned>(options.release) << 11U)};
}

/// The address of a signal's 64-byte record; zero means no signal.
struct Signal {
  Address handle;

  [[nodiscard]] constexpr Address value() const { return handle + Bytes{8}; }
  [[nodiscard]] constexpr bool null() const { return handle.value == 0; }
  friend constexpr bool operator==(Signal, Signal) = default;
};

struct KernelDispatch {
  Header header = make_header(PacketType::kernel_dispatch);
  std::uint16_t setup = 1;
  std::array<std::uint16_t, 3> workgroup_size{1, 1, 1};
  std::uint16_t reserved0 = 0;
  std::array<std::uint32_t, 3> grid_size{1, 1, 1};
  std::uint32_t private_segment_size = 0;
  std::uint32_t group_segment_size = 0;
  Address kernel_object;
  Address kernarg_address;
  /// HIP keeps a profiler's correlation id here, so any value is valid.
  std::uint64_t reserved2 = 0;
  Signal completion_signal;
};

template <PacketType Type> struct Barrier {
  Header header = make_header(Type);
  std::uint16_t reserved0 = 0;
  std::uint32_t reserved1 = 0;
  std::array<Signal, 5> dep_signal{};
  std::uint64_t reserved2 = 0;
  Signal completion_signal;
};
using BarrierAnd = Barrier<PacketType::barrier_and>;
using BarrierOr = Barrier<PacketType::barrier_or>;

struct AgentDispatch {
  Header header = make_header(PacketType::agent_dispatch);
  std::uint16_t function = 0;
  std::uint32_t reserved0 = 0;
  Address return_address;
  std::array<std::uint64_t, 4> arg{};
  std::uint64_t reserved2 = 0;
  Signal completion_signal;
};

struct BarrierValue {
  Header header = make_header(PacketType::vendor);
  VendorFormat format = VendorFormat::barrier_value;
  std::uint8_t reserved = 0;
  std::uint32_t reserved0 = 0;
  Signal signal;
  std::int64_t value = 0;
  std::uint64_t mask = ~std::uint64_t{0};
  /// A Comparison.
  std::uint32_t condition = 0;
  std::uint32_t reserved1 = 0;
  std::uint64_t reserved2 = 0;
  std::uint64_t reserved3 = 0;
  Signal completion_signal;
};

template <class T>
concept PacketLayout = sizeof(T) == packet_size.value && requires(T packet) { packet.completion_signal.handle; };

/// Any packet, as the 64 bytes of a slot.
struct alignas(64) Packet {
  std::array<std::uint64_t, 8> words{Header{}.bits};

  constexpr Packet() = default;
  template <PacketLayout Typed>
  constexpr Packet(const Typed& typed) : words(std::bit_cast<std::array<std::uint64_t, 8>>(typed)) {}

  template <PacketLayout Typed> [[nodiscard]] constexpr Typed as() const { return std::bit_cast<Typed>(words); }
  [[nodiscard]] constexpr Header header() const { return Header{static_cast<std::uint16_t>(words[0])}; }
  /// Header and setup: the 32 bits that publish the packet.
  [[nodiscard]] constexpr std::uint32_t first_dword() const { return static_cast<std::uint32_t>(words[0]); }
  [[nodiscard]] constexpr std::uint32_t second_dword() const { return static_cast<std::uint32_t>(words[0] >> 32U); }
  [[nodiscard]] constexpr Signal completion_signal() const { return Signal{Address{words[7]}}; }
  friend constexpr bool operator==(const Packet&, const Packet&) = default;
};

static_assert(sizeof(Packet) == 64 && PacketLayout<KernelDispatch> && PacketLayout<BarrierAnd> &&
                  PacketLayout<AgentDispatch> && PacketLayout<BarrierValue>,
              "every AQL packet is 64 bytes");
static_assert(offsetof(KernelDispatch, setup) == 2 && offsetof(KernelDispatch, workgroup_size) == 4 &&
              offsetof(KernelDispatch, grid_size) == 12 && offsetof(KernelDispatch, private_segment_size) == 24 &&
              offsetof(KernelDispatch, group_segment_size) == 28 && offsetof(KernelDispatch, kernel_object) == 32 &&
              offsetof(KernelDispatch, kernarg_address) == 40 && offsetof(KernelDispatch, completion_signal) == 56);
static_assert(offsetof(BarrierAnd, dep_signal) == 8 && offsetof(BarrierAnd, completion_signal) == 56);
static_assert(offsetof(AgentDispatch, function) == 2 && offsetof(AgentDispatch, return_address) == 8 &&
              offsetof(AgentDispatch, arg) == 16 && offsetof(AgentDispatch, completion_signal) == 56);
static_assert(offsetof(BarrierValue, format) == 2 && offsetof(BarrierValue, signal) == 8 &&
              offsetof(BarrierValue, value) == 16 && offsetof(BarrierValue, mask) == 24 &&
              offsetof(BarrierValue, condition) == 32 && offsetof(BarrierValue, completion_signal) == 56);

} // namespace aqlsim
