// Time per packet of each native writer beside the same sequence in bare intrinsics, and of batching. Without a reader
// the time is the writer's own; with one, each line also has to cross between cores, as it does in a real queue.
#include <aqlsim/core/packet_rules.hpp>
#include <aqlsim/core/probe.hpp>
#include <aqlsim/core/writer_choice.hpp>

#include <fmt/core.h>
#include <immintrin.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <thread>

using namespace aqlsim;

namespace {

constexpr std::uint32_t ring_slots = 256;
constexpr std::uint64_t packets_per_round = 8192;
constexpr std::size_t rounds = 201;
constexpr std::size_t batch_size = 32;

struct Memory {
  std::array<Packet, ring_slots> ring;
  std::array<Packet, batch_size> packets;
  alignas(128) std::uint64_t write_index = 0;
  alignas(128) std::int64_t read_index = INT64_MAX;
  alignas(128) std::uint64_t doorbell = 0;
};

using Round = void (*)(Memory&);

template <WriterKind Kind, std::size_t Batch = 1> [[gnu::noinline]] void with_library(Memory& memory) {
  const Queue queue{address_of(memory.ring.data()), SlotCount{ring_slots}, address_of(&memory.write_index),
                    address_of(&memory.read_index), address_of(&memory.doorbell)};
  NativePort port;
  for (std::uint64_t sent = 0; sent < packets_per_round; sent += Batch) {
    submit(port, queue, Writer{Kind}, std::span{memory.packets}.first(Batch));
  }
}

template <WriterKind Kind> [[gnu::noinline, gnu::target("movdir64b")]] void with_intrinsics(Memory& memory) {
  const std::uint64_t* packet = memory.packets[0].words.data();
  for (std::uint64_t sent = 0; sent < packets_per_round; ++sent) {
    const std::uint64_t id = __atomic_fetch_add(&memory.write_index, 1, __ATOMIC_SEQ_CST);
    while (__atomic_load_n(&memory.read_index, __ATOMIC_ACQUIRE) <= static_cast<std::int64_t>(id - ring_slots)) {
      _mm_pause();
    }
    std::uint64_t* slot = memory.ring[id % ring_slots].words.data();
    int* dwords = reinterpret_cast<int*>(slot);
    if constexpr (Kind == WriterKind::movdir64b) {
      _movdir64b(slot, packet);
    } else if constexpr (Kind == WriterKind::nt) {
      _mm_stream_si32(dwords + 1, static_cast<int>(packet[0] >> 32U));
      _mm_stream_si64(reinterpret_cast<long long*>(slot + 1), static_cast<long long>(packet[1]));
#pragma GCC unroll 3
      for (std::size_t word = 2; word < 8; word += 2) {
        _mm_stream_si128(reinterpret_cast<__m128i*>(slot + word),
                         _mm_load_si128(reinterpret_cast<const __m128i*>(packet + word)));
      }
      _mm_sfence();
    } else {
      __atomic_store_n(dwords + 1, static_cast<int>(packet[0] >> 32U), __ATOMIC_RELAXED);
#pragma GCC unroll 7
      for (std::size_t word = 1; word < 8; ++word) {
        __atomic_store_n(slot + word, packet[word], __ATOMIC_RELAXED);
      }
    }
    if constexpr (Kind != WriterKind::movdir64b) {
      __atomic_store_n(dwords, static_cast<int>(packet[0]), __ATOMIC_RELEASE);
    }
    _mm_sfence();
    __atomic_store_n(&memory.doorbell, id, __ATOMIC_RELAXED);
  }
}

void read_ring(const std::stop_token& stop, Memory& memory, std::uint64_t id) {
  while (!stop.stop_requested()) {
    const Address slot = address_of(&memory.ring[id % ring_slots]);
    if (Header{NativePort::load<std::uint16_t>(slot)}.published()) {
      NativePort::store(slot, reset_dword);
      NativePort::store_release(address_of(&memory.read_index), ++id);
    }
  }
}

/// Medians of alternating rounds.
void compare(Memory& memory, std::string_view what, Round first, std::string_view against, Round second) {
  std::array<std::array<double, rounds>, 2> times{};
  for (std::size_t round = 0; round < 2 * rounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    (round % 2 == 0 ? first : second)(memory);
    const std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - start;
    times.at(round % 2).at(round / 2) = took.count() / packets_per_round;
  }
  std::ranges::for_each(times, std::ranges::sort);
  const double ours = times[0][rounds / 2];
  const double theirs = times[1][rounds / 2];
  fmt::print("{:<18} {:7.1f} ns   {:<16} {:7.1f} ns   ratio {:.3f}\n", what, ours, against, theirs, ours / theirs);
}

} // namespace

int main() {
  using enum WriterKind;
  const auto memory = std::make_unique<Memory>();
  memory->packets.fill(probe_dispatch({Address{0x1000}}, {}));
  compare(*memory, "plain", with_library<plain>, "bare intrinsics", with_intrinsics<plain>);
  compare(*memory, "nt", with_library<nt>, "bare intrinsics", with_intrinsics<nt>);
  if (cpu_has_movdir64b()) {
    compare(*memory, "movdir64b", with_library<movdir64b>, "bare intrinsics", with_intrinsics<movdir64b>);
  } else {
    fmt::print("movdir64b          not run: this CPU has no MOVDIR64B\n");
  }
  compare(*memory, "nt, each fenced", with_library<nt>, "batches of 32", with_library<nt, batch_size>);

  fmt::print("with a reader:\n");
  memory->ring.fill({});
  memory->read_index = static_cast<std::int64_t>(memory->write_index);
  const std::jthread reader{read_ring, std::ref(*memory), memory->write_index};
  compare(*memory, "nt, each fenced", with_library<nt>, "batches of 32", with_library<nt, batch_size>);
}
