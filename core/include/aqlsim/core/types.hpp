// Strong types for ids, addresses and sizes.
#pragma once

#include <compare>
#include <cstdint>

namespace aqlsim {

/// An integer that does not convert to or from any other.
template <class Tag, class Rep> struct Strong {
  Rep value{};

  constexpr Strong() = default;
  constexpr explicit Strong(Rep raw) : value(raw) {}
  friend constexpr bool operator==(Strong, Strong) = default;
  friend constexpr auto operator<=>(Strong, Strong) = default;
};

/// A real pointer on hardware, and a number that only a RegionMap explains in the simulator.
using Address = Strong<struct AddressTag, std::uint64_t>;
using Bytes = Strong<struct BytesTag, std::uint64_t>;
/// A position in a queue. It only grows; the slot is the id modulo the ring size.
using PacketId = Strong<struct PacketIdTag, std::uint64_t>;
using PacketCount = Strong<struct PacketCountTag, std::uint64_t>;
using SlotCount = Strong<struct SlotCountTag, std::uint32_t>;
using ThreadCount = Strong<struct ThreadCountTag, std::uint32_t>;
using RunCount = Strong<struct RunCountTag, std::uint64_t>;
using Seed = Strong<struct SeedTag, std::uint64_t>;

using QueueId = Strong<struct QueueIdTag, std::uint32_t>;
using BufferId = Strong<struct BufferIdTag, std::uint32_t>;
using SignalId = Strong<struct SignalIdTag, std::uint32_t>;
using ThreadId = Strong<struct ThreadIdTag, std::uint32_t>;
using KernelId = Strong<struct KernelIdTag, std::uint32_t>;
using GpuId = Strong<struct GpuIdTag, std::uint32_t>;

constexpr Address operator+(Address base, Bytes offset) { return Address{base.value + offset.value}; }
constexpr Bytes operator-(Address end, Address start) { return Bytes{end.value - start.value}; }
constexpr PacketId operator+(PacketId id, PacketCount count) { return PacketId{id.value + count.value}; }

inline Address address_of(const volatile void* pointer) { return Address{reinterpret_cast<std::uintptr_t>(pointer)}; }

template <class T> T* pointer_to(Address address) { return reinterpret_cast<T*>(address.value); }

/// How the CPU maps a range of memory.
enum class MemoryType : std::uint8_t { write_back, write_combining, uncached };

} // namespace aqlsim
